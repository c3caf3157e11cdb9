import type { SelectQueryBuilder } from "kysely";
import type { Control } from "../conversations/control.ts";
import { notesVaultOf, queueRemoval } from "../conversations/message-store.ts";
import { inboundInState, isScratch, listFiles, loadThread, turnLane } from "../conversations/rows.ts";
import { firstThatFit } from "../core/pages.ts";
import { releaseBlobs } from "../db/blobs.ts";
import { dropCheckpoints } from "../db/checkpoints.ts";
import { type Row, type Schema, type Tx, transact } from "../db/database.ts";
import { bytesIn } from "../db/dialect.ts";
import type { Basics } from "../queue/lanes.ts";
import type { Placement } from "./placement.ts";

/**
 * What one transaction erases. SQLite overwrites all that it frees, so it needs as much free disk for its log, and the
 * commit then stalls the daemon for a millisecond a megabyte.
 */
const STEP = { bytes: 4 * 2 ** 20, messages: 200 };

interface EraseDeps extends Basics<"db" | "lanes" | "bus"> {
  control: Control;
  placement: Placement;
}

type Messages = SelectQueryBuilder<Schema, "messages", object>;

/**
 * Deletes a thread with its messages, notes, files and checkpoint, and ends whatever it was doing. A large one goes in
 * steps from its end, so a crash leaves a shorter thread that still works.
 */
export function createThreadEraser({ db, lanes, bus, control, placement }: EraseDeps) {
  async function eraseMessages(tx: Tx, thread: Row<"threads">, messages: Messages): Promise<void> {
    const notes = isScratch(thread) ? [] : await messages.select(["id", "vault"]).execute();
    for (const [vault, its] of Map.groupBy(notes, (note) => note.vault))
      await queueRemoval(
        tx,
        lanes,
        vault,
        its.map(({ id }) => id),
      );
    const ids = messages.select("id");
    const files = await tx.selectFrom("files").select("digest").where("message_id", "in", ids).execute();
    await tx.deleteFrom("messages").where("id", "in", ids).execute();
    await releaseBlobs(tx, files);
  }

  async function eraseSome(tx: Tx, thread: Row<"threads">, latest: string[]): Promise<void> {
    const lane = turnLane(thread.id);
    const running = await inboundInState(tx, thread.id, "running").execute();
    const ids = [...latest, ...running.map(({ id }) => id)];
    await control.stopSome(tx, thread.id, ids, "thread-deleted");
    // An attempt keeps its work until it ends.
    const kept = tx.selectFrom("work").select("key").where("lane", "=", lane).where("key", "in", ids);
    for (const { key } of await kept.$narrowType<{ key: string }>().execute()) await lanes.cancel(tx, lane, key);
    await eraseMessages(tx, thread, tx.selectFrom("messages").where("id", "in", ids));
  }

  async function eraseRest(tx: Tx, thread: Row<"threads">): Promise<void> {
    const { id } = thread;
    await control.stopAll(tx, { id }, "thread-deleted");
    await lanes.cancel(tx, turnLane(id));
    await placement.forget(tx, id);
    if (!isScratch(thread)) await queueRemoval(tx, lanes, await notesVaultOf(tx, thread), [id]);
    await eraseMessages(tx, thread, messagesIn(tx, id));
    await dropCheckpoints(tx, id);
    await tx.deleteFrom("threads").where("id", "=", id).execute();
  }

  /** Says whether anything is left. */
  async function step(tx: Tx, id: string): Promise<boolean> {
    const thread = await loadThread(tx, id);
    const latest = await latestThatFit(tx, id);
    await (latest ? eraseSome(tx, thread, latest) : eraseRest(tx, thread));
    tx.afterCommit(() => bus.publish("control", id, null));
    return latest !== undefined;
  }

  return async function eraseThread(id: string): Promise<void> {
    while (await transact(db, (tx) => step(tx, id)));
  };
}

const messagesIn = (tx: Tx, threadId: string) => tx.selectFrom("messages").where("thread_id", "=", threadId);

/** The ids of the latest messages that one step can take, or undefined if it can take all. */
async function latestThatFit(tx: Tx, threadId: string): Promise<string[] | undefined> {
  const latest = await messagesIn(tx, threadId)
    .select(["id", bytesIn("text_json", "parts_json")])
    .orderBy("seq", "desc")
    .limit(STEP.messages)
    .execute();
  if (latest.length === 0) return undefined;
  const files = await listFiles(
    tx,
    latest.map(({ id }) => id),
  );
  const bytesOf = ({ id, bytes }: (typeof latest)[number]) =>
    files.filter((file) => file.message_id === id).reduce((sum, file) => sum + file.size, bytes);
  const some = firstThatFit(latest, bytesOf, STEP.bytes);
  return some.length === latest.length && latest.length < STEP.messages ? undefined : some.map(({ id }) => id);
}
