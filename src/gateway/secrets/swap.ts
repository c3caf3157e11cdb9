import type { IncomingHttpHeaders } from "node:http";
import { type HostSecret, isConfidential, PLACEHOLDER_PREFIX, placeholderOf } from "../../core/host-secret.ts";
import { Refusal } from "../exchange.ts";

const PLACEHOLDER = new RegExp(`${PLACEHOLDER_PREFIX}\\w+`, "g");

/** Headers in which a server looks for a credential. Any other may be stored or shown, as a title or a file's name is. */
const CREDENTIAL_HEADER = /^(?!.*(-meta-|idempotency))(.*[-_])?(authorization|auth|(api)?(token|key)|secret|password)$/;

/**
 * Puts the secrets' values in place of their placeholders in a request's headers, and says which it has used.
 * A URL or a body never gets one, since a server stores those.
 */
export function swapPlaceholders(secrets: HostSecret[], url: URL, headers: IncomingHttpHeaders) {
  const used = new Set<HostSecret>();

  function swap(text: string, place: string): string {
    return text.replace(PLACEHOLDER, (placeholder) => {
      const secret = secrets.find(({ name }) => placeholderOf(name) === placeholder);
      if (!secret) return placeholder;
      if (!CREDENTIAL_HEADER.test(place)) {
        throw new Refusal(403, `${secret.name} works in a header such as Authorization or X-Api-Key, not in ${place}.`);
      }
      if (!isConfidential(url)) throw new Refusal(403, `${secret.name} is not sent over plain HTTP. Use https://.`);
      used.add(secret);
      return secret.value;
    });
  }

  function swapHeader(name: string, value: string): string {
    const [, encoded] = /^Basic +([A-Za-z\d+/]+=*)$/i.exec(value) ?? [];
    const pair = Buffer.from(encoded ?? "", "base64").toString("latin1");
    return pair.includes(PLACEHOLDER_PREFIX) ? `Basic ${btoa(swap(pair, name))}` : swap(value, name);
  }

  swap(url.pathname + url.search, "the URL");
  const swapped: IncomingHttpHeaders = Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name, typeof value === "string" ? swapHeader(name, value) : value]),
  );
  return { headers: swapped, used: [...used] };
}
