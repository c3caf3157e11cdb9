import { setTimeout as sleep } from "node:timers/promises";
import type { AgentFolders } from "../agents/identity/folders.ts";
import { addedChannels, routeChannel } from "../agents/routing.ts";
import type { Tokens } from "../auth/tokens.ts";
import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import { threadsWith } from "../conversations/chats.ts";
import type { Control } from "../conversations/control.ts";
import { openMessages, threadIds } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { EVERYONE, OWNER, only } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { Person } from "../core/person.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import type { Vault } from "../core/ports/vault.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { within } from "../db/audience.ts";
import type { Db } from "../db/database.ts";
import { transact } from "../db/database.ts";
import { listAccounts } from "../people/accounts.ts";
import { requirePerson, savePerson } from "../people/people.ts";
import { sendLane } from "../queue/vault-lanes.ts";
import type { Job, Jobs } from "../schedules/jobs.ts";
import type { ThreadManager } from "../turns/manage-threads.ts";
import { accountsWithBots } from "./bot-accounts.ts";

/** How long a removal waits for a turn to stop, or for the notes of its last messages. */
const SETTLE_MS = 30_000;

interface RemovalDeps {
  db: Db;
  vault: Vault;
  tokens: Tokens;
  jobs: Jobs;
  control: Control;
  threads: ThreadManager;
  runner: Pick<TurnRunner, "retire">;
  agentFolders: AgentFolders;
  channelRuntime: ChannelRuntime;
  /** An audience's notes and these folders, as a .tar.gz. */
  archive(audience: string, folders: { name: string; path: string }[]): Promise<ReadableStream<Uint8Array>>;
}

export type Removal = ReturnType<typeof createRemoval>;

/** Takes a bot, an agent or all of Tandem away from someone. Each step can be repeated, so a crash loses none. */
export function createRemoval(deps: RemovalDeps) {
  const { db, vault, tokens, jobs, control, threads, runner, agentFolders, channelRuntime } = deps;
  const threadsOf = async (audience: string) =>
    (await threadIds(db, { audiences: only(audience) }).execute()).map(({ id }) => id);
  const jobsOf = async (id: string) =>
    (await jobs.list(EVERYONE)).filter(({ audience, person }) => id === audience || id === person);

  async function endWork(threadIds: string[], itsJobs: Job[]): Promise<void> {
    for (const job of itsJobs) if (job.enabled) await jobs.pause(job);
    await transact(db, async (tx) => {
      for (const id of threadIds) await control.stopAll(tx, { id }, "access-ended");
    });
  }

  /** Says whether the bot had them on its list. Their jobs are paused, and their messages stay. */
  async function shutOut(channel: string, party: string): Promise<boolean> {
    const wasListed = await (await channelRuntime.access(channel)).revoke(party);
    const ids = (await threadsWith(db, party.trim(), [channel]).execute()).map(({ id }) => id);
    await endWork(
      ids,
      (await jobs.list(EVERYONE)).filter(({ threadId = "" }) => ids.includes(threadId)),
    );
    return wasListed;
  }

  /** The bots that admit someone, of those that `applies` to. Throws if one has them from a file, which Tandem never writes. */
  async function botsOf({ id, name }: Person, applies: (bot: string) => boolean) {
    const accounts = (await accountsWithBots(db, channelRuntime)).filter(({ person }) => person === id);
    const found = accounts
      .flatMap(({ party, bots }) => bots.map((bot) => ({ ...bot, party })))
      .filter((bot) => applies(bot.name));
    const fromFile = found.find(({ file }) => file);
    if (fromFile)
      throw new TandemError(
        "conflict",
        `${name} is listed as ${fromFile.party} in ${fromFile.file}, so nothing was changed. Take them out there first.`,
      );
    return found;
  }

  async function waitUntilDone(what: string, isLeft: () => Promise<unknown>): Promise<void> {
    for (const end = Date.now() + SETTLE_MS; await isLeft(); await sleep(100))
      if (Date.now() > end)
        throw new TandemError(
          "conflict",
          `They are shut out, and Tandem still waits for ${what}. Try again in a moment.`,
        );
  }

  /** Afterwards nothing writes for them any more. */
  async function settle(id: string): Promise<void> {
    await waitUntilDone(
      "a turn of theirs to stop",
      async () => (await openMessages(db, { audiences: only(id) })).length,
    );
    for (const threadId of await threadsOf(id)) await runner.retire({ threadId });
    const deliveries = db.selectFrom("work").select("id").where("lane", "=", sendLane(EMBEDDED));
    const last = (await deliveries.orderBy("id", "desc").limit(1).executeTakeFirst())?.id ?? 0;
    await waitUntilDone("their last notes to be written", () =>
      deliveries.where("id", "<=", last).limit(1).executeTakeFirst(),
    );
  }

  async function deleteData(id: string): Promise<void> {
    await settle(id);
    for (const threadId of await threadsOf(id)) await threads.remove(threadId);
    for (const job of await jobsOf(id)) await jobs.remove(job);
    const someNotes = async () => (await vault.query({ limit: 100 }, { audiences: only(id) })).notes;
    for (let notes = await someNotes(); notes.length > 0; notes = await someNotes())
      for (const note of notes) await vault.remove(note.id, { forGood: true });
    await db
      .deleteFrom("note_edits")
      .where(within(only(id)))
      .execute();
    await db
      .deleteFrom("stored_files")
      .where(within(only(id)))
      .where("path", "not in", db.selectFrom("attachments").select("path"))
      .execute();
    await agentFolders.removeAllOf(id);
    await db.deleteFrom("people").where("id", "=", id).execute();
  }

  return {
    shutOut,

    /** Ends what someone has going on with agents that are no longer shared with them. */
    async withdrawAgents(person: Person, agents: Agent[]): Promise<void> {
      if (agents.length === 0) return;
      const names = agents.map(({ name }) => name);
      const channels = [...names];
      for (const { name } of await addedChannels(db))
        if (names.includes((await routeChannel(db, name))?.agent?.name ?? "")) channels.push(name);
      for (const { name, party } of await botsOf(person, (bot) => channels.includes(bot))) await shutOut(name, party);
      const theirs = await threadIds(db, { audiences: only(person.id) })
        .where("channel", "in", channels)
        .execute();
      await endWork(
        theirs.map(({ id }) => id),
        (await jobs.list(only(person.id))).filter(({ channel }) => channels.includes(channel)),
      );
    },

    /** What removing someone ends, and what data they have, in sentences. */
    async consequences(id: string): Promise<string[]> {
      const { name, role } = await requirePerson(db, id);
      const proofs = [...(await tokens.list("sign-in")), ...(await tokens.list("bearer"))];
      const counts = {
        "Sign-ins and tokens that end": proofs.filter(({ person }) => person === name).length,
        "Chat accounts that are shut out": (await listAccounts(db)).filter(({ person }) => person === id).length,
        "Messages that are stopped": (await openMessages(db, { audiences: only(id) })).length,
        "Schedules that end": (await jobsOf(id)).length,
        "Threads of theirs": (await threadsOf(id)).length,
        "Notes of theirs, those of their messages included": (await vault.count({ audiences: only(id) })).notes,
      };
      const lines = Object.entries(counts).flatMap(([what, count]) => (count > 0 ? `${what}: ${count}.` : []));
      return role === "owner"
        ? [...lines, "The password, and tokens that they made in no name or in another's, stay. Look through those."]
        : lines;
    },

    async remove(nameOrId: string, data: "keep" | "delete"): Promise<void> {
      const person = await requirePerson(db, nameOrId);
      const { id } = person;
      if (id === OWNER)
        throw new TandemError("invalid_request", `${person.name} is the first owner, who cannot be removed.`);
      const bots = await botsOf(person, () => true);
      await transact(db, async (tx) => {
        await savePerson(tx, { ...person, removedAt: person.removedAt ?? new Date().toISOString() });
        await control.stopAllOf(tx, id);
      });
      await tokens.revokeAllOf(id);
      for (const { name, party } of bots) await shutOut(name, party);
      for (const job of await jobsOf(id)) if (job.enabled) await jobs.pause(job);
      if (data === "delete") await deleteData(id);
    },

    async export(nameOrId: string, { thisNodeOnly }: { thisNodeOnly: boolean }) {
      const { id, name, removedAt } = await requirePerson(db, nameOrId);
      if (!removedAt)
        throw new TandemError(
          "conflict",
          `What is ${name}'s stays private while they use Tandem. Remove them first, and keep their data.`,
        );
      await settle(id);
      const folders = await agentFolders.of(id);
      const elsewhere = folders.filter(({ isHere }) => !isHere).map(({ node, path }) => `${path} on ${node}`);
      if (elsewhere.length > 0 && !thisNodeOnly)
        throw new TandemError(
          "conflict",
          `An export cannot hold ${elsewhere.join(", ")}. Copy that yourself, and export with thisNodeOnly.`,
        );
      return {
        name: `tandem-${id}.tar.gz`,
        archive: await deps.archive(
          id,
          folders.filter(({ isHere }) => isHere),
        ),
      };
    },
  };
}
