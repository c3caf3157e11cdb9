import { type Audiences, EVERYONE, only } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import { OPEN_STATES } from "../core/message.ts";
import type { StopCode } from "../core/reasons.ts";
import { type Tx, transact } from "../db/database.ts";
import type { Basics } from "../queue/lanes.ts";
import type { Conclude } from "./conclude.ts";
import type { Enqueuer } from "./enqueue.ts";
import { next } from "./message-state.ts";
import type { MessageStore } from "./message-store.ts";
import {
  type InboundHeader,
  isDeleted,
  loadInbound,
  loadThread,
  noSuchMessage,
  openMessages,
  reasonOf,
  type Selection,
  threadIds,
  updateTurn,
} from "./rows.ts";

/** Throws if the caller has no business with this message or request. */
export type Guard = (about: { channel: string; audience: string }) => void;

interface ControlDeps extends Basics<"db" | "bus"> {
  messages: MessageStore;
  enqueuer: Enqueuer;
  conclude: Conclude;
  /** Gives the ids of the messages whose background work it has ended. */
  stopBackground(tx: Tx, threads: Selection): Promise<string[]>;
}

export type Control = ReturnType<typeof createControl>;

/** Stops, cancels and retries messages. */
export function createControl({ db, bus, messages, enqueuer, conclude, stopBackground }: ControlDeps) {
  async function stopOne(tx: Tx, inbound: InboundHeader, code: StopCode): Promise<void> {
    // A client cannot be signalled, and hears of the stop when its reply is refused.
    if (inbound.state === "running" && reasonOf(inbound)?.code !== "claimed") {
      // Marked first and signalled second, so that a crash in between cannot bring it back.
      await updateTurn(tx, inbound.id).set({ stop: code }).execute();
      return tx.afterCommit(() => bus.publish("control", inbound.thread_id, null));
    }
    await conclude(tx, inbound, { event: "stop", reason: { code } });
  }

  /** Ends what these threads have going on beside their turns: background tasks, and work handed to other agents. */
  async function stopSideWork(tx: Tx, threads: Selection, code: StopCode): Promise<string[]> {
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
      await stopOne(tx, await loadInbound(tx, message_id), code);
    }
    return [...handedOn.map(({ message_id }) => message_id), ...(await stopBackground(tx, threads))];
  }

  /** Stops each thread's running turn, or the one that is about to run, and its side work. Gives the messages' ids. */
  async function stopIn(tx: Tx, threads: Selection): Promise<string[]> {
    const sideWork = await stopSideWork(tx, threads, "stopped");
    const byThread = Map.groupBy(await openMessages(tx, threads), (inbound) => inbound.thread_id);
    const current = [...byThread.values()].flatMap((open) => {
      const running = open.filter(({ state }) => state === "running");
      return running.length > 0 ? running : open.filter(({ state }) => state === "queued").slice(0, 1);
    });
    for (const inbound of current) await stopOne(tx, inbound, "stopped");
    return [...new Set([...current.map(({ id }) => id), ...sideWork])];
  }

  return {
    stopIn,
    stopSideWork,
    stop: (threads: Selection) => transact(db, (tx) => stopIn(tx, threads)),

    /** Stops all that is running or waiting. */
    async stopAll(tx: Tx, threads: Selection, code: StopCode): Promise<void> {
      await stopSideWork(tx, threads, code);
      for (const inbound of await openMessages(tx, threads)) await stopOne(tx, inbound, code);
    },

    cancel: (id: string, guard: Guard): Promise<void> =>
      transact(db, async (tx) => {
        const inbound = await loadInbound(tx, id);
        guard(inbound);
        if (!next(inbound.state, "stop"))
          throw new TandemError(
            "conflict",
            `Message ${id} is already ${inbound.state}, so there is nothing to cancel.`,
          );
        await stopOne(tx, inbound, "cancelled");
      }),

    /** Stops all that someone has running or waiting, also in groups. */
    async stopAllOf(tx: Tx, person: string): Promise<void> {
      await stopSideWork(tx, { audiences: only(person) }, "access-ended");
      for (const inbound of await openMessages(tx, { audiences: EVERYONE }))
        if ([inbound.person, inbound.audience].includes(person)) await stopOne(tx, inbound, "access-ended");
    },

    /** Cancels those of the messages waiting in a thread, or else in a channel, that `applies` to. Says how many. */
    cancelWaiting: (
      audiences: Audiences,
      threadOrChannel: string,
      applies: (inbound: InboundHeader) => boolean,
    ): Promise<number> =>
      transact(db, async (tx) => {
        const open = [
          ...(await openMessages(tx, { audiences, id: threadOrChannel })),
          ...(await openMessages(tx, { audiences, channel: threadOrChannel })),
        ];
        const waiting = open.filter((inbound) => inbound.state !== "running" && applies(inbound));
        for (const inbound of waiting) await stopOne(tx, inbound, "cancelled");
        return waiting.length;
      }),

    retry: (id: string, guard: Guard): Promise<void> =>
      transact(db, async (tx) => {
        const inbound = await loadInbound(tx, id);
        guard(inbound);
        if (isDeleted(await loadThread(tx, inbound.thread_id))) throw noSuchMessage(id);
        if (!next(inbound.state, "retry"))
          throw new TandemError(
            "conflict",
            `Message ${id} is ${inbound.state}. Only a failed or stopped one can be retried.`,
          );
        // Other turns may have come between, so Claude gets the message again in full.
        await updateTurn(tx, id)
          .set({
            commits: 0,
            call_keys_json: null,
            lost_attempt: Number(inbound.commits + inbound.lost_attempt > 0),
            faults_json: "{}",
            new_session_reason: null,
            stop: null,
          })
          .execute();
        await enqueuer.addToLane(tx, await messages.changeState(tx, inbound, "retry", { code: "retried" }));
      }),
  };
}
