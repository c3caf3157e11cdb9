import { createHmac, hash, randomUUID } from "node:crypto";
import { TandemError } from "../../core/errors.ts";
import { isSameSecret } from "../../core/secret.ts";

/** How far a signed time may be from ours, as in the Standard Webhooks libraries. */
const SKEW_SECONDS = 300;
const ID_HEADERS = ["idempotency-key", "webhook-id", "x-delivery-id", "x-github-delivery", "x-gitea-delivery"];

const refusal = (message: string) => new TandemError("unauthorized", message);
const digestOf = (value: string | Buffer) => hash("sha256", value);

/** Checks that a request is from someone who has the secret. Gives an id that is the same whenever it is delivered again. */
export function verify(
  secret: string,
  headers: Headers,
  { body, payload }: Record<"body" | "payload", Buffer>,
): string {
  const bearer = /^Bearer +(.+)$/i.exec(headers.get("authorization") ?? "")?.[1];
  const ofForge = headers.get("x-hub-signature-256")?.replace(/^sha256=/, "") ?? headers.get("x-gitea-signature");

  // Gitea sends these headers empty when its hook has no secret.
  if (ofForge) {
    // Of a form, GitHub signs the body, and Gitea the JSON in it.
    const signed = [body, payload].find((bytes) =>
      isSameSecret(ofForge.toLowerCase(), createHmac("sha256", secret).update(bytes).digest("hex")),
    );
    if (!signed) throw refusal("The signature does not fit the body. Give the sender this channel's secret.");
    // A forge signs no id, and Gitea makes a new one when it sends a delivery again.
    return `body:${digestOf(signed)}`;
  }
  if (headers.has("webhook-signature")) return `id:${digestOf(verifyStandard(secret, headers, body))}`;
  if (bearer === undefined)
    throw refusal("The request has no signature. Sign it, or send the channel's secret as a bearer token.");
  if (!isSameSecret(bearer, secret)) throw refusal("The bearer token is not this channel's secret.");
  return `id:${digestOf(ID_HEADERS.map((name) => headers.get(name)).find(Boolean) ?? randomUUID())}`;
}

/** Gives the id that was signed. */
function verifyStandard(secret: string, headers: Headers, body: Buffer): string {
  const [id, time] = [headers.get("webhook-id"), headers.get("webhook-timestamp")];
  if (!id || !time) throw refusal("The request has webhook-signature, and so needs webhook-id and webhook-timestamp.");
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  // What is not base64 decodes to little or nothing, and anyone could sign with that.
  if (key.length < 6 || !/^(whsec_)?[A-Za-z\d+/]+=*$/.test(secret))
    throw refusal(
      "This channel's secret is not one for Standard Webhooks. Store the sender's, which begins with whsec_.",
    );
  const expected = `v1,${createHmac("sha256", key).update(`${id}.${time}.`).update(body).digest("base64")}`;
  if (
    !headers
      .get("webhook-signature")
      ?.split(" ")
      .some((signature) => isSameSecret(signature, expected))
  )
    throw refusal("The signature does not fit the request. Store the sender's secret in this channel.");
  if (!(Math.abs(Date.now() / 1000 - Number(time)) <= SKEW_SECONDS))
    throw refusal("webhook-timestamp is over five minutes from this machine's time. Check both clocks.");
  return id;
}
