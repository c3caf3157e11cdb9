import { addedChannels, routeChannel } from "../../agents/routing.ts";
import { claimOf } from "../../attached/offer-rows.ts";
import { describeMessages, describeThread } from "../../conversations/history.ts";
import { addEvent, type Delivery } from "../../conversations/outbox.ts";
import { loadFiles, loadThread } from "../../conversations/rows.ts";
import { isRefusal, messageOf } from "../../core/errors.ts";
import type { Log } from "../../core/log.ts";
import { textField } from "../../core/notes.ts";
import type { Mirror } from "../../core/ports/mirror.ts";
import { vaultOfSendLane } from "../../core/ports/vaults.ts";
import { type Db, transact } from "../../db/database.ts";
import type { Lanes, Work, Worker } from "../../queue/lanes.ts";

/** The source of the messages that began as notes in a vault. */
export const NOTE_SOURCE = "note";

export interface DeliveryDeps {
  db: Db;
  lanes: Lanes;
  log: Log;
  mirrorIn(vault: string): Mirror;
}

/** The worker of the send lanes. A delivery is repeated until the target takes it, or refuses it for good. */
export function createDeliveryWorker({ db, lanes, mirrorIn, log }: DeliveryDeps): Worker {
  async function deliverMessage(mirror: Mirror, id: string, isReworded?: boolean): Promise<void> {
    const row = await db.selectFrom("messages").selectAll().where("id", "=", id).executeTakeFirst();
    const [message] = await describeMessages(db, row ? [row] : []);
    if (!row || !message) return;
    const thread = await loadThread(db, row.thread_id);
    const [channel] = await addedChannels(db, row.channel);
    await mirror.putMessage({
      ...message,
      folder: textField(channel?.config ?? {}, "notePathPrefix"),
      agent: thread.agent ?? row.channel,
      // An outbound message's is its receipt, which may come before the note or after it.
      extra: row.direction === "inbound" ? JSON.parse(row.extra_json) : {},
      claim: await claimOf(db, row),
      isReworded,
      fromNote: row.source === NOTE_SOURCE,
      contents: message.files && row.source !== NOTE_SOURCE ? await loadFiles(db, id) : [],
    });
  }

  async function deliverThread(mirror: Mirror, id: string): Promise<void> {
    const row = await db.selectFrom("threads").selectAll().where("id", "=", id).executeTakeFirst();
    if (!row) return;
    await mirror.putThread({
      ...describeThread(row),
      definitionId: row.definition_id ?? undefined,
      sessionId: row.session_id ?? undefined,
      backend: (await routeChannel(db, row.channel))?.agent?.backend ?? "attached",
      mode: row.key === "" ? "single-threaded" : "multi-threaded",
    });
  }

  function deliver(mirror: Mirror, delivery: Delivery): Promise<void> {
    if ("remove" in delivery) return mirror.removeNotes(delivery.remove);
    return "threadId" in delivery
      ? deliverThread(mirror, delivery.threadId)
      : deliverMessage(mirror, delivery.messageId, delivery.isReworded);
  }

  return {
    concurrency: Infinity,
    async run(work: Work) {
      const delivery = work.payload as Delivery;
      const vault = vaultOfSendLane(work.lane);
      const target = `vault:${vault}`;
      const error = await deliver(mirrorIn(vault), delivery).catch((err) => {
        if (!isRefusal(err)) throw err;
        log.warn({ target, code: err.code }, "a delivery was refused");
        return messageOf(err);
      });
      await transact(db, async (tx) => {
        await lanes.finish(tx, work);
        if (!("about" in delivery && delivery.about)) return;
        await addEvent(tx, delivery.about, {
          kind: "delivery",
          target,
          of: delivery.messageId,
          error: error ?? undefined,
        });
      });
    },
  };
}
