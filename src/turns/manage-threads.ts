import { requireChannel } from "../agents/routing.ts";
import { type Choosable, choose } from "../conversations/choices.ts";
import {
  inboundInState,
  loadThread,
  SCRATCH,
  type Selection,
  threadIds,
  turnLane,
  updateThread,
} from "../conversations/rows.ts";
import { findThreads, getThread, listThreads, type ThreadQuery } from "../conversations/threads.ts";
import { ignoring, TandemError } from "../core/errors.ts";
import type { Thread } from "../core/message.ts";
import { oneLine } from "../core/text.ts";
import { type Tx, transact } from "../db/database.ts";
import type { Work } from "../queue/lanes.ts";
import type { Background } from "./background.ts";
import { startAfresh } from "./checkpoints.ts";
import { createThreadEraser, type EraseDeps } from "./erase-thread.ts";

interface ManageDeps extends EraseDeps {
  background: Background;
  /** What deleting a thread would lose, in words. */
  unapplied(threadId: string): Promise<string | undefined>;
}

type ThreadChanges = Partial<Record<"title" | Choosable, string>> & { archived?: boolean };

export type ThreadManager = ReturnType<typeof createThreadManager>;

/** Lists, changes, resets and deletes threads, with their sessions and processes. */
export function createThreadManager(deps: ManageDeps) {
  const { db, lanes, messages, background } = deps;
  const eraser = createThreadEraser(deps);

  async function resetNow(tx: Tx, threadId: string, afterSeq: number): Promise<void> {
    await startAfresh(tx, threadId, afterSeq);
    await messages.updateThreadNote(tx, threadId);
  }

  async function resetOne(tx: Tx, threadId: string): Promise<void> {
    const last = await tx
      .selectFrom("messages")
      .select("seq")
      .where("thread_id", "=", threadId)
      .orderBy("seq", "desc")
      .limit(1)
      .executeTakeFirst();
    const resetAfter = last?.seq ?? 0;
    // A running turn would commit its session again, so the reset follows right behind it.
    if (await inboundInState(tx, threadId, "running").executeTakeFirst())
      await lanes.add(tx, turnLane(threadId), { resetAfter }, { priority: -1 });
    else await resetNow(tx, threadId, resetAfter);
  }

  async function remove(id: string, { force = false } = {}): Promise<void> {
    const unapplied = force ? undefined : await deps.unapplied(id);
    if (unapplied)
      throw new TandemError(
        "conflict",
        `This thread has ${unapplied}. Apply or discard its changes first, or delete it with force.`,
        { unapplied },
      );
    await eraser.remove(id);
  }

  return {
    remove,
    worker: eraser.worker,
    unapplied: deps.unapplied,
    get: (id: string) => getThread(db, id),
    list: (query: ThreadQuery) => listThreads(db, query),
    find: (words: string, query: Parameters<typeof findThreads>[2]) => findThreads(db, words, query),

    /** A reset that had to wait for a turn has reached the front of its lane. */
    commitReset: (work: Work, afterSeq: number): Promise<void> =>
      transact(db, async (tx) => {
        await lanes.finish(tx, work);
        await resetNow(tx, work.owner, afterSeq);
      }),

    change: (id: string, { title, archived, ...asked }: ThreadChanges, byOwner: boolean): Promise<Thread> =>
      transact(db, async (tx) => {
        const thread = await loadThread(tx, id);
        if ((asked.model ?? asked.effort) !== undefined)
          await choose(tx, lanes, { thread, byOwner, agent: (await requireChannel(tx, thread.channel)).agent }, asked);
        if (title !== undefined) {
          await updateThread(tx, id)
            .set({ title: oneLine(title, 200) })
            .execute();
          await messages.updateThreadNote(tx, id);
        }
        if (archived !== undefined)
          await updateThread(tx, id)
            .set({ archived_at: archived ? new Date().toISOString() : null })
            .execute();
        return getThread(tx, id);
      }),

    /** The next turn starts a new session. The messages stay. */
    reset: (threads: Selection): Promise<void> =>
      transact(db, async (tx) => {
        await background.stop(tx, threads);
        for (const { id } of await threadIds(tx, threads).execute()) await resetOne(tx, id);
      }),

    /** Removes the conversations of scratch channels. */
    async clearScratch(): Promise<void> {
      for (const { id } of await db.selectFrom("threads").select("id").where("key", "like", `${SCRATCH}%`).execute())
        await remove(id).catch(ignoring("conflict"));
    },
  };
}
