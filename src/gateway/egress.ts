import { isIP } from "node:net";
import type { Confinement, EgressRule } from "../core/agent.ts";
import { canonicalAddress, isPublic } from "./addresses.ts";

const LOOPBACK = ["127.0.0.1", "::1"];
const AUTHORITY = /^(\[[\da-f:.]+\]|[^\s:/\\?#@[\]]+):(\d{1,5})$/i;
const NAME = /^(?=.{1,253}$)[\w-]+(\.[\w-]+)*$/;
const WEB_PORTS = [80, 443];
const INSIDE_NAME = /^[^.]+$|\.(localhost|local|localdomain|internal|intranet|corp|lan|home|arpa)$/;

export type EgressPolicy = Pick<Confinement, "network" | "egress">;

export interface Destination {
  /** A lower-case name without a closing dot, or a canonical address. */
  host: string;
  port: number;
}

/** `target` is what to list under `egress`. */
export type Verdict = { addresses: string[] } | { target: string; reason: string };

/** Reads `host:port`, and gives every spelling of a host (`0x7f.1`, `Example.COM.`) the same form. */
export function parseDestination(authority: string): Destination | undefined {
  const [, spelled = "", digits] = AUTHORITY.exec(authority) ?? [];
  const host = canonicalHost(spelled);
  const port = Number(digits);
  return host !== undefined && port >= 1 && port <= 65_535 ? { host, port } : undefined;
}

export function formatDestination({ host, port }: Destination): string {
  return `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
}

/** The verdict on a destination, or "resolve" if that depends on the addresses of its name. */
export function judgeDestination(policy: EgressPolicy, destination: Destination, own: string[]): Verdict | "resolve" {
  const literal = literalAddresses(destination.host);
  if (policy.network === "restricted") {
    const hosts = literal ?? [destination.host];
    // A query alone carries data out, so a name that is not listed is never looked up.
    if (!hosts.some((host) => isListed(policy.egress, { ...destination, host }))) {
      const target = formatDestination(destination);
      return { target, reason: `This agent's network is restricted. To allow ${target}, add it to its "egress".` };
    }
  }
  return literal ? judgeAddresses(policy, destination, literal, own) : "resolve";
}

/** Keeps those of a destination's addresses that are public or listed. */
export function judgeAddresses(
  { egress }: EgressPolicy,
  { host, port }: Destination,
  resolved: string[],
  own: string[],
): Verdict {
  const all = resolved.map(canonicalAddress);
  const addresses = all.filter((address) => isPublic(address, own) || isListed(egress, { host: address, port }));
  if (addresses.length > 0) return { addresses };
  const [address = host] = all;
  const target = formatDestination({ host: address, port });
  const subject = address === host ? host : `${host} is ${address}, which`;
  return {
    target,
    reason: `${subject} is on this machine or a private network. To allow it, add ${target} to this agent's "egress".`,
  };
}

/**
 * Whether a company's proxy may be given a destination's name. It looks the name up itself, and may find an address
 * other than the one that was checked. So the name has to be listed. Where the owner trusts the proxy to guard its own
 * network, a name that looks public will also do, on the web's two ports.
 */
export function mayPassOnName({ egress }: EgressPolicy, destination: Destination, isProxyTrusted: boolean): boolean {
  const { host, port } = destination;
  return isListed(egress, destination) || (isProxyTrusted && WEB_PORTS.includes(port) && !INSIDE_NAME.test(host));
}

function isListed(egress: EgressRule[], { host, port }: Destination): boolean {
  return egress.some((rule) => (rule.port === undefined || rule.port === port) && covers(rule.host, host));
}

function covers(pattern: string, host: string): boolean {
  const wildcard = pattern.startsWith("*.");
  const listed = canonicalHost(wildcard ? pattern.slice(2) : pattern);
  if (listed === undefined) return false;
  if (wildcard) return !isIP(host) && host.endsWith(`.${listed}`);
  return (literalAddresses(listed) ?? [listed]).includes(host);
}

/** The addresses of a host that needs no look-up. */
function literalAddresses(host: string): string[] | undefined {
  if (host === "localhost") return LOOPBACK;
  return isIP(host) ? [host] : undefined;
}

function canonicalHost(spelled: string): string | undefined {
  const hostname = URL.parse(`http://${isIP(spelled) === 6 ? `[${spelled}]` : spelled}`)?.hostname ?? "";
  const host = hostname.replace(/^\[|[\].]$/g, "");
  if (isIP(host)) return canonicalAddress(host);
  return NAME.test(host) ? host : undefined;
}
