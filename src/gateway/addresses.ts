import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";

/** Where no agent goes unless `egress` lists the address. */
export const REFUSED_RANGES: readonly string[] = [
  "0.0.0.0/8", // unspecified, which reaches this host
  "10.0.0.0/8",
  "100.64.0.0/10", // carrier-grade NAT, and Tailscale
  "127.0.0.0/8",
  "168.63.129.16/32", // Azure's host services, private though they look public
  "169.254.0.0/16", // link-local, and most clouds' metadata
  "172.16.0.0/12",
  "192.0.0.0/24", // protocol assignments
  "192.168.0.0/16",
  "198.18.0.0/15", // benchmarking
  "224.0.0.0/4", // multicast
  "240.0.0.0/4", // reserved, and broadcast
  "::/96", // unspecified, loopback and IPv4-compatible
  "::ffff:0:0:0/96", // IPv4-translated
  "64:ff9b:1::/48", // a site's own NAT64
  "100::/64", // discard
  "2001::/32", // Teredo
  "fc00::/7", // unique local
  "fe80::/10", // link-local
  "fec0::/10", // site-local
  "ff00::/8", // multicast
];

const REFUSED = REFUSED_RANGES.map((range) => ipaddr.parseCIDR(range));

/** IPv6 ranges that lead to an IPv4 address, with the byte at which they hold it: NAT64 and 6to4. */
const CARRIERS = [
  { range: ipaddr.parseCIDR("64:ff9b::/96"), at: 12 },
  { range: ipaddr.parseCIDR("2002::/16"), at: 2 },
];

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** The addresses of this machine's interfaces, as they are now. */
export function hostAddresses(): string[] {
  const interfaces = Object.values(networkInterfaces()).flatMap((entries) => entries ?? []);
  return [...new Set(interfaces.map(({ address }) => canonicalAddress(address)))];
}

/** One spelling for each address: IPv6 in its short form without a zone, and IPv4-mapped IPv6 as IPv4. */
export function canonicalAddress(address: string): string {
  const bare = address.replace(/%.*/, "");
  // ipaddr.js alone reads `::1.2.3.4` as IPv4-mapped, which the kernel does not.
  return isIP(bare) === 6 ? ipaddr.process(new URL(`http://[${bare}]`).hostname.slice(1, -1)).toString() : bare;
}

/** Whether an address leads to the internet, and neither to this host (`own`) nor to a network around it. */
export function isPublic(address: string, own: readonly string[]): boolean {
  const parsed = ipaddr.parse(canonicalAddress(address));
  if (own.includes(parsed.toString()) || REFUSED.some((range) => within(parsed, range))) return false;
  const carrier = CARRIERS.find(({ range }) => within(parsed, range));
  if (!carrier) return true;
  const carried = parsed.toByteArray().slice(carrier.at, carrier.at + 4);
  return isPublic(carried.join("."), own);
}

function within(address: Address, range: [Address, number]): boolean {
  return address.kind() === range[0].kind() && address.match(range);
}
