import { randomUUID } from "node:crypto";
import { optionsOf } from "../approvals/questions.ts";
import type { Resumable, Sending } from "../conversations/chat-lanes.ts";
import { CHAT, channelOfLane, INBOX, inboxLane, LISTEN } from "../conversations/chat-lanes.ts";
import { dispatch } from "../conversations/chats.ts";
import { addEvent } from "../conversations/message-store.ts";
import { loadFiles, partsOf, textOf } from "../conversations/rows.ts";
import { markPosted } from "../conversations/unseen.ts";
import { textsIn } from "../core/answer.ts";
import { RetryLater, TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import { SESSION } from "../core/message.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Channel, Inbox, Outgoing, Progress, Receipt } from "../core/ports/channel.ts";
import { QUESTION_TOOL } from "../core/tool-names.ts";
import type { Tx } from "../db/database.ts";
import { type Db, transact } from "../db/database.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import { workerOf } from "../queue/lanes.ts";
import { changeState } from "./state.ts";

const UNREADABLE = "Tandem failed on a message of yours, so no agent has seen it. Send it again, or in another form.";

export interface ChannelWorkersDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  log: Log;
  /** Throws `unknown_channel` for one that has been removed. */
  open(name: string): Promise<Channel>;
}

/** The workers of a channel's lanes. */
export function createChannelWorkers({ db, lanes, bus, log, open }: ChannelWorkersDeps) {
  const closing = new AbortController();
  const finish = (work: Work) => transact(db, (tx) => lanes.finish(tx, work));

  function progressOf(work: Work<Resumable<object>>): Progress {
    const { payload } = work;
    return {
      saved: payload.progress,
      async save(progress) {
        await transact(db, (tx) => lanes.revise(tx, work, { ...payload, progress }));
        payload.progress = progress;
      },
    };
  }

  async function send(work: Work<Resumable<Sending>>): Promise<void> {
    const sending = work.payload;
    const target = channelOfLane(work.lane);
    const message = await outgoingOf(db, sending);
    if (!message) return finish(work);
    const sent = await open(target)
      .then((channel) => channel.send(message, progressOf(work)))
      .catch(asRefusal);
    const error = sent instanceof TandemError ? sent.message : undefined;
    await transact(db, async (tx) => {
      if (sent instanceof RetryLater) {
        await lanes.revise(tx, work, { ...sending, waitsFor: error });
        await lanes.defer(tx, work, sent.until);
      } else {
        await lanes.finish(tx, work);
      }
      if (!(sent instanceof TandemError)) await keepReceipt(tx, message, sent);
      if (!("about" in sending) || (sent instanceof RetryLater && sending.waitsFor === error)) return;
      await addEvent(tx, sending.about, { kind: "delivery", target, of: message.id, error });
    });
    if (sent instanceof RetryLater) return;
    bus.publish("sent", message.id, { ids: sent instanceof TandemError ? [] : sent.ids, error });
  }

  async function take(work: Work<Resumable<{ item: unknown }>>): Promise<void> {
    const { item } = work.payload;
    const name = channelOfLane(work.lane);
    const refusal = await open(name)
      .then((channel) => channel.take?.(item, progressOf(work)))
      .catch(asRefusal);
    if (refusal instanceof RetryLater) return transact(db, (tx) => lanes.defer(tx, work, refusal.until));
    if (refusal) log.warn({ channel: name, code: refusal.code }, "an item of a channel was refused");
    await finish(work);
  }

  /** The work stays in its lane for as long as the channel exists. A changed channel gets new work. */
  async function listen(work: Work): Promise<void> {
    const name = channelOfLane(work.lane);
    const changed = new AbortController();
    using listening = new DisposableStack();
    listening.defer(bus.subscribe("channel", name, () => changed.abort()));
    const inbox: Inbox = {
      keep: (items, state = {}) =>
        transact(db, async (tx) => {
          await lanes.confirm(tx, work);
          for (const kept of items) await lanes.add(tx, inboxLane(name, kept.chat), kept);
          await changeState(tx, name, state);
        }),
    };
    await (await open(name)).listen?.(inbox, AbortSignal.any([closing.signal, changed.signal, work.lost]));
    await transact(db, (tx) => lanes.defer(tx, work, new Date()));
  }

  async function dropSending(tx: Tx, work: Work<Sending>, error: string): Promise<void> {
    await lanes.finish(tx, work);
    if (!("about" in work.payload)) return;
    const { about, messageId } = work.payload;
    await addEvent(tx, about, { kind: "delivery", target: channelOfLane(work.lane), of: messageId, error });
    tx.afterCommit(() => bus.publish("sent", messageId, { ids: [], error }));
  }

  async function dropItem(tx: Tx, work: Work<{ chat: string }>): Promise<void> {
    await lanes.finish(tx, work);
    await dispatch(tx, lanes, channelOfLane(work.lane), { chat: work.payload.chat, text: UNREADABLE });
  }

  return {
    workers: [
      workerOf(CHAT, { maxAttempts: 5, run: send, giveUp: dropSending }),
      workerOf(INBOX, { maxAttempts: 5, run: take, giveUp: dropItem }),
      workerOf(LISTEN, { maxAttempts: 10, run: listen, giveUp: lanes.setAside }),
    ],
    stopListening: () => closing.abort(),
  };
}

/** Notes where a message has appeared. */
async function keepReceipt(db: Db, { id, request }: Outgoing, { ids, chat }: Receipt): Promise<void> {
  const row = await db
    .selectFrom("messages")
    .select(["id", "channel", "thread_id", "sender", "in_reply_to"])
    .where("id", "=", id)
    .executeTakeFirst();
  if (!row) return;
  await markPosted(db, row, chat);
  // An answer must come after its question. And a session edits its message by this id, if it went out in one part.
  if (chat === undefined || !(request || (row.sender === SESSION && ids.length === 1))) return;
  const extra_json = JSON.stringify({ chat_id: chat, message_id: ids.at(-1) });
  await db.updateTable("messages").set({ extra_json }).where("id", "=", id).execute();
}

function asRefusal(error: unknown): TandemError {
  if (error instanceof RetryLater || (error instanceof TandemError && error.status < 500)) return error;
  throw error;
}

/** Nothing if the message has been deleted meanwhile. */
async function outgoingOf(db: Db, sending: Sending): Promise<Outgoing | undefined> {
  const { chat } = sending;
  if ("text" in sending) return { chat, id: randomUUID(), text: sending.text, files: [], isAside: true };
  const find = (id: string) => db.selectFrom("messages").selectAll().where("id", "=", id).executeTakeFirst();
  const row = await find(sending.messageId);
  if (!row) return undefined;
  const asked = row.in_reply_to === null ? undefined : await find(row.in_reply_to);
  return {
    chat,
    id: row.id,
    text: textOf(row),
    texts: textsIn(partsOf(row)),
    isPartial: row.partial ? true : undefined,
    files: await loadFiles(db, row.id),
    replyTo: sending.replyTo,
    answers: asked?.channel === row.channel ? JSON.parse(asked.extra_json) : undefined,
    request: await requestOf(db, row.source_id),
  };
}

/** The request that a notice asks about, while it still waits. */
async function requestOf(db: Db, noticeKey: string): Promise<Outgoing["request"]> {
  const [kind, id = ""] = noticeKey.split(":");
  if (kind !== "approval") return undefined;
  const approval = await db
    .selectFrom("approvals")
    .leftJoin("relays", "relays.approval_id", "approvals.id")
    .select(["tool", "input_json", "request_id", "by_rule"])
    .where((row) => row.and({ id, state: "pending" }))
    .executeTakeFirst();
  if (!approval) return undefined;
  const { tool, request_id } = approval;
  const input = JSON.parse(approval.input_json);
  if (request_id !== null)
    return { id, kind: "relay", options: [], relayed: { ...input, request_id, tool_name: tool } };
  return tool === QUESTION_TOOL
    ? { id, kind: "question", options: optionsOf(input) }
    : { id, kind: "tool", options: [], onlyOnce: approval.by_rule === 1 };
}
