import { randomUUID } from "node:crypto";
import { routeChannel } from "../agents/routing.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import type { FileContent } from "../core/message.ts";
import { causeOf, describeReason, type Reason, wordReason, wouldFailAgain } from "../core/reasons.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Chains } from "./chains.ts";
import type { Enqueuer } from "./enqueue.ts";
import type { MessageStore } from "./message-store.ts";
import type { Outbox } from "./outbox.ts";
import type { Replies } from "./replies.ts";
import { type Callback, callbackOf, findThread, type InboundHeader, loadThread, turnLane } from "./rows.ts";
import { markUnseen } from "./unseen.ts";

const CALLBACK_LENGTH = 100_000;
/** How an inbound message ends: with a reply to send, with one that has been `posted` already, or with a reason. */
export type Ending =
  | { event: "answer"; reply: string; sender: string; files?: FileContent[]; reason?: never }
  | { event: "answer"; posted?: Reply; reason?: Reason }
  | { event: "stop" | "fail"; reason: Reason };

type Reply = { id?: string; text: string };

interface ConcludeDeps {
  lanes: Lanes;
  messages: MessageStore;
  outbox: Outbox;
  replies: Replies;
  enqueuer: Enqueuer;
  chains: Chains;
  /** `withdraw` takes back the approvals and questions that a message has left open. */
  approvals: { withdraw(tx: Tx, messageId: string): Promise<void> };
  /** Told how a message from a schedule has ended. */
  onJobResult(tx: Tx, messageId: string, status: string): Promise<void>;
}

export type Conclude = ReturnType<typeof createConclude>;

/** The one way for a message to end, so that it always leaves its lane, and whoever waits on it always hears. */
export function createConclude(deps: ConcludeDeps) {
  const { lanes, messages, outbox, replies, enqueuer, chains, approvals, onJobResult } = deps;

  /** Gives the reply, if there is one. */
  async function tellPerson(tx: Tx, inbound: InboundHeader, ending: Ending): Promise<Reply | undefined> {
    if ("reply" in ending) {
      const { reply: text, sender, files } = ending;
      const row = await outbox.post(tx, inbound, { key: `reply:${inbound.id}`, text, sender, files, isReply: true });
      return { id: row?.id, text };
    }
    if (ending.event === "answer") return ending.posted;
    if (inbound.said_json !== null) await replies.post(tx, inbound, [], "partial");
    if (ending.event === "fail") await tellFailure(tx, inbound, ending.reason);
    return undefined;
  }

  async function tellFailure(tx: Tx, inbound: InboundHeader, reason: Reason): Promise<void> {
    if (reason.code === "chain-cap") return chains.tell(tx, inbound, reason);
    const advice = wouldFailAgain(reason) ? "" : ` To try again: \`tandem retry ${inbound.id}\`.`;
    const words = inbound.person === FIRST_OWNER ? wordReason(reason) + advice : causeOf(reason);
    const notice = await outbox.notify(tx, inbound, `failure:${randomUUID()}`, `⚠️ ${words}`, true);
    if (notice?.channel === inbound.channel) await markUnseen(tx, notice.id, await loadThread(tx, inbound.thread_id));
  }

  /** Tells the agent that delegated a message how it ended. */
  async function callBack(tx: Tx, inbound: InboundHeader, callback: Callback, reply?: Reply): Promise<void> {
    if (!(await routeChannel(tx, callback.channel))) {
      const text = `The answer was to go on to ${callback.channel}, which does not exist.`;
      return messages.record(tx, inbound, { kind: "warning", text });
    }
    const step = await chains.extend(tx, inbound);
    if ("refused" in step) return;
    const agent = (await loadThread(tx, inbound.thread_id)).agent ?? inbound.channel;
    const outcome = reply
      ? `answered:\n\n${endOf(reply.text)}`
      : `gave no answer: ${describeReason(inbound.reason_json).reason}`;
    // The chat that asked may have been given to another person meanwhile.
    const { audience } = (await findThread(tx, callback.threadId ?? "")) ?? inbound;
    const sent = await enqueuer.enqueue(tx, {
      channel: callback.channel,
      audience,
      person: audience === inbound.audience ? inbound.person : audience,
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
        status: inbound.state === "answered" ? "ok" : "error",
        source_channel: inbound.channel,
        source_thread: inbound.thread_id,
        delegation_depth: String(step.cause.hops),
        ...(reply?.id && { source_message: reply.id }),
        ...(callback.correlationId && { correlation_id: callback.correlationId }),
      },
    });
    if (sent) await messages.record(tx, inbound, { kind: "handed_on", to: sent.channel, id: sent.id });
  }

  /** `keepsWork` is for the message that began an attempt. The attempt still needs its work, and finishes it itself. */
  return async function conclude(
    tx: Tx,
    inbound: InboundHeader,
    ending: Ending,
    { keepsWork = false } = {},
  ): Promise<void> {
    if (!keepsWork && inbound.task !== "none") await lanes.cancel(tx, turnLane(inbound.thread_id), inbound.id);
    const reply = await tellPerson(tx, inbound, ending);
    await approvals.withdraw(tx, inbound.id);
    const ended = await messages.changeState(tx, inbound, ending.event, ending.reason);
    const error = ending.event === "answer" ? undefined : wordReason(ending.reason);
    tx.afterCommit(() =>
      messages.announce(inbound, error ? { kind: "error", error } : { kind: "done", reply: reply?.text ?? "" }),
    );

    if (inbound.author === "schedule") await onJobResult(tx, inbound.id, error ? `error: ${error}` : "ok");
    const callback = callbackOf(inbound);
    if (callback) await callBack(tx, ended, callback, reply);
  };
}

/** An answer that is too long for a callback loses its start, since the conclusion comes last. */
function endOf(text: string): string {
  return text.length <= CALLBACK_LENGTH ? text : `…${text.slice(1 - CALLBACK_LENGTH).toWellFormed()}`;
}
