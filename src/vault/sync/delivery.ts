import { addedChannels, routeChannel } from "../../agents/routing.ts";
import { describeMessages } from "../../conversations/history.ts";
import { addEvent } from "../../conversations/message-store.ts";
import { findMessage, loadFiles, loadThread, NOTE_SOURCE } from "../../conversations/rows.ts";
import { describeThread, selectThreads } from "../../conversations/threads.ts";
import { isRefusal, messageOf } from "../../core/errors.ts";
import { textField } from "../../core/ports/vault.ts";
import type { Vaults } from "../../core/ports/vaults.ts";
import { type Row, type Tx, transact } from "../../db/database.ts";
import { type Basics, type Work, workerOf } from "../../queue/lanes.ts";
import { type Delivery, sendLane } from "../../queue/vault-lanes.ts";
import { isDown } from "../remote/sync-queue.ts";
import { createMirror, type Mirror, type MirroredMessage } from "./mirror.ts";

/** A vault that comes back has its deliveries go on at once. */
const WHILE_DOWN_MS = 5 * 60_000;

interface DeliveryDeps extends Basics<"db" | "lanes" | "log"> {
  vaults: Vaults;
  claimOf(message: Row<"messages">): Promise<MirroredMessage["claim"]>;
}

/** The worker of the send lanes. A delivery is repeated until the vault takes it, or refuses it for good. */
export function createDeliveryWorker({ db, lanes, vaults, claimOf, log }: DeliveryDeps) {
  async function deliverMessage(mirror: Mirror, id: string, isReworded?: boolean): Promise<void> {
    const row = await findMessage(db, { id });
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
      claim: await claimOf(row),
      isReworded,
      fromNote: row.source === NOTE_SOURCE,
      contents: message.files && row.source !== NOTE_SOURCE ? await loadFiles(db, id) : [],
    });
  }

  async function deliverThread(mirror: Mirror, id: string): Promise<void> {
    const row = await selectThreads(db).where("id", "=", id).executeTakeFirst();
    if (!row) return;
    await mirror.putThread({
      ...describeThread(row),
      definitionId: row.definition_id ?? undefined,
      sessionId: row.session_id ?? undefined,
      instructions: JSON.parse(row.instructions_json ?? "{}").text,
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

  /** Tells the timeline of the message that a delivery is about. */
  async function report(tx: Tx, { owner: vault, payload }: Work<Delivery>, error?: string): Promise<void> {
    if ("messageId" in payload && payload.about)
      await addEvent(tx, payload.about, { kind: "delivery", target: `vault:${vault}`, of: payload.messageId, error });
  }

  return workerOf(sendLane, {
    maxAttempts: 5,
    async run(work) {
      const error = await deliver(createMirror(vaults.get(work.owner)), work.payload).catch((err) => {
        if (!isRefusal(err)) throw err;
        log.warn({ vault: work.owner, code: err.code }, "a delivery was refused");
        return messageOf(err);
      });
      await transact(db, async (tx) => {
        await lanes.finish(tx, work);
        await report(tx, work, error ?? undefined);
      });
    },
    async giveUp(tx, work, cause) {
      // While the vault fails on every request, this note is not the cause, and the notes keep their order.
      if (await isDown(tx, work.owner)) return lanes.defer(tx, work, new Date(Date.now() + WHILE_DOWN_MS));
      await lanes.setAside(tx, work);
      if (!("messageId" in work.payload) || work.payload.hasFailed) return;
      await lanes.revise(tx, work, { ...work.payload, hasFailed: true });
      await report(tx, work, `${cause} Later notes go ahead, and this one is tried again every ten minutes.`);
    },
  });
}
