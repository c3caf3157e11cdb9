import { SLUG } from "../../core/agent.ts";
import type { Scope } from "../../core/principal.ts";

/** An MCP endpoint that OAuth signs in to. A token is good at one of them, and nowhere else. */
export interface Resource {
  /** Without the `/agent` prefix. */
  path: string;
  /** Absent for the embedded vault. */
  channel?: string;
  scopes: [read: Scope, write: Scope];
}

export const VAULT_RESOURCE: Resource = {
  path: "/vault/default/mcp",
  scopes: ["vault:default:read", "vault:default:write"],
};

export const CHANNEL_SCOPES: Resource["scopes"] = ["agent:read", "agent:write"];

/** The resource at one of the daemon's paths. Whether the channel exists is not for strangers to learn. */
export function resourceAt(pathname: string): Resource | undefined {
  const path = pathname.replace(/^\/agent(?=\/)/, "");
  if (path === VAULT_RESOURCE.path) return VAULT_RESOURCE;
  const channel = /^\/mcp\/(.*)$/.exec(path)?.[1];
  return channel && SLUG.test(channel) ? { path, channel, scopes: CHANNEL_SCOPES } : undefined;
}

/** The resource that a client's `resource` parameter names, if it is one of this issuer's. */
export function resourceNamed(indicator: unknown, issuer: string): Resource | undefined {
  const root = issuer.replace(/(?<!\/)\/agent$/, "");
  const url = URL.parse(String(indicator))?.href;
  return url?.startsWith(`${root}/`) ? resourceAt(url.slice(root.length)) : undefined;
}
