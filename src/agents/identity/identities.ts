import { type Belongings, whatGoes } from "../../core/belongings.ts";
import { TandemError } from "../../core/errors.ts";
import { parseNoteKey, type Vaults } from "../../core/ports/vaults.ts";
import { type Tx, transact, upsert } from "../../db/database.ts";
import { removeSecrets, type Secrets } from "../../db/secrets.ts";
import type { Basics } from "../../queue/lanes.ts";
import { findAgent } from "../roster.ts";
import { addedChannels, routeChannel } from "../routing.ts";
import { belongingsOf, borrowersOf, jobsOf, NOTHING } from "./belongings.ts";
import {
  assignChannel,
  channelsOf,
  moveAccess,
  moveNotices,
  revokeAccess,
  secretsOf,
  takeWaitingSecrets,
} from "./grants.ts";
import { hasOthersThreads, messagesOf, moveHistory } from "./history.ts";
import { archiveName, type Holder, holderById, holderOf, isArchiveName, listHolders, renameOf } from "./holders.ts";
import { createNotesWorker, queueRewrite } from "./notes.ts";
import {
  type Rename,
  renameInDefinitions,
  renameInJobs,
  rewriteStaleFields,
  vaultsWithStaleFields,
} from "./references.ts";

export interface IdentitiesDeps extends Basics<"db" | "lanes" | "bus" | "log"> {
  secrets: Secrets;
  vaults: Vaults;
  /** Told of each agent whose spec in service has changed because it names another. */
  onChange(definitionId: string): Promise<void>;
}

export type Identities = ReturnType<typeof createIdentities>;

/**
 * Keeps what is filed under an agent's name with that agent, which is its note's id.
 *
 * - A rename moves all of it, in the transaction that puts the new name into service.
 * - An agent whose note disappears keeps all of it, in case the note comes back.
 * - One that the owner deletes keeps its history alone.
 * - When another takes a removed agent's name, what is left is archived: it moves to a name that nobody can take.
 */
export function createIdentities(deps: IdentitiesDeps) {
  const { db, lanes, bus, log, secrets, vaults, onChange } = deps;

  /** The added channels, each with the definition that answers it. */
  async function answerers(tx: Tx) {
    return Array.fromAsync(await addedChannels(tx), async ({ name }) => ({
      name,
      agent: (await routeChannel(tx, name))?.agent,
    }));
  }

  /** Moves what notes and settings say of an agent. */
  async function moveReferences(tx: Tx, rename: Rename, except?: string): Promise<void> {
    const { from, to, isDeleted } = rename;
    const answered = (await answerers(tx)).filter(({ agent }) => agent?.name === to).map(({ name }) => name);
    const assigned = (await channelsOf(tx, from)).map(({ name }) => name);
    // Left with no agent at all, a channel would go to whichever other one lists it.
    for (const channel of assigned) await assignChannel(tx, channel, to);
    await moveNotices(tx, from, isDeleted ? null : to);
    await renameInJobs(tx, rename, [...answered, ...assigned]);
    for (const definitionId of await renameInDefinitions(tx, rename, except)) {
      tx.afterCommit(() =>
        onChange(definitionId).catch((err) => log.warn({ err }, "an agent's processes were not ended")),
      );
    }
    for (const vault of new Set(await vaultsWithStaleFields(tx))) await queueRewrite(tx, lanes, vault);
  }

  /** Ends what is connected to a name, which would otherwise hear from the next agent that has it. */
  async function disconnect(tx: Tx, name: string): Promise<void> {
    const sessions = await tx.deleteFrom("attached_sessions").where("channel", "=", name).returning("id").execute();
    tx.afterCommit(() => {
      for (const { id } of sessions) bus.publish("attached", name, { interrupt: id });
      bus.publish("attached", name, null);
    });
  }

  async function move(
    tx: Tx,
    { name: from, definition_id, state }: Holder,
    to: string,
    except?: string,
  ): Promise<void> {
    const used = await messagesOf(tx, from).select("vault").distinct().execute();
    const definedIn = definition_id === null ? [] : [parseNoteKey(definition_id).vault];
    await moveHistory(tx, from, to);
    if (state === "current") {
      const own = await secretsOf(tx, from);
      for (const key of own) await secrets.move(tx, key, to);
      await moveAccess(tx, from, to);
      const withCredential = own.some(({ kind }) => kind === "credential");
      await moveReferences(tx, { from, to, withCredential, isArchived: isArchiveName(to) }, except);
    }
    for (const vault of new Set([...definedIn, ...used.map((message) => message.vault)]))
      await queueRewrite(tx, lanes, vault, { from, to, at: new Date().toISOString() });
    await disconnect(tx, from);
    tx.afterCommit(() => bus.publish("renamed", from, null));
  }

  /** Frees a name by moving what a removed agent has under it to an archive name. `taker`'s own references stay. */
  async function archive(tx: Tx, name: string, taker?: string): Promise<void> {
    const holder = await holderOf(tx, name);
    if (!holder) return;
    const to = archiveName(name);
    await tx.updateTable("agent_names").set({ name: to }).where("name", "=", name).execute();
    await move(tx, holder, to, taker);
  }

  /** Archives the removed agents among the names that a definition newly lists, since it means the next of each name. */
  async function archiveRemoved(tx: Tx, definitionId: string, names: string[]): Promise<void> {
    for (const name of names) {
      const isRemoved = (await holderOf(tx, name))?.state === "current" && !(await findAgent(tx, name));
      if (isRemoved) await archive(tx, name, definitionId);
    }
  }

  async function record(tx: Tx, name: string, definition_id: string | null, state: Holder["state"]) {
    await upsert(tx, "agent_names", { name }, { definition_id, state });
  }

  /** Takes away all that a removed agent was given. Gives the jobs whose notes are still to be removed. */
  async function revoke(tx: Tx, holder: Holder): Promise<string[]> {
    const { name: from, definition_id } = holder;
    const to = archiveName(from);
    const jobs = await jobsOf(tx, holder);
    const own = await secretsOf(tx, from);
    const shared = (await borrowersOf(tx, holder)).length > 0 && own.find(({ kind }) => kind === "credential");
    for (const key of own) await (key === shared ? secrets.move(tx, key, to) : removeSecrets(tx, key));
    await revokeAccess(tx, from);
    await tx.deleteFrom("allowed_tools").where("definition_id", "=", definition_id).execute();
    await moveReferences(tx, { from, to, isDeleted: true, withCredential: Boolean(shared) });
    await record(tx, from, definition_id, "deleted");
    await disconnect(tx, from);
    return jobs.map(({ noteId }) => noteId);
  }

  /** Has one vault's definitions and jobs say the new names now. If it cannot, its lane sees to that. */
  const rewriteNow = (vault: string) =>
    rewriteStaleFields(db, vaults, vault).catch((err) => log.warn({ err, vault }, "notes wait for agents' new names"));

  async function erase(find: (tx: Tx) => Promise<Holder | undefined>): Promise<void> {
    const jobs = await transact(db, async (tx) => {
      const holder = await find(tx);
      return holder?.state === "current" && !(await findAgent(tx, holder.name)) ? revoke(tx, holder) : [];
    });
    // These jobs name the archive by now, so one whose note cannot be removed runs for nobody.
    for (const [vault, notes] of Map.groupBy(jobs.map(parseNoteKey), (place) => place.vault)) {
      for (const { id } of notes) await vaults.get(vault).remove(id);
      await vaults.caughtUp(vault);
    }
  }

  return {
    archive,
    archiveRemoved,
    rewriteNow,
    renameOf: (name: string) => renameOf(db, name),
    worker: createNotesWorker(deps),

    /** Gives a definition a name that no agent in service has. `store` puts it into service under that name. */
    async assign(tx: Tx, definitionId: string, name: string, store: () => Promise<unknown>): Promise<void> {
      const own = await holderById(tx, definitionId);
      if (own?.name !== name) {
        // A removed channel has left its conversations under this name.
        const isLeftover = !(await holderOf(tx, name)) && (await hasOthersThreads(tx, name, definitionId));
        if (isLeftover) await record(tx, name, null, "deleted");
        await archive(tx, name, definitionId);
      }
      const wasInService = own && (await findAgent(tx, own.name));
      const before = wasInService ? await answerers(tx) : [];
      await store();
      if (own && own.name !== name) {
        await record(tx, own.name, definitionId, "former");
        await move(tx, own, name);
      }
      await record(tx, name, definitionId, "current");
      await takeWaitingSecrets(tx, name);
      // Of those who list a channel, the first by name answers it. A rename must not hand it to another.
      for (const { name: channel, agent } of before) {
        if (!agent || (await routeChannel(tx, channel))?.agent?.definitionId === agent.definitionId) continue;
        await assignChannel(tx, channel, agent.definitionId === definitionId ? name : agent.name);
      }
    },

    /** What would go with this definition if the owner deleted it. */
    async belongings(definitionId: string): Promise<Belongings> {
      const holder = await holderById(db, definitionId);
      return holder ? belongingsOf(db, holder) : NOTHING;
    },

    /** The agents that are out of service, and still have something under their names. */
    async listRemoved(): Promise<{ name: string; belongings: Belongings }[]> {
      const removed = [];
      for (const holder of await listHolders(db)) {
        if (await findAgent(db, holder.name)) continue;
        const belongings = await belongingsOf(db, holder);
        if (belongings.messages > 0 || whatGoes(belongings).length > 0) removed.push({ name: holder.name, belongings });
      }
      return removed;
    },

    /** The owner has deleted this definition's note. */
    erase: (definitionId: string) => erase((tx) => holderById(tx, definitionId)),

    /** Leaves all but an agent's history to the next of its name, which may come as soon as `removeNote` has run. */
    async disown(definitionId: string, removeNote: () => Promise<unknown>): Promise<void> {
      const mark = (state: Holder["state"]) =>
        transact(db, async (tx) => {
          const holder = await holderById(tx, definitionId);
          if (holder) await record(tx, holder.name, definitionId, state);
        });
      await mark("deleted");
      try {
        await removeNote();
      } catch (error) {
        await mark("current");
        throw error;
      }
    },

    /** Deletes what has been kept for an agent whose note disappeared. */
    async eraseRemoved(name: string): Promise<void> {
      if (await findAgent(db, name))
        throw new TandemError("conflict", `${name} is in service. Delete it with \`tandem agent rm ${name}\`.`);
      if (!(await holderOf(db, name)))
        throw new TandemError("not_found", `No removed agent is named "${name}". \`tandem agent removed\` lists them.`);
      await erase((tx) => holderOf(tx, name));
    },
  };
}
