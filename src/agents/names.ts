import type { AgentSpec } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { EVERY_AGENT } from "../core/secret.ts";
import type { Db } from "../db/database.ts";
import { listSecrets } from "../db/secrets.ts";
import { isFiledUnder, refuseSecretClash } from "./identity/grants.ts";
import { hasOthersThreads } from "./identity/history.ts";
import { lastHolderOf, refuseArchiveName } from "./identity/holders.ts";
import { findAgentById, listAgents } from "./roster.ts";
import { addedChannels, requireVault } from "./routing.ts";

/** Throws unless the definition `noteId` can serve `spec` beside the agents, channels and vaults that there are. */
export async function checkNames(db: Db, noteId: string | undefined, spec: AgentSpec): Promise<void> {
  await requireVault(db, spec.vault.name, "vault.name", "invalid_definition");
  const others = (await listAgents(db)).filter((agent) => agent.definitionId !== noteId);
  const rival = others.find((agent) => agent.name === spec.name);
  if (rival || (await addedChannels(db, spec.name)).length > 0) {
    const holder = rival ? `the definition ${rival.definitionId}` : "a channel";
    const isRename = rival && noteId !== undefined && (await findAgentById(db, noteId));
    const fix = isRename ? "Choose another or, to swap two names, first give one agent a third." : "Choose another.";
    throw new TandemError("name_taken", `"name" is ${spec.name}, which ${holder} already has. ${fix}`);
  }
  refuseArchiveName(spec.name);
  if (noteId !== undefined) await refuseSecretClash(db, noteId, spec.name);
  for (const [index, { shared, hostPath }] of spec.mounts.entries()) {
    const differs = (agent: AgentSpec) =>
      agent.mounts.some((mount) => mount.shared === shared && mount.hostPath !== hostPath);
    const other = shared && others.find(differs);
    if (other) {
      throw new TandemError(
        "invalid_definition",
        `"mounts[${index}].shared" is ${shared}, which ${other.name} has for another folder. Give both the same hostPath, or neither one.`,
      );
    }
  }
}

/** Warns of the channels and delegates that a spec lists and that do not exist. They may yet be made. */
export function danglingNames(spec: AgentSpec, known: { agents: string[]; channels: string[] }): string[] {
  const channels = spec.channels.filter(({ name }) => ![...known.agents, ...known.channels].includes(name));
  const delegates = spec.delegates.filter((name) => !known.agents.includes(name));
  return [
    ...channels.map(
      ({ name }) => `"channels" lists ${name}, which does not exist. Add it with \`tandem channel add ${name}\`.`,
    ),
    ...delegates.map((name) => `"delegates" lists ${name}, which is no agent yet.`),
  ];
}

export async function hasSecrets(db: Db, name: string): Promise<boolean> {
  return (await db.selectFrom("secrets").select("name").where(isFiledUnder(name)).executeTakeFirst()) !== undefined;
}

/** Whether an agent that took this name would come into secrets, a history or a role that were meant for another. */
export async function isNameReserved(db: Db, name: string, noteId: string): Promise<boolean> {
  if ((await hasOthersThreads(db, name, noteId)) || (await hasSecrets(db, name))) return true;
  // People and programs go on writing to the name of an agent that has been renamed, or whose note has disappeared.
  const last = await lastHolderOf(db, name);
  if (last && last.state !== "deleted" && last.definition_id !== noteId) return true;
  if ((await addedChannels(db)).some(({ config }) => config.agent === name)) return true;
  return (await listAgents(db)).some(
    (agent) =>
      agent.definitionId !== noteId &&
      [...agent.delegates, ...agent.channels.map((listed) => listed.name)].includes(name),
  );
}

export async function hasSharedSecrets(db: Db): Promise<boolean> {
  return (await listSecrets(db, "env")).some(({ scope }) => scope === EVERY_AGENT);
}
