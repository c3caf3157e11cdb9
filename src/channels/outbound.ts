import { randomUUID } from "node:crypto";
import { pendingApprovals } from "../approvals/approvals.ts";
import { optionsOf } from "../approvals/questions.ts";
import { CHAT, channelOfLane, dispatch, type Sending } from "../conversations/chats.ts";
import { addEvent } from "../conversations/message-store.ts";
import { noticeOf } from "../conversations/notices.ts";
import { findMessage, loadFiles, loadInbound, partsOf, textOf } from "../conversations/rows.ts";
import { markUnread } from "../conversations/unread.ts";
import { markPosted } from "../conversations/unseen.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { isRefusal, RetryLater } from "../core/errors.ts";
import { AGENT, TANDEM, textsIn } from "../core/message.ts";
import { CallFailed, isRefusedCall, type Outgoing } from "../core/ports/channel.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import { type Db, type Row, type Tx, transact } from "../db/database.ts";
import type { Scope } from "../db/scope.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { WORK_SCOPE, type Work, workerOf } from "../queue/lanes.ts";
import { removeButtons } from "./buttons.ts";
import { GAVE_UP, gaveUp } from "./faults.ts";
import type { HostDeps } from "./host.ts";
import type { Opener } from "./opening.ts";
import { saveChannelState } from "./state.ts";

const UNSENT = "Tandem failed to send a reply here. Its owner can read it in the web chat.";

const PASSED_ON = "\n\n(This is from the web chat. Your own words count as an answer only in a reply to this message.)";

/** Of a message, it writes only the receipt. */
const SENT: Scope = { tables: ["work", "events", "unseen", "messages"] };

type Addressed = Outgoing & { audience?: string };

export interface OutboundDeps extends HostDeps {
  /** Told that something about this inbound message will never be sent. */
  onUndelivered(tx: Tx, inboundId: string, channel: string, why: string): Promise<void>;
}

/** The way out: the worker that sends what waits in a chat's lane, in order, and at least once. */
export function createOutbound({ db, lanes, bus, onUndelivered }: OutboundDeps, { open }: Opener) {
  /** Sends a message part by part. After any interruption it goes on with the part that it was at. */
  async function sendParts(work: Work<Sending>, { audience, ...message }: Addressed) {
    const { payload } = work;
    const { channel, admission, calls } = await open(channelOfLane(work.lane));
    const { send } = channel;
    if (!send) return { ids: [] };
    const isOptional = "text" in payload;
    const chat =
      (isOptional && !payload.isForAdmitted && payload.chat) || (await admission.chatFor(payload.chat, audience));
    let plan = payload.progress ?? {
      steps: channel.split?.(message) ?? [asText(message)],
      sent: [],
      isUncertain: false,
    };

    async function save(progress: Sending["progress"]): Promise<void> {
      payload.progress = progress;
      await transactIn(db, WORK_SCOPE, (tx) => lanes.revise(tx, work, payload));
    }

    const sendNext = async (to: string): Promise<void> => {
      const [part, ...rest] = plan.steps;
      const context = {
        message,
        isFirst: plan.sent.length === 0,
        isLast: rest.length === 0,
        isRepeat: plan.isUncertain,
      };
      // A service may be unable to tell a repeat from a new message, so the doubt is stored before the call.
      await save({ ...plan, isUncertain: true });
      try {
        plan = { steps: rest, sent: [...plan.sent, await send(to, part, context)], isUncertain: false };
      } catch (error) {
        if (error instanceof CallFailed && !error.isUncertain) await save(plan);
        const simpler = isRefusedCall(error) && !error.movedTo && channel.simplify?.(part, message, error);
        if (!simpler) throw error;
        plan = { ...plan, steps: [...simpler, ...rest] };
      }
      if (plan.steps.length > 0) await save(plan);
    };

    while (plan.steps.length > 0) await calls.call(chat, sendNext, { isOptional });
    return { ids: plan.sent, chat: chat || undefined };
  }

  /** Puts what became of a stored message into the timeline that it belongs to. */
  async function report(tx: Tx, { lane, payload }: Work<Sending>, error?: string): Promise<void> {
    if ("text" in payload) return;
    await addEvent(tx, payload.about, { kind: "delivery", target: channelOfLane(lane), of: payload.messageId, error });
  }

  async function finish(tx: Tx, work: Work<Sending>, ids: string[], error?: string): Promise<void> {
    const { payload } = work;
    await lanes.finish(tx, work);
    if (error || ids.length > 0) await report(tx, work, error);
    if ("text" in payload) return;
    tx.afterCommit(() => bus.publish("sent", payload.messageId, { ids, error }));
    if (!error) return;
    const channel = channelOfLane(work.lane);
    await onUndelivered(tx, payload.about, channel, error);
    // The web app is now the only place where it can be read.
    const row = await findMessage(tx, payload.messageId);
    if (row?.channel === channel && row.in_reply_to)
      await markUnread(tx, lanes, row, await loadInbound(tx, row.in_reply_to));
  }

  return workerOf(CHAT, {
    maxAttempts: 5,

    async run(taken) {
      const { payload } = taken;
      if ("buttonsOf" in payload) {
        const { channel, calls } = await open(channelOfLane(taken.lane));
        // A button that stays only says that its request no longer waits, so no reply is held up for a second try.
        await calls.attempt(payload.chat, async (chat) => channel.removeButtons?.(chat, payload.buttonsOf));
        return transact(db, (tx) => lanes.finish(tx, taken));
      }
      const work = { ...taken, payload };
      const message = await outgoingOf(db, channelOfLane(work.lane), work.payload);
      if (!message) return transact(db, (tx) => lanes.finish(tx, work));
      const outcome = await sendParts(work, message).catch((error) => {
        if (error instanceof RetryLater || isRefusal(error)) return error;
        throw error;
      });
      await transactIn(db, SENT, async (tx) => {
        if (outcome instanceof RetryLater) {
          await lanes.revise(tx, work, { ...work.payload, waitsFor: outcome.message });
          await lanes.defer(tx, work, outcome.until);
          if (work.payload.waitsFor !== outcome.message) await report(tx, work, outcome.message);
        } else if (outcome instanceof Error) {
          await finish(tx, work, [], outcome.message);
        } else {
          await finish(tx, work, outcome.ids);
          await keepReceipt(tx, channelOfLane(work.lane), message, outcome);
          const id = message.request?.id;
          // It may have been decided while it was on its way.
          if (id && !(await pendingApprovals(tx).where("id", "=", id).executeTakeFirst()))
            await removeButtons(tx, lanes, id);
        }
      });
    },

    /** The chat goes on, and both it and the owner hear of the gap. */
    async giveUp(tx, work, cause) {
      const [{ payload }, name] = [work, channelOfLane(work.lane)];
      if ("buttonsOf" in payload) return lanes.finish(tx, work);
      await finish(tx, { ...work, payload }, [], cause);
      if ("text" in payload) return;
      const isOwners = (await findMessage(tx, payload.messageId))?.audience === FIRST_OWNER;
      if (payload.chat || isOwners)
        await dispatch(tx, lanes, name, { chat: payload.chat, text: UNSENT, isForAdmitted: true });
      const fix = `It is in the web chat: see \`tandem where ${payload.about}\`. Saving the channel clears this.`;
      await saveChannelState(tx, name, { [GAVE_UP.out]: gaveUp(`A reply could not be sent. ${cause}`, fix) });
    },
  });
}

/** For a transport that sends text alone. A file must not go missing without a word. */
function asText({ text, files }: Outgoing): string {
  return [text, ...files.map(({ name }) => `[The file ${name} is in the web chat.]`)].filter(Boolean).join("\n");
}

/** Notes where a message has appeared. */
async function keepReceipt(
  db: Db,
  channel: string,
  { id, request }: Outgoing,
  { ids, chat }: { ids: string[]; chat?: string },
): Promise<void> {
  const row = await findMessage(db, id);
  if (!row) return;
  // A request from the web chat is only passed on here, and is none of the business of this chat's agent.
  if (row.channel === channel) await markPosted(db, row, chat);
  // The service's id is kept for a request, to tell which messages were written after it, and for an agent's message
  // that went out in one part, so that a client can edit it.
  if (chat === undefined || !(request || (row.sender === AGENT && ids.length === 1))) return;
  const extra_json = JSON.stringify({ chat_id: chat, message_id: ids.at(-1) });
  await db.updateTable("messages").set({ extra_json }).where("id", "=", id).execute();
}

/** Undefined if the message has been deleted meanwhile. */
async function outgoingOf(db: Db, channel: string, sending: Sending): Promise<Addressed | undefined> {
  if ("text" in sending) return { id: randomUUID(), text: sending.text, files: [], isNotice: true };
  const row = await findMessage(db, sending.messageId);
  if (!row) return undefined;
  const asked = row.in_reply_to === null ? undefined : await findMessage(db, row.in_reply_to);
  const request = await requestOf(db, row);
  const hint = request?.kind === "question" && row.channel !== channel ? PASSED_ON : "";
  return {
    id: row.id,
    audience: row.audience,
    text: textOf(row) + hint,
    texts: hint ? undefined : textsIn(partsOf(row)),
    isPartial: row.partial ? true : undefined,
    isNotice: row.sender === TANDEM,
    files: await loadFiles(db, row.id),
    replyTo: sending.replyTo,
    answers: asked?.channel === row.channel ? JSON.parse(asked.extra_json) : undefined,
    request,
  };
}

/** The request that a notice asks about, while it still waits. */
async function requestOf(db: Db, notice: Row<"messages">): Promise<Outgoing["request"]> {
  const { kind, id = "" } = noticeOf(notice) ?? {};
  if (kind !== "approval") return undefined;
  const approval = await db
    .selectFrom("approvals")
    .leftJoin("relays", "relays.approval_id", "approvals.id")
    .select(["tool", "input_json", "request_id", "always_json", "expires_at"])
    .where((row) => row.and({ id, state: "pending" }))
    .executeTakeFirst();
  if (!approval) return undefined;
  const { tool, request_id, expires_at: expiresAt } = approval;
  const input = JSON.parse(approval.input_json);
  if (request_id !== null)
    return { id, expiresAt, kind: "relay", options: [], relayed: { ...input, request_id, tool_name: tool } };
  return tool === QUESTION_TOOL
    ? { id, expiresAt, kind: "question", options: optionsOf(input) }
    : { id, expiresAt, kind: "tool", options: [], onlyOnce: approval.always_json === null };
}
