import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

/** Whether a request gives the secret as the proxy's password, under any user name. */
export function hasProxyPassword({ headers }: IncomingMessage, secret: string): boolean {
  const [, encoded = ""] = /^Basic +(\S+)$/i.exec(headers["proxy-authorization"] ?? "") ?? [];
  const pair = Buffer.from(encoded, "base64").toString();
  return matches(pair.slice(pair.indexOf(":") + 1), secret);
}

/** What follows `/<secret>` in a path, if it starts so. */
export function afterSecret(path: string, secret: string): string | undefined {
  const [, first = "", ...rest] = path.split("/");
  return matches(first, secret) ? `/${rest.join("/")}` : undefined;
}

/** Compares digests, so that the time taken tells neither the secret's content nor its length. */
function matches(given: string, secret: string): boolean {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(secret));
}
