import { isDeepStrictEqual } from "node:util";
import type { Conclude } from "../conversations/conclude.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import {
  hasFaults,
  type Inbound,
  type InboundHeader,
  inboundInState,
  loadInbound,
  loadThread,
  priorityOf,
  reasonOf,
} from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import type { TurnInput } from "../core/ports/turn.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import type { Preflight } from "./preflight.ts";
import { inputFor } from "./prompt.ts";

/** An attempt that is under way, as far as people can change its course. */
export interface Steerable {
  inbound: Inbound;
  agent: Agent;
  told: Row<"messages">[];
  /** Whether Claude only waits for subagents, and so is free to answer the person meanwhile. */
  isFree(): boolean;
  add(message: Inbound, input: TurnInput): void;
  withdraw(messageId: string): void;
  interrupt(): void;
}

interface SteeringDeps {
  messages: MessageStore;
  conclude: Conclude;
  preflight: Preflight;
}

export type Steering = ReturnType<typeof createSteering>;

/** Applies to a running attempt the stops, cancellations and further messages that have been stored for its thread. */
export function createSteering({ messages, conclude, preflight }: SteeringDeps) {
  async function add(tx: Tx, attempt: Steerable, message: Inbound): Promise<void> {
    const start = { resumed: true, moved: false, told: attempt.told };
    const { input, told } = await inputFor(tx, message, await loadThread(tx, message.thread_id), attempt.agent, start);
    await messages.changeState(tx, message, "start");
    tx.afterCommit(() => {
      attempt.told.push(...told);
      attempt.add(message, input);
    });
  }

  /** Only a person's words in the same chat may join, and only while the agent is still what the process was started as. */
  async function mayJoin(tx: Tx, { inbound, agent }: Steerable, next: Inbound): Promise<boolean> {
    const isChat = ({ author, task, answer_channel, callback_json }: Inbound) =>
      author === "person" &&
      ["answer", "steer"].includes(task) &&
      answer_channel === inbound.answer_channel &&
      !callback_json;
    if (!isChat(inbound) || !isChat(next) || hasFaults(next) || next.person !== inbound.person) return false;
    const verdict = await preflight(tx, next);
    return "agent" in verdict && isDeepStrictEqual(verdict.agent, agent);
  }

  return async function steer(tx: Tx, attempt: Steerable): Promise<void> {
    const { id, thread_id, task, person } = attempt.inbound;
    const running = await inboundInState(tx, thread_id, "running").execute();
    const takenBack = running.filter((one) => one.task === "steer" && one.id !== id && one.stop === "cancelled");
    const wanted = running.filter((one) => !takenBack.includes(one));
    // None is left when the thread has been deleted.
    if (wanted.length === 0 || wanted.some(({ stop }) => stop !== null)) return attempt.interrupt();
    // The turn that a cancelled `/steer` had joined goes on.
    for (const one of takenBack) {
      await conclude(tx, one, { event: "stop", reason: { code: "cancelled" } });
      tx.afterCommit(() => attempt.withdraw(one.id));
    }
    if (task === "compact") return;

    // A crash can leave a stopped `/steer` queued, and it then ends at the front of the lane.
    const queued = await inboundInState(tx, thread_id, "queued").where("stop", "is", null).execute();
    // One that has already made a turn fail waits for a turn of its own.
    // So does another person's in a group, since a turn is paid for and approved by whoever began it.
    const steers = queued.filter(
      (one) => one.task === "steer" && !one.awaits_words && !hasFaults(one) && one.person === person,
    );
    for (const one of steers) await add(tx, attempt, await loadInbound(tx, one.id));
    const next = queued.find((one) => priorityOf(one) === 0);
    if (!attempt.isFree() || steers.length > 0 || !next || next.awaits_words) return;
    const message = await loadInbound(tx, next.id);
    if (await mayJoin(tx, attempt, message)) return add(tx, attempt, message);
    for (const one of queued.filter((one) => reasonOf(one)?.code !== "behind-subagents"))
      await messages.changeState(tx, one, "queue", { code: "behind-subagents" });
  };
}

/** Whether no stop, steer or rename has been stored since an attempt began. */
export async function isUndisturbed(db: Db, inbound: Inbound): Promise<boolean> {
  const open = await inboundInState(db, inbound.thread_id, "running", "queued")
    .where((row) => row.or({ state: "running", task: "steer" }))
    .execute();
  const isAsBegun = (one: InboundHeader) =>
    one.id === inbound.id && one.stop === null && one.answer_channel === inbound.answer_channel;
  return open.length === 1 && open.every(isAsBegun);
}
