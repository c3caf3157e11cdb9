/** Whoever presented a valid token. */
export interface Principal {
  /** What can be revoked: the token, sign-in or client's grant. A ticket has the id of whoever asked for it. */
  id?: string;
  /** When the access token that was presented runs out, for a client whose grant lasts longer. */
  expiresAt?: string;
  /** For a sign-in that was made with a hub's token, that token's id. Revoking the token ends the sign-in. */
  hubTokenId?: string;
  scopes: string[];
  /** The one channel that the token is good for, if it is limited to one. */
  channel?: string;
  /** Limits vault access to notes that carry one of these tags, or a descendant of one. */
  scopedTags?: string[];
}

export const AGENT_SCOPES = ["agent:read", "agent:send", "agent:write", "agent:admin"] as const;
export const VAULT_ACCESS = ["read", "write", "admin"] as const;

export type VaultAccess = (typeof VAULT_ACCESS)[number];
export type Scope = (typeof AGENT_SCOPES)[number] | `vault:${string}:${VaultAccess}`;

/** A hub knows our scopes as `tandem:x`. */
export function canonicalScope(scope: string): string {
  return scope.replace(/^tandem:/, "agent:");
}

/** The owner is whoever holds `agent:admin`. */
export function isOwner(principal: Principal): boolean {
  return principal.scopes.includes("agent:admin");
}

/** `agent:admin` implies every scope. On a vault, a higher verb includes the lower ones. */
export function hasScope(principal: Principal, scope: Scope): boolean {
  if (isOwner(principal)) return true;
  const [kind, vault, verb] = scope.split(":");
  if (kind !== "vault") return principal.scopes.includes(scope);
  const enough = VAULT_ACCESS.slice(VAULT_ACCESS.indexOf(verb as VaultAccess));
  return enough.some((access) => principal.scopes.includes(`vault:${vault}:${access}`));
}
