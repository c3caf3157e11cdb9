import { isIP } from "node:net";
import { TandemError } from "../core/errors.ts";
import { LOOPBACK_NAMES } from "../core/loopback.ts";
import type { Uses } from "./services.ts";

/**
 * Keeps web pages out. A page on another site shows by its Origin, and one that has pointed its own name at this
 * machine by its Host. Any port will do in the Host, so that an ssh tunnel works.
 */
export function checkOrigin(
  { url, headers }: Request,
  { publicUrl, host: outerAddress, hub }: Uses<"publicUrl" | "host" | "hub">,
): TandemError | undefined {
  const host = URL.parse(`http://${headers.get("host") ?? new URL(url).host}`);
  // Only a name can be pointed elsewhere, so a daemon that is open to the network answers to any of its addresses.
  const isAddress = outerAddress !== undefined && isIP(host?.hostname.replace(/[[\]]/g, "") ?? "") !== 0;
  if (!host || !(isAddress || [...LOOPBACK_NAMES, publicUrl?.hostname].includes(host.hostname))) {
    return new TandemError(
      "forbidden_host",
      "The Host header is not this machine's. Use 127.0.0.1 or localhost, or start Tandem with --public-url (TANDEM_PUBLIC_URL) set to this address.",
    );
  }
  const origin = headers.get("origin");
  // A page cannot add X-Forwarded-Host to a request to another origin, so one that is there is a proxy's.
  const forwarded = headers.get("x-forwarded-host");
  const isOurs = origin === host.origin || origin === publicUrl?.origin || URL.parse(origin ?? "")?.host === forwarded;
  // A hub passes a WebSocket on without X-Forwarded-Host.
  const isHubs = headers.has("x-parachute-layer") && hub?.origins.includes(origin ?? "");
  if (origin !== null && !isOurs && !isHubs) {
    return new TandemError(
      "forbidden_origin",
      "Pages from other origins may not call Tandem. If this is your proxy, name it in TANDEM_PUBLIC_URL.",
    );
  }
  return undefined;
}
