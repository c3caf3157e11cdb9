import { randomUUID } from "node:crypto";
import { routeChannel } from "../agents/routing.ts";
import type { Approvals } from "../approvals/approvals.ts";
import type { FileContent } from "../core/message.ts";
import type { Tx } from "../db/database.ts";
import type { Chains } from "./chains.ts";
import type { Enqueuer } from "./enqueue.ts";
import type { Outbox } from "./outbox.ts";
import type { Replies } from "./replies.ts";
import { type Callback, callbackOf, type Inbound, loadThread } from "./rows.ts";
import { markUnseen } from "./unseen.ts";

const CALLBACK_LENGTH = 100_000;

/** How an inbound message ends. */
export type Ending =
  | { state: "answered"; reply: string; sender: string; files?: FileContent[] }
  | { state: "answered"; posted: { id: string; text: string }; reason?: string }
  | { state: "answered" | "stopped"; reason: string }
  | { state: "failed"; reason: string; alreadyTold?: boolean; wouldFailAgain?: boolean };

type Outcome = { state: Ending["state"]; reply?: { id?: string; text: string }; reason?: string };

export interface ConcludeDeps {
  outbox: Outbox;
  replies: Replies;
  enqueuer: Enqueuer;
  chains: Chains;
  approvals: Approvals;
  /** Told how a message from a schedule has ended. */
  onJobResult(tx: Tx, messageId: string, status: string): Promise<void>;
}

export type Conclude = ReturnType<typeof createConclude>;

/** The one way for a message to end, so that whoever waits on it always hears. */
export function createConclude({ outbox, replies, enqueuer, chains, approvals, onJobResult }: ConcludeDeps) {
  async function callBack(
    tx: Tx,
    inbound: Inbound,
    callback: Callback,
    { state, reply, reason }: Outcome,
  ): Promise<void> {
    if (!(await routeChannel(tx, callback.channel))) {
      const text = `The answer was to go on to ${callback.channel}, which does not exist.`;
      return outbox.record(tx, inbound, { kind: "warning", text });
    }
    const step = await chains.extend(tx, inbound);
    if ("refused" in step) return;
    const agent = (await loadThread(tx, inbound.thread_id)).agent ?? inbound.channel;
    const outcome = reply ? `answered:\n\n${endOf(reply.text)}` : `gave no answer: ${reason}`;
    const sent = await enqueuer.enqueue(tx, {
      channel: callback.channel,
      threadId: callback.threadId,
      answerChannel: callback.answerChannel,
      source: "callback",
      sourceId: randomUUID(),
      author: "agent",
      sender: `callback:${agent}`,
      text: `[callback] ${agent} ${outcome}`,
      cause: step.cause,
      callback: callback.next,
      extra: {
        callback: "true",
        status: state === "answered" ? "ok" : "error",
        source_channel: inbound.channel,
        source_thread: inbound.thread_id,
        delegation_depth: String(step.cause.hops),
        ...(reply?.id && { source_message: reply.id }),
        ...(callback.correlationId && { correlation_id: callback.correlationId }),
      },
    });
    if (sent) await outbox.record(tx, inbound, { kind: "handed_on", to: sent.channel, id: sent.id });
  }

  async function tellPerson(tx: Tx, inbound: Inbound, ending: Ending): Promise<Outcome> {
    const { state } = ending;
    if ("posted" in ending) return { state, reply: ending.posted, reason: ending.reason };
    if ("reply" in ending) {
      const { reply: text, sender, files } = ending;
      const row = await outbox.post(tx, inbound, { key: `reply:${inbound.id}`, text, sender, files, isReply: true });
      return { state, reply: { id: row?.id, text } };
    }
    if (state !== "answered" && inbound.said_json !== null) await replies.post(tx, inbound, [], "partial");
    if (ending.state === "failed" && !ending.alreadyTold) {
      const text = `⚠️ ${ending.reason}${ending.wouldFailAgain ? "" : ` To try again: \`tandem retry ${inbound.id}\`.`}`;
      const notice = await outbox.notify(tx, inbound, randomUUID(), text, true);
      if (notice?.channel === inbound.channel) await markUnseen(tx, notice.id, await loadThread(tx, inbound.thread_id));
    }
    return { state, reason: ending.reason };
  }

  return async function conclude(tx: Tx, inbound: Inbound, ending: Ending): Promise<void> {
    const outcome = await tellPerson(tx, inbound, ending);
    const { state, reply, reason } = outcome;
    await approvals.withdraw(tx, inbound.id);
    await outbox.setState(tx, inbound, state, reason);
    const isAnswered = state === "answered";
    tx.afterCommit(() =>
      outbox.announce(
        inbound,
        isAnswered ? { kind: "done", reply: reply?.text ?? "" } : { kind: "error", error: reason ?? "" },
      ),
    );

    if (inbound.author === "schedule") await onJobResult(tx, inbound.id, isAnswered ? "ok" : `error: ${reason}`);
    const callback = callbackOf(inbound);
    if (callback) await callBack(tx, inbound, callback, outcome);
  };
}

/** An answer that is too long for a callback loses its start, since the conclusion comes last. */
function endOf(text: string): string {
  return text.length <= CALLBACK_LENGTH ? text : `…${text.slice(1 - CALLBACK_LENGTH).toWellFormed()}`;
}
