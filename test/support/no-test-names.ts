import dns from "node:dns/promises";
import { syncBuiltinESMExports } from "node:module";

// Loaded into a daemon or a gateway behind a proxy. It asks no resolver for a name under `.test`, and finds only one.

/** The addresses are set aside for documentation. Only a test's own proxy is ever asked for them. */
export const KNOWN_HERE = { name: "known.outside.test", addresses: ["2001:db8::8", "192.0.2.8"] };

const { lookup } = dns;

dns.lookup = async (host, ...rest) => {
  if (host === KNOWN_HERE.name) return KNOWN_HERE.addresses.map((address) => ({ address }));
  if (host.endsWith(".test")) throw Object.assign(new Error("getaddrinfo ENOTFOUND"), { code: "ENOTFOUND" });
  return lookup(host, ...rest);
};
syncBuiltinESMExports();
