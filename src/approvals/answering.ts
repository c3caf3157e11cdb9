import { randomUUID } from "node:crypto";
import { chatIn } from "../conversations/chats.ts";
import type { Conclude } from "../conversations/conclude.ts";
import type { Enqueuer, Incoming } from "../conversations/enqueue.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { type Inbound, loadInbound } from "../conversations/rows.ts";
import { TANDEM } from "../core/message.ts";
import { QUESTION_TOOL } from "../core/tool-names.ts";
import type { Tx } from "../db/database.ts";
import { type Approval, type Approvals, askedFor, type Decision, pendingApprovals } from "./approvals.ts";
import { optionsOf } from "./questions.ts";

export const NOT_WAITING = "No such request is waiting here.";

export interface AnsweringDeps {
  outbox: Outbox;
  enqueuer: Enqueuer;
  approvals: Approvals;
  conclude: Conclude;
}

/** The thread that a message is written in, unless that is a new one, and whether its channel has no other. */
type Place = { threadId?: string; isOnlyThread: boolean };

export type Answering = ReturnType<typeof createAnswering>;

/** Gives a person's answer to the question that they saw, and keeps it in the transcript. */
export function createAnswering({ outbox, enqueuer, approvals, conclude }: AnsweringDeps) {
  async function keep(tx: Tx, question: Approval, incoming: Incoming): Promise<void> {
    const inbound = await enqueuer.store(tx, incoming);
    if (inbound)
      await conclude(tx, inbound, { state: "answered", reason: `It answered a question of ${question.agent}.` });
  }

  async function answerWith(tx: Tx, question: Approval, decision: Decision, incoming: Incoming): Promise<void> {
    await approvals.answer(tx, question, decision);
    await keep(tx, question, incoming);
  }

  async function takePress(tx: Tx, incoming: Incoming, questions: Approval[]): Promise<void> {
    const question = questions.find(({ id }) => id === incoming.answers);
    const text = question && optionsOf(JSON.parse(question.input_json))[Number(incoming.text) - 1];
    if (question && text)
      return answerWith(tx, question, { decision: "answer", answers: [text] }, { ...incoming, text });
    const late = await enqueuer.store(tx, incoming);
    if (late) await conclude(tx, late, { state: "answered", reply: NOT_WAITING, sender: TANDEM });
  }

  return {
    /** Takes a message as the answer to a question, if it is one. Of several, it answers the one it quotes, or the latest. */
    async takeMessage(tx: Tx, incoming: Incoming, place: Place): Promise<boolean> {
      const questions = (await askedOf(tx, incoming)).filter(({ tool }) => tool === QUESTION_TOOL);
      if (incoming.answers !== undefined) return takePress(tx, incoming, questions).then(() => true);
      const seen = await Array.fromAsync(questions, (question) => asSeen(tx, question, incoming, place));
      const shown = seen.filter((one) => one !== undefined);
      const { question } = shown.find(({ isQuoted }) => isQuoted) ?? shown.at(-1) ?? {};
      if (question) await answerWith(tx, question, { decision: "answer", text: incoming.text }, incoming);
      return question !== undefined;
    },

    /** Tells a person whose message was no answer that it has to wait for one. */
    async explainWait(tx: Tx, queued: Inbound): Promise<void> {
      const inThread = tx
        .selectFrom("messages")
        .select("id")
        .where((row) => row.and({ thread_id: queued.thread_id, state: "running" }));
      const question = await pendingApprovals(tx)
        .where("tool", "=", QUESTION_TOOL)
        .where("message_id", "in", inThread)
        .executeTakeFirst();
      if (!question) return;
      const text = `That message waits, because ${question.agent} has a question open. Answer it in a message of plain text, or send \`/deny\`.`;
      await outbox.notify(tx, queued, `behind:${question.id}`, text);
    },

    /** Takes a verdict or an answer that came by no chat: from a card, a command or the API. */
    async takeDecision(tx: Tx, request: Approval, decision: Decision): Promise<void> {
      await approvals.answer(tx, request, decision);
      if (decision.decision !== "answer") return;
      const asker = await loadInbound(tx, request.message_id);
      const { channel, thread_id: threadId } = (await placesOf(tx, request)).find(isIn(request)) ?? asker;
      const text = "text" in decision ? decision.text : decision.answers.join("\n");
      const from = { source: "answer", sourceId: randomUUID(), author: "person", sender: "operator" } as const;
      await keep(tx, request, { ...from, channel, threadId, text });
    },
  };
}

/** The requests that wait where a message was written, the oldest first. A transport's chat sees only its own. */
export async function askedOf(tx: Tx, { channel, chat }: Incoming): Promise<Approval[]> {
  const pending = await pendingApprovals(tx).where("channel", "=", channel).execute();
  if (!chat) return pending;
  const askedIn = await Array.fromAsync(pending, async (one) => {
    const inbound = await askedFor(tx, one);
    return inbound && chatIn(tx, channel, inbound);
  });
  return pending.filter((_, at) => (askedIn[at] === undefined ? chat.isOwners : askedIn[at] === chat.id));
}

const isIn = (question: Approval) => (place: { channel: string }) => place.channel === question.channel;

/** Where the message is that a question was asked for, and where the one is that began its chain. */
function placesOf(tx: Tx, { message_id }: Approval) {
  const origin = tx.selectFrom("turns").select("origin_id").where("message_id", "=", message_id);
  return tx
    .selectFrom("messages")
    .select(["channel", "thread_id"])
    .where((row) => row.or([row("id", "=", message_id), row("id", "in", origin)]))
    .orderBy("seq", "desc")
    .execute();
}

/** Undefined unless the question was before the person's eyes when they wrote. */
async function asSeen(tx: Tx, question: Approval, incoming: Incoming, place: Place) {
  const { chat, extra = {}, inReplyTo } = incoming;
  const notice = await tx
    .selectFrom("messages")
    .select(["id", "extra_json"])
    .where("thread_id", "in", tx.selectFrom("messages").select("thread_id").where("id", "=", question.message_id))
    .where("source_id", "like", `approval:${question.id}:%`)
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  if (chat) {
    // A message that was written earlier, and has only now come in, has a lower number than the question.
    const { message_id: shownAs }: { message_id?: string } = JSON.parse(notice?.extra_json ?? "{}");
    const isLater = Number(extra.message_id) > Number(shownAs);
    const isQuoted = extra.quote_id === shownAs;
    return isLater && (isQuoted || extra.quote_id === undefined) ? { question, isQuoted } : undefined;
  }
  if (extra.ts !== undefined && Date.parse(extra.ts) < Date.parse(question.created_at)) return undefined;
  const isQuoted = inReplyTo !== undefined && inReplyTo === notice?.id;
  const asking = (await placesOf(tx, question)).filter(isIn(question));
  // A question from another channel's job belongs to no thread here, and shows in the channel's one conversation.
  const isHere = asking.length > 0 ? asking.some(({ thread_id }) => thread_id === place.threadId) : place.isOnlyThread;
  return isHere || isQuoted ? { question, isQuoted } : undefined;
}
