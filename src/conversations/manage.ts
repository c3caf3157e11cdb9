import type { Thread } from "../core/message.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import { oneLine } from "../core/text.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Background } from "../turns/background.ts";
import { resetSession } from "../turns/checkpoints.ts";
import type { Control } from "./control.ts";
import { describeThread } from "./history.ts";
import type { Outbox } from "./outbox.ts";
import {
  inboundInState,
  loadThread,
  SCRATCH,
  type Selection,
  type TurnWork,
  threadIds,
  turnLane,
  updateThread,
} from "./rows.ts";

export interface ManageDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  outbox: Outbox;
  control: Control;
  background: Background;
  runner: TurnRunner;
}

/** Renames, resets and deletes threads. */
export function createManager({ db, lanes, bus, outbox, control, background, runner }: ManageDeps) {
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
    if (await inboundInState(tx, threadId, "running").executeTakeFirst()) {
      const work: TurnWork = { threadId, resetAfter };
      return lanes.add(tx, turnLane(threadId), work, { priority: -1 });
    }
    await resetSession(tx, threadId, resetAfter);
    await outbox.deliver(tx, { threadId });
  }

  /** Removes a thread's messages, notes, files and checkpoint, and ends whatever it was doing. */
  async function remove(id: string): Promise<void> {
    await transact(db, async (tx) => {
      await loadThread(tx, id);
      await control.stopAll(tx, { id }, "The thread was deleted.");
      await lanes.cancel(tx, turnLane(id));
      await outbox.removeNotes(tx, id);
      await tx.deleteFrom("placements").where("lane", "=", turnLane(id)).execute();
      await tx.deleteFrom("threads").where("id", "=", id).execute();
      tx.afterCommit(() => bus.publish("control", id, null));
    });
    await runner.forget(id);
  }

  return {
    remove,

    rename: (id: string, title: string): Promise<Thread> =>
      transact(db, async (tx) => {
        await updateThread(tx, id)
          .set({ title: oneLine(title, 200) })
          .execute();
        await outbox.deliver(tx, { threadId: id });
        return describeThread(await loadThread(tx, id));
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
        await remove(id);
    },
  };
}
