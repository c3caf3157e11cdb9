import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { TandemError } from "../core/errors.ts";
import { readAtMost } from "../core/files.ts";
import { LOOPBACK_NAMES } from "../core/loopback.ts";
import { canonicalAddress, hostAddresses, isPublic } from "../gateway/addresses.ts";
import { codeOf } from "../gateway/exchange.ts";
import { hostOf } from "../network/proxy-settings.ts";

const TIMEOUT_MS = 15_000;
const MAX_ANSWER_BYTES = 256 * 1024;

/** Where an address is, from the farthest to the nearest. */
const ZONES = ["internet", "network", "machine"] as const;
export type Zone = (typeof ZONES)[number];

function zoneOf(address: string): Zone {
  if (/^(127\.|0\.|::1?$)/.test(canonicalAddress(address))) return "machine";
  return isPublic(address, hostAddresses()) ? "internet" : "network";
}

const nearness = (address: string) => ZONES.indexOf(zoneOf(address));

/** Empty for a name that only a company's proxy can look up. */
async function addressesOf(url: URL): Promise<string[]> {
  const host = hostOf(url);
  if (isIP(host)) return [host];
  return (await lookup(host, { all: true }).catch(() => [])).map(({ address }) => address);
}

/**
 * The zone of a server that has answered from `peer`. It is "internet" unless the server's name also resolves to `peer`:
 * whoever owns a name can point it anywhere for a moment, and behind a proxy the peer is the proxy.
 */
export async function zoneOfServer(url: URL, peer: string | undefined): Promise<Zone> {
  const addresses = (await addressesOf(url)).map(canonicalAddress);
  const isConfirmed = peer !== undefined && addresses.includes(canonicalAddress(peer));
  return (isConfirmed && ZONES[Math.min(...addresses.map(nearness))]) || "internet";
}

/**
 * Why a URL that a server in `zone` has named must not be called, if so. It may be no nearer than the server.
 * It must be https as well: a name that is pointed elsewhere after this check then fails on its certificate.
 */
export function objectionTo(url: URL, addresses: string[], zone: Zone): string | undefined {
  if (addresses.some((address) => nearness(address) > ZONES.indexOf(zone)))
    return "is a private address, where the server itself is not";
  return isHttpsOrLocal(url, zone) ? undefined : "is not https";
}

/** Only a server on this machine may name a plain HTTP address, and only one on this machine. */
export const isHttpsOrLocal = ({ protocol, hostname }: URL, zone: Zone) =>
  protocol === "https:" || (protocol === "http:" && zone === "machine" && LOOPBACK_NAMES.includes(hostname));

/**
 * A `fetch` for the URLs that a remote server names. It fails with a `TypeError` whose cause is a `TandemError`,
 * because the MCP library swallows other errors during discovery.
 */
export function createDiscoveryFetch(server: { url: string; zone: Zone }) {
  const failure = (message: string) => new TypeError(message, { cause: new TandemError("mcp_failed", message) });

  return async (target: string | URL, init?: RequestInit): Promise<Response> => {
    const url = new URL(target);
    const isOwnersChoice = url.origin === new URL(server.url).origin;
    const objection = !isOwnersChoice && objectionTo(url, await addressesOf(url), server.zone);
    if (objection)
      throw failure(`It sends Tandem to ${url.protocol}//${url.host}, which ${objection}. Nothing was sent there.`);
    try {
      // The library follows a redirect within the origin, with another call of this function.
      const response = await fetch(url, { ...init, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
      const body = await readAtMost(response.body, MAX_ANSWER_BYTES);
      if (body) return new Response(body.length > 0 ? body : null, response);
    } catch (error) {
      throw failure(`${url.host} could not be reached (${codeOf(Object(error).cause)}).`);
    }
    throw failure(`${url.host} answered with more than ${MAX_ANSWER_BYTES / 1024} KB.`);
  };
}
