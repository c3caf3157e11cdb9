import { SLUG } from "../../core/agent.ts";
import type { Scope } from "../../core/principal.ts";

export const ENDPOINTS = {
  registration: "/oauth/register",
  authorization: "/oauth/authorize",
  token: "/oauth/token",
  revocation: "/oauth/revoke",
  jwks: "/oauth/jwks",
} as const;

/** An MCP endpoint that OAuth signs in to. A token is good at one of them, and nowhere else. */
export interface Resource {
  /** Without the `/agent` prefix. */
  path: string;
  /** Absent for the embedded vault. */
  channel?: string;
  scopes: [read: Scope, write: Scope];
}

const VAULT_RESOURCE: Resource = {
  path: "/vault/default/mcp",
  scopes: ["vault:default:read", "vault:default:write"],
};

const CHANNEL_SCOPES: Resource["scopes"] = ["agent:read", "agent:write"];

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

/** The issuer as RFC 8414 describes it. The provider's own document would load it, and lists features that are off. */
export function issuerMetadata(issuer: string) {
  return {
    issuer,
    registration_endpoint: issuer + ENDPOINTS.registration,
    authorization_endpoint: issuer + ENDPOINTS.authorization,
    token_endpoint: issuer + ENDPOINTS.token,
    revocation_endpoint: issuer + ENDPOINTS.revocation,
    scopes_supported: [...CHANNEL_SCOPES, ...VAULT_RESOURCE.scopes],
    response_types_supported: ["code"],
    response_modes_supported: ["query"],
    grant_types_supported: ["authorization_code", "refresh_token"],
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: ["none"],
    revocation_endpoint_auth_methods_supported: ["none"],
    authorization_response_iss_parameter_supported: true,
    // Under a proxy's prefix, clients reach this document only by OpenID's address, where they demand these three.
    jwks_uri: issuer + ENDPOINTS.jwks,
    subject_types_supported: ["public"],
    id_token_signing_alg_values_supported: ["Ed25519"],
  };
}
