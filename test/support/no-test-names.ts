import dns from "node:dns/promises";
import { syncBuiltinESMExports } from "node:module";

// Loaded with --import into a daemon behind a proxy. It finds no name under `.test`, and asks no resolver for one.

const { lookup } = dns;

dns.lookup = (host, ...rest) =>
  host.endsWith(".test")
    ? Promise.reject(Object.assign(new Error("getaddrinfo ENOTFOUND"), { code: "ENOTFOUND" }))
    : lookup(host, ...rest);
syncBuiltinESMExports();
