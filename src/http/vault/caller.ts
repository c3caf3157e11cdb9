import type { Vault, VaultLimits, Writer } from "../../core/ports/vault.ts";
import { audiencesOf, hasScope, isOwner, type Principal, VAULT_ACCESS } from "../../core/principal.ts";
import { limitVault } from "../../vault/limits.ts";

export function limitsOf(vault: Vault, principal: Principal): VaultLimits {
  const access = VAULT_ACCESS.findLast((verb) => hasScope(principal, `vault:${vault.name}:${verb}`));
  return {
    access: access ?? "read",
    tags: principal.scopedTags,
    audiences: audiencesOf(principal),
    sharedTags: principal.sharedTags,
  };
}

/** The vault as this token may use it. */
export function vaultFor(vault: Vault, principal: Principal): Vault {
  return limitVault(vault, limitsOf(vault, principal));
}

export function writerOf(principal: Principal): Writer {
  return { kind: isOwner(principal) ? "owner" : "other" };
}
