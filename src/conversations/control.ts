import { requireChannel } from "../agents/routing.ts";
import { findOffer } from "../attached/offer-rows.ts";
import { TandemError } from "../core/errors.ts";
import { OPEN_STATES } from "../core/message.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Background } from "../turns/background.ts";
import type { Conclude } from "./conclude.ts";
import type { Enqueuer } from "./enqueue.ts";
import { type Inbound, loadInbound, type Selection, selectInbound, threadIds, turnLane, updateTurn } from "./rows.ts";

export interface ControlDeps {
  lanes: Lanes;
  bus: Bus;
  enqueuer: Enqueuer;
  conclude: Conclude;
  background: Background;
}

export type Control = ReturnType<typeof createControl>;

export function createControl({ lanes, bus, enqueuer, conclude, background }: ControlDeps) {
  /** A running message is marked first and signalled second, so that a crash in between cannot bring it back. */
  async function halt(tx: Tx, inbound: Inbound, reason: string): Promise<void> {
    // An attached session cannot be signalled. It hears when its reply is refused.
    if (inbound.state === "running" && !(await findOffer(tx, inbound.id))?.claimed_at) {
      await updateTurn(tx, inbound.id).set({ stop: reason }).execute();
      tx.afterCommit(() => bus.publish("control", inbound.thread_id, null));
    } else {
      await lanes.cancel(tx, turnLane(inbound.thread_id), inbound.id);
      await conclude(tx, inbound, { state: "stopped", reason });
    }
  }

  /** Ends what these threads have going on beside their turns: background tasks, and work handed to other agents. */
  async function haltOffshoots(tx: Tx, threads: Selection, reason: string): Promise<string[]> {
    const handedOn = await tx
      .selectFrom("turns")
      .innerJoin("messages", "messages.id", "turns.message_id")
      .innerJoin("messages as origin", "origin.id", "turns.origin_id")
      .select("turns.message_id")
      .where("messages.state", "in", OPEN_STATES)
      .where("author", "=", "agent")
      .where("origin.thread_id", "in", threadIds(tx, threads))
      .whereRef("origin.id", "!=", "messages.id")
      .execute();
    for (const { message_id } of handedOn) {
      // A callback would start the stopped work up again.
      await updateTurn(tx, message_id).set({ callback_json: null }).execute();
      await halt(tx, await loadInbound(tx, message_id), reason);
    }
    return [...handedOn.map(({ message_id }) => message_id), ...(await background.stop(tx, threads))];
  }

  return {
    /** Stops each thread's running turn, or the one that is about to run, and its offshoots. Returns the ids of the messages. */
    async stop(tx: Tx, threads: Selection, reason = "Stopped on request."): Promise<string[]> {
      const offshoots = await haltOffshoots(tx, threads, reason);
      const byThread = Map.groupBy(await openMessages(tx, threads), (inbound) => inbound.thread_id);
      const current = [...byThread.values()].flatMap((open) => {
        const running = open.filter(({ state }) => state === "running");
        return running.length > 0 ? running : open.filter(({ state }) => state === "queued").slice(0, 1);
      });
      for (const inbound of current) await halt(tx, inbound, reason);
      return [...new Set([...current.map(({ id }) => id), ...offshoots])];
    },

    /** Stops all that is running or waiting. */
    async stopAll(tx: Tx, threads: Selection, reason: string): Promise<void> {
      await haltOffshoots(tx, threads, reason);
      for (const inbound of await openMessages(tx, threads)) await halt(tx, inbound, reason);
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
        .set({ begun: 0, cut: Number(inbound.begun + inbound.cut > 0), faults_json: "{}", rollover: null, stop: null })
        .execute();
      await enqueuer.line(tx, inbound);
    },
  };
}

export function openMessages(tx: Tx, threads: Selection): Promise<Inbound[]> {
  return selectInbound(tx)
    .where("state", "in", OPEN_STATES)
    .where("thread_id", "in", threadIds(tx, threads))
    .orderBy("seq")
    .execute();
}
