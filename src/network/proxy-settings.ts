import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

type Environment = Record<string, string | undefined>;

/** Local servers often print the last two as their address. */
const THIS_MACHINE = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", "::"];

/** Where a connection leads. `isSecure` says whether TLS will be spoken there. */
export interface Target {
  /** A lower-case name, or an address without brackets. */
  host: string;
  port: number;
  isSecure: boolean;
}

/** No tunnel was opened, so nothing reached the host. The message fits inside a sentence, and holds no password. */
export class ProxyError extends Error {}

/** The proxy works, and its rules do not allow this tunnel. */
export class TunnelForbidden extends ProxyError {}

/** The message of a `ProxyError`, also of one that `fetch` has wrapped. Undefined for any other error. */
export function proxyFaultIn(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  return error instanceof ProxyError ? error.message : proxyFaultIn(error.cause);
}

/** An IPv6 address loses its brackets. */
export const hostOf = ({ hostname }: URL) => hostname.replace(/^\[|\]$/g, "");

export function targetOf(url: URL): Target {
  const isSecure = ["https:", "wss:"].includes(url.protocol);
  return { host: hostOf(url), port: Number(url.port || (isSecure ? 443 : 80)), isSecure };
}

/** As with curl, the lower-case variable comes first. */
const variable = (env: Environment, name: string) => env[name.toLowerCase()]?.trim() || env[name]?.trim() || undefined;

export const hasProxy = (env: Environment = process.env) =>
  Boolean(variable(env, "HTTPS_PROXY") ?? variable(env, "HTTP_PROXY"));

/** Whether the owner has said that the proxy itself keeps public names from leading into its own network. */
export const trustsProxyLookups = (env: Environment = process.env) => env.TANDEM_PROXY_LOOKUPS?.trim() === "1";

/** The proxy that a variable names, if it is set. */
export function readProxy(name: "HTTPS_PROXY" | "HTTP_PROXY", env: Environment = process.env): URL | undefined {
  const given = variable(env, name);
  if (!given) return undefined;
  const url = URL.parse(given.includes("://") ? given : `http://${given}`);
  if (url && ["http:", "https:"].includes(url.protocol) && url.pathname === "/" && !url.hash && !url.search) return url;
  // Its value is not quoted, since it may hold a password.
  throw new ProxyError(
    `${name} must be an HTTP proxy, like http://proxy.example.com:8080, with any / ? or # in its password escaped`,
  );
}

/** The proxy that a connection has to go through, if any. This machine is always reached directly. */
export function proxyFor(target: Target, env: Environment = process.env): URL | undefined {
  const exceptions = [...THIS_MACHINE, ...(variable(env, "NO_PROXY")?.split(/[\s,]+/) ?? [])];
  if (exceptions.some((entry) => covers(entry.toLowerCase(), target))) return undefined;
  return readProxy(target.isSecure ? "HTTPS_PROXY" : "HTTP_PROXY", env);
}

/** An entry of NO_PROXY is `*`, a domain, an address or a range. A domain or an address may have a port. */
function covers(entry: string, { host, port }: Target): boolean {
  if (entry === "*") return true;
  const [, listed = entry, listedPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (listedPort && Number(listedPort) !== port) return false;
  const name = listed.replace(/^\*?\.|^\[|[\].]$/g, "");
  if (!isIP(host)) return name !== "" && `.${host.replace(/\.$/, "")}`.endsWith(`.${name}`);
  const range = isIP(name) ? `${name}/${isIP(name) === 4 ? 32 : 128}` : name;
  if (!ipaddr.isValidCIDR(range)) return false;
  const [address, subnet] = [ipaddr.process(host), ipaddr.parseCIDR(range)];
  return address.kind() === subnet[0].kind() && address.match(subnet);
}
