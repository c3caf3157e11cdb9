import { CHANNEL_SCOPES, VAULT_RESOURCE } from "./resources.ts";

export const ENDPOINTS = {
  registration: "/oauth/register",
  authorization: "/oauth/authorize",
  token: "/oauth/token",
  revocation: "/oauth/revoke",
  jwks: "/oauth/jwks",
} as const;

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
