import { requireChannel } from "../agents/channels.ts";
import type { Tx } from "../db/database.ts";
import { TandemError } from "../model/errors.ts";
import type { Bus } from "../model/events.ts";
import { OPEN_STATES } from "../model/message.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Conclude } from "./conclude.ts";
import type { Enqueuer } from "./enqueue.ts";
import { type Inbound, selectInbound, turnLane, updateTurn } from "./rows.ts";

/** Which threads: one, all of a channel, or all of an agent. */
export type Selection = { id?: string; channel?: string; definition_id?: string };

export interface ControlDeps {
  lanes: Lanes;
  bus: Bus;
  enqueuer: Enqueuer;
  conclude: Conclude;
}

export type Control = ReturnType<typeof createControl>;

export function createControl({ lanes, bus, enqueuer, conclude }: ControlDeps) {
  /** A running message is marked first and signalled second, so that a crash in between cannot bring it back. */
  async function halt(tx: Tx, inbound: Inbound, reason: string): Promise<void> {
    if (inbound.state === "running") {
      await updateTurn(tx, inbound.id).set({ stop: reason }).execute();
      tx.afterCommit(() => bus.publish("control", inbound.thread_id, null));
    } else {
      await lanes.cancel(tx, turnLane(inbound.thread_id), inbound.id);
      await conclude(tx, inbound, { state: "stopped", reason });
    }
  }

  return {
    /** Stops each thread's running turn, or the one that is about to run. Returns the ids of the messages. */
    async stop(tx: Tx, threads: Selection, reason = "Stopped on request."): Promise<string[]> {
      const byThread = Map.groupBy(await openMessages(tx, threads), (inbound) => inbound.thread_id);
      const current = [...byThread.values()].flatMap((open) => {
        const running = open.filter(({ state }) => state === "running");
        return running.length > 0 ? running : open.filter(({ state }) => state === "queued").slice(0, 1);
      });
      for (const inbound of current) await halt(tx, inbound, reason);
      return current.map(({ id }) => id);
    },

    /** Stops all that is running or waiting. */
    async stopAll(tx: Tx, threads: Selection, reason: string): Promise<number> {
      const open = await openMessages(tx, threads);
      for (const inbound of open) await halt(tx, inbound, reason);
      return open.length;
    },

    async cancel(tx: Tx, inbound: Inbound): Promise<void> {
      if (!OPEN_STATES.some((state) => state === inbound.state)) {
        throw new TandemError(
          "conflict",
          `Message ${inbound.id} is already ${inbound.state}, so there is nothing to cancel.`,
        );
      }
      await halt(tx, inbound, "Cancelled on request.");
    },

    async retry(tx: Tx, inbound: Inbound): Promise<void> {
      if (inbound.state !== "failed" && inbound.state !== "stopped") {
        throw new TandemError(
          "conflict",
          `Message ${inbound.id} is ${inbound.state}. Only a failed or stopped one can be retried.`,
        );
      }
      await requireChannel(tx, inbound.channel);
      // Other turns may have come between, so the message is put again in full.
      await updateTurn(tx, inbound.id)
        .set({ begun: 0, cut: inbound.begun | inbound.cut, faults: 0, rollover: null, stop: null })
        .execute();
      await enqueuer.line(tx, inbound);
    },
  };
}

export function openMessages(tx: Tx, threads: Selection): Promise<Inbound[]> {
  const ids = tx
    .selectFrom("threads")
    .select("id")
    .where((row) => row.and(threads));
  return selectInbound(tx).where("state", "in", OPEN_STATES).where("thread_id", "in", ids).orderBy("seq").execute();
}
