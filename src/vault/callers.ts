import { EVERYONE, FIRST_OWNER } from "../core/audience.ts";
import { ignoring, TandemError } from "../core/errors.ts";
import type { Vault, VaultLimits, Writer } from "../core/ports/vault.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { audiencesOf, hasScope, isOwner, type Principal, personOf, VAULT_ACCESS } from "../core/principal.ts";
import type { Db } from "../db/database.ts";
import { requirePerson } from "../people/people.ts";
import { createNoteHistory } from "./history/history.ts";
import { listTurnChanges, undoTurn } from "./history/turn-changes.ts";
import { limitVault } from "./limits.ts";
import { sharedWithin } from "./limits-rules.ts";
import type { VaultRegistry } from "./registry.ts";

export type VaultCallers = ReturnType<typeof createVaultCallers>;

/** Opens a vault for a sign-in or a token, within its limits. */
export function createVaultCallers(db: Db, vaults: Pick<VaultRegistry, "require" | "folders" | "names">) {
  async function limitsOf(vault: Vault, principal: Principal): Promise<VaultLimits> {
    const { name } = vault;
    const access = VAULT_ACCESS.findLast((verb) => hasScope(principal, `vault:${name}:${verb}`)) ?? "read";
    const [tags, audiences] = [principal.scopedTags, audiencesOf(principal)];
    const person = personOf(principal);
    const sharedTags = person === FIRST_OWNER ? undefined : (await requirePerson(db, person)).sharedTags;
    if (name === EMBEDDED) return { access, tags, audiences, sharedTags };
    // Only the embedded vault keeps audiences apart. Any other is the first owner's.
    if (sharedTags)
      return { access: "read", tags: sharedWithin(sharedTags, tags), audiences: EVERYONE, isConfined: true };
    if (!hasScope(principal, `vault:${name}:read`))
      throw new TandemError("insufficient_scope", `This needs the scope vault:${name}:read.`);
    // A definition that is written there may reach all of a remote vault.
    return { access, tags, audiences: EVERYONE, isConfined: tags !== undefined };
  }

  async function open(name: string, principal: Principal) {
    const vault = await vaults.require(name);
    const limits = await limitsOf(vault, principal);
    return {
      vault,
      limits,
      limited: limitVault(vault, limits),
      history: createNoteHistory(db, vault, limits, audiencesOf(principal)),
    };
  }

  /** Someone who reads another vault only through shared tags learns of it only if it has a note for them. */
  async function describe(name: string, principal: Principal) {
    const { limits, limited } = await open(name, principal);
    const isShared = name !== EMBEDDED && personOf(principal) !== FIRST_OWNER;
    if (isShared && (!limits.tags?.length || (await limited.query({ limit: 1 })).notes.length === 0)) return undefined;
    return { vault: name, canWrite: limits.access !== "read", isFolder: vaults.folders.find(name) !== undefined };
  }

  return {
    open,
    caughtUp: (name: string) => vaults.folders.caughtUp(name),

    /** The vaults in which a caller can read notes, the embedded one first. */
    async readable(principal: Principal) {
      const names = (await vaults.names())
        .map(({ vault }) => vault)
        .filter((name) => principal.isMember || hasScope(principal, `vault:${name}:read`));
      const described = names.map((name) => describe(name, principal).catch(ignoring("vault_unavailable")));
      return (await Promise.all(described)).filter((one) => one !== undefined);
    },

    changesOfTurn: (messageId: string) => listTurnChanges(db, messageId),

    /** For `/undo`. It puts back only what the agent could write, so it needs no rights of the person's, and vouches for nothing. */
    undoForPerson: (messageId: string, person: string) =>
      undoTurn(db, messageId, (name) => open(name, { scopes: ["agent:admin"] }), { kind: "other", person }),

    undoTurn: (messageId: string, principal: Principal, options: { force?: boolean }) =>
      undoTurn(db, messageId, (name) => open(name, principal), writerOf(principal), options),
  };
}

export function writerOf(principal: Principal): Writer {
  return { kind: isOwner(principal) ? "owner" : "other", person: principal.person };
}
