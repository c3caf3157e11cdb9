import { addEvents } from "../../conversations/message-store.ts";
import { loadFiles } from "../../conversations/rows.ts";
import { isRefusal, messageOf } from "../../core/errors.ts";
import { EMBEDDED, type Vaults } from "../../core/ports/vaults.ts";
import type { Tx } from "../../db/database.ts";
import { transactIn } from "../../db/scoped-writes.ts";
import { type Basics, type Work, workerOf } from "../../queue/lanes.ts";
import { type Delivery, sendLane } from "../../queue/vault-lanes.ts";
import type { StoredVault } from "../embedded/vault.ts";
import { isDown } from "../remote/sync-queue.ts";
import { BATCH_SCOPE, writeBatch } from "./batch.ts";
import { createMirror, type Mirror } from "./mirror.ts";
import { type ClaimOf, loadMessages, loadThreads } from "./mirrored.ts";

/** A vault that comes back has its deliveries go on at once. */
const WHILE_DOWN_MS = 5 * 60_000;
const MAX_BATCH = 50;

interface DeliveryDeps extends Basics<"db" | "lanes" | "log"> {
  vaults: Vaults;
  embedded: Pick<StoredVault, "announce">;
  claimOf: ClaimOf;
}

/** The worker of the send lanes. A delivery is repeated until the vault takes it, or refuses it for good. */
export function createDeliveryWorker({ db, lanes, vaults, embedded, claimOf, log }: DeliveryDeps) {
  /** Every request waits for the follower of the embedded vault, so a run of removals must not leave that behind. */
  async function removeNotes(mirror: Mirror, vault: string, ids: string[]): Promise<void> {
    for (const id of ids) {
      await mirror.removeNote(id);
      if (vault === EMBEDDED) await vaults.caughtUp(vault);
    }
  }

  async function deliver(mirror: Mirror, work: Work<Delivery>): Promise<void> {
    const { payload } = work;
    if ("remove" in payload) return removeNotes(mirror, work.owner, payload.remove);
    if ("threadId" in payload) {
      const later = await lanes.behind(db, work, MAX_BATCH);
      // The later delivery reads the thread afresh.
      if (later.some((one) => "threadId" in one.payload && one.payload.threadId === payload.threadId)) return;
      const [thread] = await loadThreads(db, [payload.threadId]);
      return thread && mirror.putThread(thread);
    }
    const [message] = await loadMessages(db, [payload.messageId], { claimOf });
    const contents = message?.hasFiles && !message.fromNote ? await loadFiles(db, message.id) : [];
    return message && mirror.putMessage(message, contents, payload.isReworded);
  }

  async function deliverAlone(work: Work<Delivery>): Promise<void> {
    const error = await deliver(createMirror(vaults.get(work.owner)), work).catch((err) => {
      if (!isRefusal(err)) throw err;
      log.warn({ vault: work.owner, code: err.code }, "a delivery was refused");
      return messageOf(err);
    });
    await transactIn(db, { tables: ["work", "events"] }, async (tx) => {
      await lanes.finish(tx, work);
      await report(tx, [work], error ?? undefined);
    });
  }

  /** Says whether `work` has been delivered, perhaps with some that are behind it. */
  async function deliverInBatch(tx: Tx, work: Work<Delivery>): Promise<boolean> {
    const batch = await writeBatch(tx, [work, ...(await lanes.behind(tx, work, MAX_BATCH))], claimOf);
    if (!batch) return false;
    await lanes.finish(tx, ...batch.done);
    await report(tx, batch.done);
    tx.afterCommit(() => embedded.announce(batch.changes));
    return true;
  }

  /** Tells the timelines of the messages that these deliveries are about. */
  function report(tx: Tx, deliveries: Work<Delivery>[], error?: string): Promise<void> {
    const events = deliveries.flatMap(({ owner: vault, payload }) =>
      "messageId" in payload && payload.about
        ? {
            messageId: payload.about,
            event: { kind: "delivery", target: `vault:${vault}`, of: payload.messageId, error } as const,
          }
        : [],
    );
    return addEvents(tx, events);
  }

  return workerOf(sendLane, {
    maxAttempts: 5,
    async run(work) {
      // After a fault, each delivery goes by itself, so that it is clear which one is to blame.
      const mayBatch = work.owner === EMBEDDED && work.attempt === 1;
      const isDone =
        mayBatch &&
        (await transactIn(db, BATCH_SCOPE, (tx) => deliverInBatch(tx, work)).catch((error) => {
          if (!isRefusal(error)) throw error;
        }));
      if (!isDone) await deliverAlone(work);
    },
    async giveUp(tx, work, cause) {
      // While the vault fails on every request, this note is not the cause, and the notes keep their order.
      if (await isDown(tx, work.owner)) return lanes.defer(tx, work, new Date(Date.now() + WHILE_DOWN_MS));
      await lanes.setAside(tx, work);
      if (!("messageId" in work.payload) || work.payload.hasFailed) return;
      await lanes.revise(tx, work, { ...work.payload, hasFailed: true });
      await report(tx, [work], `${cause} Later notes go ahead, and this one is tried again every ten minutes.`);
    },
  });
}
