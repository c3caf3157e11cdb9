import { setTimeout as sleep } from "node:timers/promises";
import type { AgentFolders } from "../agents/identity/folders.ts";
import type { Tokens } from "../auth/tokens.ts";
import type { Control } from "../conversations/control.ts";
import { openMessages, threadIds } from "../conversations/rows.ts";
import { EVERYONE, FIRST_OWNER, only } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import type { Vault } from "../core/ports/vault.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { within } from "../db/audience.ts";
import { releaseBlobs } from "../db/blobs.ts";
import { type Db, transact } from "../db/database.ts";
import { recordRevoked } from "../db/revoked.ts";
import { listAccounts } from "../people/accounts.ts";
import { listPeople, requirePerson, savePerson } from "../people/people.ts";
import { hasWorkBefore } from "../queue/lanes.ts";
import { sendLane } from "../queue/vault-lanes.ts";
import type { Jobs } from "../schedules/jobs.ts";
import type { ThreadManager } from "../turns/manage-threads.ts";
import type { Withdrawal } from "./withdrawal.ts";

/** How long a removal waits for a turn to stop, or for the notes of its last messages. */
const WAIT_MS = 30_000;

interface RemovalDeps {
  db: Db;
  vault: Vault;
  tokens: Tokens;
  jobs: Jobs;
  control: Control;
  threads: ThreadManager;
  runner: Pick<TurnRunner, "retire">;
  agentFolders: AgentFolders;
  withdrawal: Withdrawal;
  /** Purges an audience's earlier versions and trash, with the files in it. */
  dropHistoryOf(audience: string): Promise<void>;
  /** An audience's notes, with their earlier versions and trash, and these folders, as a .tar.gz. */
  archive(audience: string, folders: { name: string; path: string }[]): Promise<ReadableStream<Uint8Array>>;
}

export type Removal = ReturnType<typeof createRemoval>;

/** Removes a person or a group, and exports or deletes their data. Each step can be repeated, so a crash loses none. */
export function createRemoval(deps: RemovalDeps) {
  const { db, vault, tokens, jobs, control, threads, runner, agentFolders, withdrawal } = deps;
  const threadsOf = async (audience: string) =>
    (await threadIds(db, { audiences: only(audience) }).execute()).map(({ id }) => id);
  const jobsOf = async (id: string) =>
    (await jobs.list(EVERYONE)).filter(({ audience, person }) => id === audience || id === person);

  async function pauseJobsOf(id: string): Promise<void> {
    for (const job of await jobsOf(id)) if (job.enabled) await jobs.pause(job);
  }

  async function waitUntilDone(what: string, isLeft: () => Promise<unknown>): Promise<void> {
    for (const end = Date.now() + WAIT_MS; await isLeft(); await sleep(100))
      if (Date.now() > end)
        throw new TandemError(
          "conflict",
          `They are shut out, and Tandem still waits for ${what}. Try again in a moment.`,
        );
  }

  /** Afterwards nothing writes for them any more. */
  async function waitUntilQuiet(id: string): Promise<void> {
    await waitUntilDone(
      "a turn of theirs to stop",
      async () => (await openMessages(db, { audiences: only(id) })).length,
    );
    for (const threadId of await threadsOf(id)) await runner.retire({ threadId });
    const next =
      ((await db.selectFrom("work").select("id").orderBy("id", "desc").limit(1).executeTakeFirst())?.id ?? 0) + 1;
    await waitUntilDone("their last notes to be written", () => hasWorkBefore(db, sendLane(EMBEDDED), next));
  }

  async function deleteData(id: string): Promise<void> {
    await waitUntilQuiet(id);
    for (const threadId of await threadsOf(id)) await threads.remove(threadId, { force: true });
    for (const job of await jobsOf(id)) await jobs.remove(job);
    const someNotes = async () => (await vault.query({ limit: 100 }, { audiences: only(id) })).notes;
    for (let notes = await someNotes(); notes.length > 0; notes = await someNotes())
      for (const note of notes) await vault.remove(note.id, { forGood: true });
    await deps.dropHistoryOf(id);
    await transact(db, async (tx) => {
      const unattached = tx
        .deleteFrom("stored_files")
        .where(within(only(id)))
        .where("path", "not in", tx.selectFrom("attachments").select("path"));
      await releaseBlobs(tx, await unattached.returning("digest").execute());
    });
    await agentFolders.removeAllOf(id);
    await db.deleteFrom("people").where("id", "=", id).execute();
  }

  return {
    /** What removing someone ends, and what data they have, in sentences. */
    async consequences(id: string): Promise<string[]> {
      const { name, role } = await requirePerson(db, id);
      const signInsAndTokens = [...(await tokens.list("sign-in")), ...(await tokens.list("bearer"))];
      const counts = {
        "Sign-ins and tokens that end": signInsAndTokens.filter(({ person }) => person === name).length,
        "Chat accounts that are shut out": (await listAccounts(db)).filter(({ person }) => person === id).length,
        "Messages that are stopped": (await openMessages(db, { audiences: only(id) })).length,
        "Schedules that end": (await jobsOf(id)).length,
        "Threads of theirs": (await threadsOf(id)).length,
        "Of those, with changes in a checkout that are in no export and were never applied": (
          await Array.fromAsync(await threadsOf(id), threads.unapplied)
        ).filter(Boolean).length,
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
      if (id === FIRST_OWNER)
        throw new TandemError("invalid_request", `${person.name} is the first owner, who cannot be removed.`);
      const bots = await withdrawal.botsOf(person);
      // Before and after: a crash must leave none, and neither may one be made in between.
      await tokens.revokeAllOf(id);
      await transact(db, async (tx) => {
        await savePerson(tx, { ...person, removedAt: person.removedAt ?? new Date().toISOString() });
        await recordRevoked(tx, id);
        await control.stopAllOf(tx, id);
        await tx.deleteFrom("next_threads").where("audience", "=", id).execute();
      });
      await runner.retire({ isSpare: true });
      await tokens.revokeAllOf(id);
      for (const { name, party } of bots) await withdrawal.shutOut(name, party);
      await withdrawal.unlistEverywhere(id);
      await pauseJobsOf(id);
      if (data === "delete") await deleteData(id);
    },

    /** A removed person still has running jobs after a restore from before the removal, or a crash in the middle of it. */
    async pauseJobsOfRemoved(): Promise<void> {
      for (const { id, removedAt } of await listPeople(db)) if (removedAt) await pauseJobsOf(id);
    },

    async export(nameOrId: string, { thisNodeOnly }: { thisNodeOnly: boolean }) {
      const { id, name, removedAt } = await requirePerson(db, nameOrId);
      if (!removedAt)
        throw new TandemError(
          "conflict",
          `What is ${name}'s stays private while they use Tandem. Remove them first, and keep their data.`,
        );
      await waitUntilQuiet(id);
      const { here, elsewhere } = await agentFolders.gather(id);
      if (elsewhere.length > 0 && !thisNodeOnly)
        throw new TandemError(
          "conflict",
          `An export cannot hold ${elsewhere.join(", ")}. Copy that yourself, and export with thisNodeOnly.`,
        );
      return { name: `tandem-${id}.tar.gz`, archive: await deps.archive(id, here) };
    },
  };
}
