import { randomUUID } from "node:crypto";
import { type Routing, requireChannel } from "../agents/routing.ts";
import { chatIn, chatOfThread } from "../conversations/chats.ts";
import type { Conclude } from "../conversations/conclude.ts";
import type { Guard } from "../conversations/control.ts";
import { type Enqueuer, hasVoiceNote, type Incoming, writtenBy } from "../conversations/enqueue.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { findInbound, type Inbound, loadInbound, MAIN_KEYS } from "../conversations/rows.ts";
import { namedThread, type Place } from "../conversations/threads.ts";
import { only } from "../core/audience.ts";
import { parseCommand } from "../core/commands.ts";
import { TandemError } from "../core/errors.ts";
import { OPEN_STATES, TANDEM } from "../core/message.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import { within } from "../db/audience.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import {
  type Approval,
  type Approvals,
  alwaysRules,
  type Decision,
  fits,
  isNonePending,
  isRelayed,
  mayDecide,
  NOT_LISTED,
  NOT_THE_APPROVER,
  pendingApprovals,
  refusalOfAlways,
} from "./approvals.ts";
import { optionsOf, wordRules } from "./questions.ts";

const NOT_WAITING = "No such request is waiting here.";
const WITH_THE_OWNER = "That request has gone to the owner, who answers it on Home or in their own chat.";
const WORDS_NOT_RELAYED = "Denied. An attached session gets only the no, so send your words as a message.";

export const noSuchRequest = (id: string) =>
  new TandemError("not_found", `No request "${id}" is waiting. It may have been answered, or run out.`);

interface AnsweringDeps {
  db: Db;
  outbox: Outbox;
  enqueuer: Enqueuer;
  approvals: Approvals;
  conclude: Conclude;
}

/** The thread that a message is written in, unless that is a new one, and whether it is its channel's main one. */
type WrittenIn = { threadId?: string; isMain: boolean };

/** Where and when a message was written. */
type Written = Place & Pick<Incoming, "extra">;

export type Answering = ReturnType<typeof createAnswering>;

/** Gives a person's verdict or answer to the request that they saw, and keeps an answer in the transcript. */
export function createAnswering({ db, outbox, enqueuer, approvals, conclude }: AnsweringDeps) {
  async function keep(tx: Tx, question: Approval, incoming: Incoming): Promise<void> {
    // A bot that has only passed the question on may have another agent, which is not to get the answer.
    const isPassedOn = incoming.channel === question.also_in;
    const asked = isPassedOn && { ...(await placeToAnswer(tx, question)), chat: undefined, subject: undefined };
    const inbound = await enqueuer.store(tx, { ...incoming, ...asked });
    if (inbound)
      await conclude(tx, inbound, { event: "answer", reason: { code: "answered-question", agent: question.agent } });
  }

  async function answerWith(tx: Tx, question: Approval, decision: Decision, incoming: Incoming): Promise<void> {
    await approvals.answer(tx, question, decision, incoming.person);
    await keep(tx, question, incoming);
  }

  async function takePress(tx: Tx, incoming: Incoming, questions: Approval[]): Promise<void> {
    const question = questions.find(({ id }) => id === incoming.answers);
    const text = question && optionsOf(JSON.parse(question.input_json))[Number(incoming.text) - 1];
    if (question && text)
      return answerWith(tx, question, { decision: "answer", answers: [text] }, { ...incoming, text });
    const late = await enqueuer.store(tx, incoming);
    if (late) await conclude(tx, late, { event: "answer", reply: NOT_WAITING, sender: TANDEM });
  }

  /** Of several questions, a message answers the one that it quotes, or else the latest. */
  async function questionAnswered(tx: Tx, incoming: Written, routing: Routing, questions: Approval[]) {
    const thread = await namedThread(tx, incoming, routing);
    const isAside = incoming.newThread || (thread && !MAIN_KEYS.includes(thread.key));
    const place = { threadId: thread?.id, isMain: routing.agent?.mode !== "multi-threaded" && !isAside };
    const seen = await Array.fromAsync(questions, (question) => asSeen(tx, question, incoming, place));
    const shown = seen.filter((one) => one !== undefined);
    return (shown.find(({ isQuoted }) => isQuoted) ?? shown.at(-1))?.question;
  }

  /** Tells a person whose message was no answer that it has to wait for one. */
  async function explainWait(tx: Tx, queued: Inbound): Promise<void> {
    const inThread = tx
      .selectFrom("messages")
      .select("id")
      .where("thread_id", "=", queued.thread_id)
      .where("state", "in", OPEN_STATES);
    const request = await pendingApprovals(tx).where("message_id", "in", inThread).executeTakeFirst();
    if (!request) return;
    const { id, agent, tool } = request;
    const text =
      tool === QUESTION_TOOL
        ? `That message waits, because ${agent} has a question open. Answer it in a message of plain text, or send \`/deny\`.`
        : `That message waits, because ${agent} has asked to use ${tool}. Send \`/allow ${id}\` or \`/deny ${id}\`.`;
    await outbox.notify(tx, queued, `behind:${id}`, text);
  }

  return {
    async takeMessage(tx: Tx, incoming: Incoming, routing: Routing): Promise<boolean> {
      // It is looked at once it has its words.
      if (hasVoiceNote(incoming)) return false;
      const asked = await askedOf(tx, incoming);
      const questions = asked.filter(({ tool }) => tool === QUESTION_TOOL);
      const hasFiles = Boolean(incoming.files?.length);
      if (incoming.answers !== undefined && !hasFiles) return takePress(tx, incoming, questions).then(() => true);
      // The web chat shows why a message waits. A transport's chat has to be told.
      if ((incoming.chat ? asked : questions).length === 0) return false;
      const question = hasFiles ? undefined : await questionAnswered(tx, incoming, routing, questions);
      if (question) {
        await answerWith(tx, question, { decision: "answer", text: incoming.text }, incoming);
      } else {
        const queued = await enqueuer.enqueue(tx, incoming);
        if (queued) await explainWait(tx, queued);
      }
      return true;
    },

    /** As `takeMessage`, for a stored message whose voice note has just been transcribed. Says whether it was an answer. */
    async takeSpoken(tx: Tx, inbound: Inbound, words?: string): Promise<boolean> {
      const { channel, audience, thread_id: threadId } = inbound;
      const id = await chatOfThread(tx, channel, threadId);
      const chat = id === undefined ? undefined : { id, title: "" };
      const written = {
        channel,
        audience,
        threadId,
        chat,
        text: words ?? "",
        extra: { ts: inbound.created_at, ...JSON.parse(inbound.extra_json) },
      };
      const asked = await askedOf(tx, written);
      const questions = asked.filter(({ tool }) => tool === QUESTION_TOOL);
      const question = words && (await questionAnswered(tx, written, await requireChannel(tx, channel), questions));
      if (!question) {
        if ((chat ? asked : questions).length > 0) await explainWait(tx, inbound);
        return false;
      }
      await approvals.answer(tx, question, { decision: "answer", text: words }, inbound.person);
      await conclude(tx, inbound, { event: "answer", reason: { code: "answered-question", agent: question.agent } });
      return true;
    },

    async takeVerdict(
      tx: Tx,
      decision: "allow" | "always" | "deny",
      argument: string,
      from: Incoming,
    ): Promise<string> {
      if (from.mayApprove === false) return NOT_LISTED;
      const { id, reason } = decision === "deny" ? await readDenial(tx, argument) : { id: argument, reason: "" };
      // The web app may have kept a message while it was offline. A chat app's times are too coarse to go by.
      const isMeant = (one: Approval) =>
        !(from.fromApp && isEarlier(from, one)) && fits(one, { decision }) && ["", one.id].includes(id.toLowerCase());
      const candidates = (await askedOf(tx, from)).filter(isMeant);
      const [approval] = candidates;
      if (!approval) return (await sentToOwner(tx, from)).some(isMeant) ? WITH_THE_OWNER : NOT_WAITING;
      if (candidates.length > 1)
        return `Several requests are waiting. Name one: ${candidates.map((one) => one.id).join(", ")}.`;
      if (!mayDecide(approval, from)) return NOT_THE_APPROVER;
      const refusal = decision === "always" && refusalOfAlways(approval, from);
      if (refusal) return refusal.message;
      await approvals.answer(tx, approval, { decision, reason, byOwner: from.byOwner }, from.person);
      if (decision === "always")
        return `Allowed. ${approval.agent} may use ${wordRules(alwaysRules(approval) ?? [])} from now on.`;
      if (decision === "allow") return "Allowed.";
      return reason && isRelayed(approval) ? WORDS_NOT_RELAYED : "Denied.";
    },

    /** Takes a verdict or an answer that came by no chat: from a card, a command or the API. */
    decide: (id: string, decision: Decision, person: string, guard: Guard): Promise<void> =>
      transact(db, async (tx) => {
        const request = await pendingApprovals(tx).where("id", "=", id).executeTakeFirst();
        if (!request) throw noSuchRequest(id);
        guard(request);
        await approvals.answer(tx, request, decision, person);
        if (decision.decision !== "answer") return;
        const { channel, threadId } = await placeToAnswer(tx, request);
        const text = "text" in decision ? decision.text : decision.answers.join("\n");
        const from = { source: "answer", sourceId: randomUUID(), ...(await writtenBy(tx, person)) };
        await keep(tx, request, { ...from, channel, audience: request.audience, threadId, text });
      }),
  };
}

/** Tells a request's id, also of one that no longer waits, from the first word of a reason. */
async function readDenial(tx: Tx, argument: string): Promise<{ id: string; reason: string }> {
  const [start = "", word = ""] = /^([a-z]+)(?:[\s:,]+|$)/i.exec(argument) ?? [];
  const named = await tx.selectFrom("approvals").select("id").where("id", "=", word.toLowerCase()).executeTakeFirst();
  return named ? { id: named.id, reason: argument.slice(start.length) } : { id: "", reason: argument };
}

/** Why someone cannot give the verdict that a button stands for, if it is one and they cannot. */
export async function refusalOfVerdict(
  db: Db,
  text: string,
  from: Pick<Incoming, "person" | "byOwner" | "mayApprove">,
) {
  const { name = "", argument = "" } = parseCommand(text) ?? {};
  if (!["allow", "always", "deny"].includes(name)) return undefined;
  if (from.mayApprove === false) return NOT_LISTED;
  if (name === "always" && !from.byOwner) return "Only the owner can allow a call for good. You can allow it once.";
  const request = await pendingApprovals(db).where("id", "=", argument).executeTakeFirst();
  return request && !mayDecide(request, from) ? NOT_THE_APPROVER : undefined;
}

/** The requests that wait where a message was written, the oldest first. A transport's chat sees only its own. */
async function askedOf(tx: Tx, { channel, audience, chat }: Written): Promise<Approval[]> {
  if (await isNonePending(tx)) return [];
  const pending = await pendingApprovals(tx)
    .where((row) => row.or({ channel, also_in: channel }))
    .where(within(only(audience)))
    .execute();
  if (!chat) return pending;
  const askedIn = await Array.fromAsync(pending, async (one) => {
    const inbound = await findInbound(tx, one.message_id);
    return inbound?.audience === audience ? chatIn(tx, channel, inbound) : undefined;
  });
  return pending.filter((_, at) => (askedIn[at] ?? chat.id) === chat.id);
}

/** The requests that this audience has caused in this channel, and that the owner decides. */
function sentToOwner(tx: Tx, { channel, audience }: Incoming): Promise<Approval[]> {
  const theirs = tx
    .selectFrom("messages")
    .select("id")
    .where((row) => row.and({ channel, audience }));
  return pendingApprovals(tx).where("audience", "!=", audience).where("message_id", "in", theirs).execute();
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

async function placeToAnswer(tx: Tx, question: Approval) {
  const { channel, thread_id } =
    (await placesOf(tx, question)).find(isIn(question)) ?? (await loadInbound(tx, question.message_id));
  return { channel, threadId: thread_id };
}

/** Whether a message had been written before a request was made, and so cannot be about it. */
const isEarlier = ({ extra }: Written, request: Approval) =>
  extra?.ts !== undefined && Date.parse(extra.ts) < Date.parse(request.created_at);

/** Undefined unless the question was before the person's eyes when they wrote. */
async function asSeen(tx: Tx, question: Approval, incoming: Written, place: WrittenIn) {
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
    const isQuoted = shownAs !== undefined && extra.quote_id === shownAs;
    // Other words in a chat to which it was only passed on are for that chat's own agent.
    const mayAnswer = question.also_in !== incoming.channel || /^\s*(\d+|[a-z])\s*$/i.test(incoming.text);
    return isQuoted || (isLater && mayAnswer && extra.quote_id === undefined) ? { question, isQuoted } : undefined;
  }
  if (isEarlier(incoming, question)) return undefined;
  const isQuoted = inReplyTo !== undefined && inReplyTo === notice?.id;
  const asking = (await placesOf(tx, question)).filter(isIn(question));
  // A question from another channel's job belongs to no thread here, and shows in the channel's main one.
  const isHere = asking.length > 0 ? asking.some(({ thread_id }) => thread_id === place.threadId) : place.isMain;
  return isHere || isQuoted ? { question, isQuoted } : undefined;
}
