import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { without } from "../core/headers.ts";

/** Where a preview is, for the browser and for its server. */
export interface Origins {
  outer: string;
  inner: string;
}

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/;
/** What a proxy in front of Tandem says about the person, or proves their sign-in with. */
const FROM_PROXIES = /^(forwarded|x-(forwarded|parachute|auth-request|real)-.*|(cf|tailscale|remote)-.*)$/;
/** These would act on more than the preview's own origin, or on a proxy in front. */
const REACHES_OUT =
  /^(alt-svc|clear-site-data|strict-transport-security|nel|report-to|x-accel-.*|x-sendfile|(\w+-)?(cdn|surrogate)-.*)$/;
/** Tandem's own cookies. A cookie without a name is sent as its value alone, and so could pass for one. */
const OURS = /^[\s=]*(__Host-)?tandem_/i;

const KEEPS_TO_ITSELF = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'";

const moved = (url: string, from: string, to: string) =>
  url === from || url.startsWith(`${from}/`) ? to + url.slice(from.length) : undefined;

export const cookiesIn = ({ cookie = "" }: IncomingHttpHeaders) => cookie.split(/;\s*/).filter(Boolean);

/** Whether a request comes from a page of another origin, other than by a link that opens the preview. */
export function isFromElsewhere(
  { method, headers }: Pick<IncomingMessage, "method" | "headers">,
  origin: string,
): boolean {
  // Over plain HTTP a browser sends no Sec-Fetch headers, except to this machine.
  const { "sec-fetch-site": site, "sec-fetch-dest": destination, referer } = headers;
  const isLink = destination ? destination === "document" : headers["upgrade-insecure-requests"] === "1";
  if (method === "GET" && isLink && !headers.upgrade) return false;
  if (site) return site !== "same-origin" && site !== "none";
  const from = headers.origin ?? (referer && URL.parse(referer)?.origin);
  return from !== undefined && from !== origin;
}

/** A request as the server would get it from a browser beside it, which is all that most dev servers accept. */
export function headersIn(headers: IncomingHttpHeaders, { outer, inner }: Origins): OutgoingHttpHeaders {
  const { cookie: _, authorization, origin, referer, ...rest } = without(headers, HOP_BY_HOP, FROM_PROXIES);
  const passed = {
    host: new URL(inner).host,
    cookie: cookiesIn(headers)
      .filter((one) => !OURS.test(one))
      .join("; "),
    authorization: /\btandem_/.test(`${authorization}`) ? undefined : authorization,
    origin: origin && (moved(`${origin}`, outer, inner) ?? origin),
    referer: referer && moved(`${referer}`, outer, inner),
  };
  return { ...rest, ...Object.fromEntries(Object.entries(passed).filter(([, value]) => value)) };
}

/** An answer as the browser may have it: it acts on its own origin alone, and no other origin can use it. */
export function headersOut(
  headers: IncomingHttpHeaders,
  { outer, inner }: Origins,
  isRestricted: boolean,
): OutgoingHttpHeaders {
  const { location, "set-cookie": cookies = [], "content-security-policy": policy = [] } = headers;
  const inners = [inner, inner.replace("localhost", "127.0.0.1")];
  return {
    ...without(headers, HOP_BY_HOP, REACHES_OUT, /^transfer-encoding$/),
    ...(location && { location: inners.map((one) => moved(location, one, outer)).find(Boolean) ?? location }),
    "set-cookie": cookies.filter((one) => !OURS.test(one)).map((one) => one.replace(/;\s*domain\s*=[^;]*/gi, "")),
    "content-security-policy": [policy, "frame-ancestors 'self'", isRestricted ? KEEPS_TO_ITSELF : []]
      .flat()
      .join(", "),
    "cross-origin-resource-policy": "same-origin",
    "origin-agent-cluster": "?1",
    // Each use is checked, and no proxy in front may hand it to anyone else.
    "cache-control": "private, no-cache",
  };
}
