import { randomUUID } from "node:crypto";
import { routeChannel } from "../agents/channels.ts";
import type { Tx } from "../db/database.ts";
import type { FileContent } from "../model/message.ts";
import { clip } from "../model/text.ts";
import type { Approvals } from "./approvals.ts";
import type { Chains } from "./chain.ts";
import type { Enqueuer } from "./enqueue.ts";
import type { Journal } from "./journal.ts";
import { type Callback, callbackOf, type Inbound, loadThread } from "./rows.ts";

const CALLBACK_LENGTH = 100_000;

/** How an inbound message ends. */
export type Ending =
  | { state: "answered"; reply: string; sender: string; files?: FileContent[] }
  | { state: "answered" | "stopped"; reason: string }
  | { state: "failed"; reason: string; alreadyTold?: boolean };

export interface ConcludeDeps {
  journal: Journal;
  enqueuer: Enqueuer;
  chains: Chains;
  approvals: Approvals;
  /** Told how a message from a schedule has ended. */
  onJobResult(tx: Tx, messageId: string, status: string): Promise<void>;
}

export type Conclude = ReturnType<typeof createConclude>;

/** The one way for a message to end, so that whoever waits on it always hears. */
export function createConclude({ journal, enqueuer, chains, approvals, onJobResult }: ConcludeDeps) {
  async function callBack(
    tx: Tx,
    inbound: Inbound,
    callback: Callback,
    ending: Ending,
    replyId?: string,
  ): Promise<void> {
    if (!(await routeChannel(tx, callback.channel))) {
      const text = `The answer was to go on to ${callback.channel}, which does not exist.`;
      return journal.record(tx, inbound, { kind: "warning", text });
    }
    const step = await chains.extend(tx, inbound);
    if ("refused" in step) return;
    const agent = (await loadThread(tx, inbound.thread_id)).agent ?? inbound.channel;
    const outcome =
      "reply" in ending ? `answered:\n\n${clip(ending.reply, CALLBACK_LENGTH)}` : `gave no answer: ${ending.reason}`;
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
        status: ending.state === "answered" ? "ok" : "error",
        source_channel: inbound.channel,
        source_thread: inbound.thread_id,
        delegation_depth: String(step.cause.hops),
        ...(replyId && { source_message: replyId }),
        ...(callback.correlationId && { correlation_id: callback.correlationId }),
      },
    });
    if (sent) await journal.record(tx, inbound, { kind: "handed_on", to: sent.channel, id: sent.id });
  }

  return async function conclude(tx: Tx, inbound: Inbound, ending: Ending): Promise<void> {
    let replyId: string | undefined;
    if ("reply" in ending) {
      const reply = {
        key: `reply:${inbound.id}`,
        text: ending.reply,
        sender: ending.sender,
        files: ending.files,
        isReply: true,
      };
      replyId = (await journal.post(tx, inbound, reply))?.id;
    } else if (ending.state === "failed" && !ending.alreadyTold) {
      const notice = `⚠️ ${ending.reason} To try again: \`tandem retry ${inbound.id}\`.`;
      await journal.notify(tx, inbound, randomUUID(), notice, true);
    }
    await approvals.withdraw(tx, inbound.id);

    const [reply, reason] = "reply" in ending ? [ending.reply, undefined] : ["", ending.reason];
    await journal.setState(tx, inbound, ending.state, reason);
    const isAnswered = ending.state === "answered";
    tx.afterCommit(() =>
      journal.announce(inbound, isAnswered ? { kind: "done", reply } : { kind: "error", error: reason ?? "" }),
    );

    if (inbound.author === "schedule") await onJobResult(tx, inbound.id, isAnswered ? "ok" : `error: ${reason}`);
    const callback = callbackOf(inbound);
    if (callback) await callBack(tx, inbound, callback, ending, replyId);
  };
}
