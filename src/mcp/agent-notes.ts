import type { Agent } from "../core/agent.ts";
import { EVERYONE, FIRST_OWNER, only } from "../core/audience.ts";
import type { Person } from "../core/person.ts";
import type { VaultLimits } from "../core/ports/vault.ts";
import { EMBEDDED, parseNoteKey } from "../core/ports/vaults.ts";
import { mayWrite } from "../core/tools.ts";
import { sharedWithin } from "../vault/limits-rules.ts";

/** The vault that an agent uses while it works for an audience, and how much of it: what both of them may reach. */
export function notesFor(
  agent: Agent,
  audience: Person,
  isNameShared: boolean,
): { vault: string; limits: VaultLimits } {
  const { vault: grant, name, definitionId: creator } = agent;
  const access = mayWrite(agent.tools) ? grant.access : "read";
  const { id, sharedTags } = audience;

  function inVault(vault: string, limits: Omit<VaultLimits, "agent">) {
    const definition = parseNoteKey(creator);
    // In any other vault, a note with that id is not this agent's definition.
    const definitionId = definition.vault === vault ? definition.id : "";
    return { vault, limits: { ...limits, agent: { name, definitionId, isNameShared } } };
  }

  if (grant.name === EMBEDDED)
    return inVault(EMBEDDED, {
      access,
      tags: grant.tags,
      creator: grant.notes === "own" ? creator : undefined,
      audiences: only(id),
      sharedTags,
    });
  const own = grant.notes === "own" ? creator : undefined;
  if (id === FIRST_OWNER) return inVault(grant.name, { access, tags: grant.tags, creator: own, audiences: EVERYONE });

  // Any other vault is the first owner's alone. Others read what is shared there, or else keep notes in the embedded one.
  const tags = sharedWithin(sharedTags, grant.tags);
  return tags.length > 0 && !own
    ? inVault(grant.name, { access: "read", tags, audiences: EVERYONE })
    : inVault(EMBEDDED, { access, creator, audiences: only(id) });
}
