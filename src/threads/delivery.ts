import { type Db, transact } from "../db/database.ts";
import { messageOf, TandemError } from "../model/errors.ts";
import type { Log } from "../model/log.ts";
import type { Mirror } from "../model/mirror.ts";
import type { Lanes, Work, Worker } from "../queue/lanes.ts";
import { describeMessages, describeThread } from "./history.ts";
import { addEvent, type Delivery } from "./journal.ts";
import { loadFiles, loadThread } from "./rows.ts";

/** The source of the messages that began as notes in a vault. */
export const NOTE_SOURCE = "note";

/** The worker of the send lanes. A delivery is repeated until the target takes it, or refuses it for good. */
export function createDeliveryWorker({
  db,
  lanes,
  mirror,
  log,
}: {
  db: Db;
  lanes: Lanes;
  mirror: Mirror;
  log: Log;
}): Worker {
  async function deliverMessage(id: string): Promise<void> {
    const row = await db.selectFrom("messages").selectAll().where("id", "=", id).executeTakeFirst();
    const [message] = await describeMessages(db, row ? [row] : []);
    if (!row || !message) return;
    const thread = await loadThread(db, row.thread_id);
    await mirror.putMessage({
      ...message,
      agent: thread.agent ?? row.channel,
      extra: JSON.parse(row.extra_json),
      fromNote: row.source === NOTE_SOURCE,
      contents: message.files && row.source !== NOTE_SOURCE ? await loadFiles(db, id) : [],
    });
  }

  async function deliverThread(id: string): Promise<void> {
    const row = await db.selectFrom("threads").selectAll().where("id", "=", id).executeTakeFirst();
    if (!row) return;
    await mirror.putThread({
      ...describeThread(row),
      definitionId: row.definition_id ?? undefined,
      sessionId: row.session_id ?? undefined,
      mode: row.key === "" ? "single-threaded" : "multi-threaded",
    });
  }

  function deliver(delivery: Delivery): Promise<void> {
    if ("remove" in delivery) return mirror.removeNotes(delivery.remove);
    return "threadId" in delivery ? deliverThread(delivery.threadId) : deliverMessage(delivery.messageId);
  }

  return {
    concurrency: Infinity,
    async run(work: Work) {
      const delivery = work.payload as Delivery;
      const error = await deliver(delivery).catch((err) => {
        if (!(err instanceof TandemError) || err.status >= 500) throw err;
        log.warn({ target: mirror.target, code: err.code }, "a delivery was refused");
        return messageOf(err);
      });
      await transact(db, async (tx) => {
        await lanes.finish(tx, work);
        if (!("about" in delivery)) return;
        await addEvent(tx, delivery.about, {
          kind: "delivery",
          target: mirror.target,
          of: delivery.messageId,
          error: error ?? undefined,
        });
      });
    },
  };
}
