import { isIP } from "node:net";
import type { EgressRule } from "../core/reach.ts";

const HOST_NAME = /^[a-z0-9_-]+(\.[a-z0-9_-]+)*$/;

/** Reads a host, `*.domain` or address, with an optional port, or a URL of one. Nothing if it is none of these. */
export function parseEgress(entry: string): EgressRule | undefined {
  const authority = entry.replace(/^[a-z][a-z0-9+.-]*:\/\/([^/?#]*).*$/i, "$1").replace(/\/$/, "");
  const [, wildcard = "", bareHost, digits] =
    /^(\*\.)?(\[[^\]]+\]|[^:/@?#\\\s]+)(?::(\d+))?$/.exec(isIP(authority) === 6 ? `[${authority}]` : authority) ?? [];
  // The URL parser gives each name and address its one true spelling, as the gateway will see it.
  const host = URL.parse(`http://${bareHost ?? ""}`)?.hostname.replace(/^\[|\]$|\.$/g, "");
  const port = digits === undefined ? undefined : Number(digits);
  if (!host || port === 0 || (port ?? 0) > 65_535) return undefined;
  if (isIP(host) ? wildcard : !HOST_NAME.test(host)) return undefined;
  return { host: wildcard + host, ...(port && { port }) };
}

/** Whether everything that `rule` lets through, `granted` lets through too. */
export function coversEgress(granted: EgressRule, rule: EgressRule): boolean {
  const coversHost =
    granted.host === rule.host || (granted.host.startsWith("*.") && rule.host.endsWith(granted.host.slice(1)));
  return coversHost && (granted.port === undefined || granted.port === rule.port);
}
