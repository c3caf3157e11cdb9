import { hash } from "node:crypto";
import { Readable } from "node:stream";
import { dkimVerify } from "mailauth/lib/dkim/verify.js";
import { CallFailed } from "../../core/ports/channel.ts";
import { createTimeSlicer } from "../../core/time-slices.ts";
import { type Head, MAX_HEAD_KB } from "./head.ts";
import type { Item } from "./listen.ts";

const DAY_MS = 24 * 3600_000;
/** Anyone who has a copy of a signed mail can send it again. No server holds a mail back for longer than this. */
const OLDEST_DAYS = 7;
/** Each can have the whole mail hashed once more. */
const MOST_SIGNATURES = 8;
const CHUNK_BYTES = 64 * 1024;

const withoutTag = (address: string) => address.replace(/\+[^@]*/, "");

/**
 * Whether DKIM proves that a mail is from its sender's domain, and was meant for `own`. If so, gives an id that
 * nobody else can change. What a header says of other servers' checks is ignored, since the sender can write that.
 */
export async function prove(
  source: Buffer,
  head: Head,
  own: string,
  { arrivedAt }: Pick<Item, "arrivedAt">,
): Promise<{ id: string } | { refusal: string }> {
  if (head.isCut) return { refusal: `Its headers are over ${MAX_HEAD_KB} KB.` };
  if (head.signatures > MOST_SIGNATURES) return { refusal: `It has more than ${MOST_SIGNATURES} DKIM signatures.` };
  if (head.repeated) return { refusal: `It has two "${head.repeated}" headers, so its sender is in doubt.` };
  const { results, headerFrom } = await dkimVerify(Readable.from(chunksOf(source)), { rejectRsaSha1: true });
  if (headerFrom.length !== 1 || headerFrom[0]?.toLowerCase() !== head.address)
    return { refusal: "It does not name exactly one sender." };

  const domain = head.address.split("@")[1];
  // DMARC would also take a sibling domain, which may be another customer's or a student's.
  const aligned = results.filter(
    ({ status, signingDomain }) => status.aligned && `.${domain}`.endsWith(`.${signingDomain?.toLowerCase()}`),
  );
  const valid = aligned.filter(({ status }) => status.result === "pass" && !status.underSized);
  if (valid.length === 0) {
    if (aligned.length === 0)
      return { refusal: `It has no DKIM signature of ${domain}, so anyone may have written it.` };
    if (aligned.some(({ status }) => /^temperr/.test(status.result)) && Date.now() < arrivedAt + DAY_MS)
      throw new CallFailed(0, `DNS gives no answer about the key of ${domain}`);
    return { refusal: `Its DKIM signature does not hold (${aligned[0]?.status.comment ?? "text was added"}).` };
  }

  const covering = valid.filter(({ signingHeaders }) => {
    const signed = signingHeaders?.keys.toLowerCase().split(/[\s:]+/) ?? [];
    const isAddressed = (["to", "cc"] as const).some(
      (name) => signed.includes(name) && head[name].map(withoutTag).includes(withoutTag(own)),
    );
    return isAddressed && ["from", "date"].every((name) => signed.includes(name));
  });
  const [proof] = covering;
  if (!proof)
    return {
      refusal: `Its signature does not cover a date, and ${own} in To or Cc. It may have been meant for someone else.`,
    };
  if (!head.writtenAt || head.writtenAt < arrivedAt - OLDEST_DAYS * DAY_MS)
    return {
      refusal: `It was written over ${OLDEST_DAYS} days before it came, so someone else may have sent it again.`,
    };
  const isIdSigned = head.id && covering.every(({ signingHeaders }) => /message-id/i.test(signingHeaders?.keys ?? ""));
  return { id: hash("sha256", JSON.stringify(isIdSigned ? head.id : [head.writtenAt, proof.bodyHash])) };
}

async function* chunksOf(source: Buffer) {
  const giveWay = createTimeSlicer();
  for (let at = 0; at < source.length; at += CHUNK_BYTES) {
    await giveWay();
    yield source.subarray(at, at + CHUNK_BYTES);
  }
}
