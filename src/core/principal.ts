import { type Audiences, EVERYONE, FIRST_OWNER } from "./audience.ts";

/** Whoever presented a valid token. */
export interface Principal {
  /** What can be revoked: the token, sign-in or client's grant. A ticket has the id of whoever asked for it. */
  id?: string;
  /** When the access token that was presented runs out, for a client whose grant lasts longer. */
  expiresAt?: string;
  /** For a sign-in that was made with a hub's token, that token's id. Revoking the token ends the sign-in. */
  hubTokenId?: string;
  scopes: string[];
  /** The id of the person that it is of. Without one it acts for the first owner. */
  person?: string;
  /** Set if that person is a member, and so can call only the routes that are open to members. */
  isMember?: boolean;
  /** Set for a signed-in browser. */
  isBrowser?: boolean;
  /** For a ticket: what whoever asked for it sees. */
  audiences?: Audiences;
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

/** All that a member's sign-in or token can have. */
export const MEMBER_SCOPES = ["agent:read", "agent:send", "vault:default:write"];

export const personOf = (principal: Principal) => principal.person ?? FIRST_OWNER;

/**
 * A person sees what is their own, and an owner the groups too. An admin token that is no person's stands for whoever
 * runs the machine, who can read all that it stores anyway.
 */
export function audiencesOf(principal: Principal): Audiences {
  if (principal.audiences) return principal.audiences;
  if (principal.person === undefined && isOwner(principal)) return EVERYONE;
  return { own: personOf(principal), withGroups: !principal.isMember };
}

/** An owner is whoever holds `agent:admin`. */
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
