import type { Conclude } from "../conversations/conclude.ts";
import type { Control } from "../conversations/control.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import {
  DELETED,
  type InboundHeader,
  inboundInState,
  selectHeaders,
  turnLane,
  updateThread,
  voiceLane,
} from "../conversations/rows.ts";
import { OPEN_STATES } from "../core/message.ts";
import { firstThatFit } from "../core/pages.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import { releaseBlobs } from "../db/blobs.ts";
import { dropCheckpoints } from "../db/checkpoints.ts";
import { type Tx, transact } from "../db/database.ts";
import { bytesIn } from "../db/dialect.ts";
import { ERASED_AT_ONCE } from "../db/free-space.ts";
import { type Basics, defineLane, workerOf } from "../queue/lanes.ts";
import type { Placement } from "./placement.ts";

/** Holds a row for as long as a thread is being erased. Its worker finishes the erasing after a crash. */
const eraseLane = defineLane<null>("erase");
/** The worker waits this long, because the request that deleted the thread has usually erased it by then. */
const RESUME_MS = 10_000;
const MESSAGES_AT_ONCE = 200;

export interface EraseDeps extends Basics<"db" | "lanes" | "bus"> {
  messages: MessageStore;
  conclude: Conclude;
  control: Control;
  placement: Placement;
  runner: TurnRunner;
}

/**
 * Deletes threads. One transaction closes a thread for good, and small ones then erase its messages. A single large one
 * would keep out all other writers, and SQLite's commit would stall the daemon for a millisecond a megabyte.
 */
export function createThreadEraser({ db, lanes, bus, messages, conclude, control, placement, runner }: EraseDeps) {
  /** A running message is ended here too, since its attempt can no longer do that. Half a reply is not posted. */
  async function stopEach(tx: Tx, open: InboundHeader[]): Promise<void> {
    for (const inbound of open)
      await conclude(tx, { ...inbound, said_json: null }, { event: "stop", reason: { code: "thread-deleted" } });
  }

  /** No waiting message starts any more, and a running attempt can commit nothing. */
  async function cancelWork(tx: Tx, id: string): Promise<void> {
    await lanes.cancel(tx, turnLane(id));
    await lanes.cancel(tx, voiceLane(id));
    tx.afterCommit(() => bus.publish("control", id, null));
  }

  async function close(tx: Tx, id: string): Promise<void> {
    await control.stopSideWork(tx, { id }, "thread-deleted");
    await stopEach(tx, await inboundInState(tx, id, "running").execute());
    await cancelWork(tx, id);
    const ids = tx.selectFrom("messages").select("id").where("thread_id", "=", id);
    await tx.deleteFrom("offers").where("message_id", "in", ids).execute();
    await messages.removeNotes(tx, id);
    // This frees its key and its note's path for the thread that the next message opens.
    await updateThread(tx, id)
      .set({ key: DELETED + id, note_path: DELETED + id })
      .execute();
    await lanes.add(tx, eraseLane(id), null, { dueAt: new Date(Date.now() + RESUME_MS) });
  }

  async function eraseMessages(tx: Tx, ids: string[]): Promise<void> {
    await stopEach(tx, await selectHeaders(tx).where("id", "in", ids).where("state", "in", OPEN_STATES).execute());
    const files = await tx.selectFrom("files").select("digest").where("message_id", "in", ids).execute();
    await tx.deleteFrom("messages").where("id", "in", ids).execute();
    await releaseBlobs(tx, files);
  }

  async function eraseThread(tx: Tx, id: string): Promise<void> {
    // A terminal or a warm-up may have joined the lane since it was closed.
    await cancelWork(tx, id);
    await placement.forget(tx, id);
    await dropCheckpoints(tx, id);
    await tx.deleteFrom("threads").where("id", "=", id).execute();
  }

  /** Erases a few of a thread's messages or, once none is left, the thread. Says whether another step is needed. */
  async function step(tx: Tx, id: string): Promise<boolean> {
    const ids = await nextToErase(tx, id);
    await (ids.length > 0 ? eraseMessages(tx, ids) : eraseThread(tx, id));
    return ids.length > 0;
  }

  /** The request and the lane's worker may both be running this. */
  async function erase(id: string): Promise<void> {
    while (await transact(db, (tx) => step(tx, id)));
    await runner.forget(id);
    await transact(db, (tx) => lanes.cancel(tx, eraseLane(id)));
  }

  return {
    /** Removes a thread's messages, notes, files, checkpoint and checkout, and ends whatever it was doing. */
    async remove(id: string): Promise<void> {
      await transact(db, (tx) => close(tx, id));
      await erase(id);
    },

    worker: workerOf(eraseLane, { maxAttempts: 5, run: ({ owner }) => erase(owner), giveUp: lanes.setAside }),
  };
}

/** The ids of as many of a thread's messages as one transaction may erase, the latest first. */
async function nextToErase(tx: Tx, threadId: string): Promise<string[]> {
  const latest = await tx
    .selectFrom("messages")
    .select(["id", bytesIn("text_json", "parts_json")])
    .select(({ selectFrom }) =>
      selectFrom("files")
        .select(({ fn }) => fn.sum("size").as("sum"))
        .whereRef("message_id", "=", "messages.id")
        .as("fileBytes"),
    )
    .where("thread_id", "=", threadId)
    .orderBy("seq", "desc")
    .limit(MESSAGES_AT_ONCE)
    .execute();
  return firstThatFit(latest, ({ bytes, fileBytes }) => bytes + Number(fileBytes), ERASED_AT_ONCE).map(({ id }) => id);
}
