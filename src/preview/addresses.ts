import { hash } from "node:crypto";
import { isIP } from "node:net";
import { TandemError } from "../core/errors.ts";
import { LOOPBACK_NAMES } from "../core/loopback.ts";

// A browser keeps cookies by host name, whatever the port. So a preview is never served under the app's host name.

const NAME = /^p[0-9a-f]{24}\./;

export interface Addresses {
  /** Where the daemon listens on loopback. Absent on a worker. */
  url?: string;
  /** The address that it listens on besides. */
  host?: string;
  publicUrl?: URL;
  /** Has the domain under which each preview gets a name. */
  previewUrl?: URL;
}

/** A host name of the preview's own, or else an address of this machine on which it is to get a port of its own. */
export type Placing = { origin: string } | { hostname: string };

/** A preview's part of its host name. It lasts as long as the thread, so a page keeps what it stores in the browser. */
export const nameOf = (threadId: string, port: number) => `p${hash("sha256", `${threadId}:${port}`).slice(0, 24)}`;

/** Whether a request to the daemon's own port is for a preview. The app never answers to such a name. */
export function isPreviewHost(host = "", previewUrl?: URL): boolean {
  const hostname = host.toLowerCase().replace(/:\d+$/, "");
  return NAME.test(hostname) && ["localhost", previewUrl?.hostname].includes(hostname.replace(NAME, ""));
}

/** Where a chat's people are likeliest to reach the app. */
export function usualBase({ url, host, publicUrl }: Addresses & { url: string }): URL {
  const own = new URL(url);
  if (host && isIP(host) === 4 && host !== "0.0.0.0") own.hostname = host;
  return publicUrl ?? own;
}

/** Where to serve a preview to someone who reaches the app at `base`. Throws, naming the fix, if no place is safe. */
export function placePreview(
  name: string,
  base: URL,
  addresses: Addresses & { url: string },
  isShared: boolean,
): Placing {
  const { url, host, previewUrl } = addresses;
  if (previewUrl) return { origin: `${previewUrl.protocol}//${name}.${previewUrl.host}` };
  const ownPort = new URL(url).port;
  const isDirect = base.protocol === "http:" && base.pathname === "/";
  // An SSH tunnel may have another port than the daemon.
  if (LOOPBACK_NAMES.includes(base.hostname))
    return { origin: new URL(`http://${name}.localhost:${isDirect ? base.port : ownPort}`).origin };

  const hostname = isDirect && base.port === ownPort && host ? otherName(base.hostname, host) : undefined;
  // Previews on one address share their cookies, so a browser may open only its own person's previews there.
  if (hostname && !isShared) return { hostname };
  throw new TandemError(
    "conflict",
    `${hostname ? "A preview that others share" : `A preview that is opened from ${base.host}`} needs a host name of its own. ` +
      "The owner gives Tandem a domain for those with --preview-url (TANDEM_PREVIEW_URL).",
  );
}

/** A way to write this machine's address that a browser takes for another host than the app's. */
function otherName(appHostname: string, listensOn: string): string | undefined {
  if (isIP(appHostname) === 4) return new URL(`http://[::ffff:${appHostname}]`).hostname;
  if (appHostname.startsWith("[") || ["0.0.0.0", "::", "127.0.0.1"].includes(listensOn)) return undefined;
  return isIP(listensOn) === 6 ? new URL(`http://[${listensOn}]`).hostname : listensOn;
}

/** Whether a page under one of these names could set cookies for the other. */
export function sharesDomain(one: string, other: string): boolean {
  const domainOf = (hostname: string) =>
    /[^.]+\.((ac|com?|edu|gov|net?|org?)\.[a-z]{2}|[^.]+)$/.exec(hostname)?.[0] ?? hostname;
  return domainOf(one) === domainOf(other) || one.endsWith(`.${other}`);
}
