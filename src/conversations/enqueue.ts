import { randomUUID } from "node:crypto";
import { type Routing, requireChannel } from "../agents/routing.ts";
import { isAttached, isOfferable, type Offers } from "../attached/offers.ts";
import { TandemError } from "../core/errors.ts";
import { type FileContent, MAX_FILE_BYTES, MAX_FILES, MAX_TEXT_BYTES } from "../core/message.ts";
import { pathSegment } from "../core/notes.ts";
import type { Arrival } from "../core/ports/channel.ts";
import { oneLine } from "../core/text.ts";
import type { Tx } from "../db/database.ts";
import { takeMark } from "../db/settings.ts";
import type { Row } from "../db/tables/work.ts";
import type { Lanes } from "../queue/lanes.ts";
import { chatKey } from "./chats.ts";
import type { Outbox } from "./outbox.ts";
import { type Callback, type Inbound, inboundInState, priorityOf, SCRATCH, type TurnWork, turnLane } from "./rows.ts";

/** A message's place in a chain of messages between agents. */
export interface Cause {
  originId?: string;
  hops: number;
  noticeChannel?: string | null;
}

/** A message on its way in, from whatever transport. */
export interface Incoming extends Partial<Pick<Arrival, "mayApprove" | "byOwner" | "answers">> {
  channel: string;
  /** With `sourceId`, what makes a repeat of this message the same message. */
  source: string;
  sourceId: string;
  id?: string;
  author: Inbound["author"];
  sender: string;
  text: string;
  files?: FileContent[];
  // Four ways to name a thread.
  chat?: Arrival["chat"];
  threadId?: string;
  subject?: string;
  inReplyTo?: string;
  /** Where the answer goes, if not where the channel's routing says. */
  answerChannel?: string;
  cause?: Cause;
  callback?: Callback;
  /** Further metadata for its note. */
  extra?: Record<string, string>;
}

type Place = Pick<Incoming, "channel" | "text" | "chat" | "threadId" | "subject" | "inReplyTo">;

/** Holds the id that a channel's next thread will have, once a process has been started for it. */
export const nextThreadMark = (channel: string) => `next-thread:${channel}`;

export type Enqueuer = ReturnType<typeof createEnqueuer>;

/** Puts inbound messages into threads and lanes. */
export function createEnqueuer({ outbox, lanes, offers }: { outbox: Outbox; lanes: Lanes; offers: Offers }) {
  /** Stores the message alone, for one that needs no turn. Nothing if it is a repeat. */
  async function store(tx: Tx, incoming: Incoming, task: Inbound["task"] = "answer"): Promise<Inbound | undefined> {
    checkSize(incoming);
    if (await findAccepted(tx, incoming)) return undefined;
    const { channel, author, cause } = incoming;
    const routing = await requireChannel(tx, channel);
    const thread = await threadFor(tx, incoming, routing);
    const message = await outbox.store(tx, {
      id: incoming.id,
      source: incoming.source,
      source_id: incoming.sourceId,
      thread_id: thread.id,
      channel,
      text: incoming.text,
      files: incoming.files,
      extra: incoming.extra,
      in_reply_to: incoming.inReplyTo,
      direction: "inbound",
      state: "queued",
      sender: oneLine(incoming.sender, 100),
      subject: subjectOf(incoming) ?? thread.subject,
    });
    if (!message) return undefined;
    const answer_channel = incoming.answerChannel ?? routing.answerChannel;
    const turn = await tx
      .insertInto("turns")
      .values({
        message_id: message.id,
        author,
        task,
        answer_channel,
        notice_channel: author === "person" ? answer_channel : cause?.noticeChannel,
        origin_id: cause?.originId ?? message.id,
        hops: cause?.hops ?? 0,
        callback_json: incoming.callback && JSON.stringify(incoming.callback),
      })
      .returningAll()
      .executeTakeFirstOrThrow();
    return { ...message, ...turn };
  }

  /** Gives a stored message a place at the end of its thread's lane. */
  async function line(tx: Tx, inbound: Inbound): Promise<void> {
    const ahead = await inboundInState(tx, inbound.thread_id, "held").limit(1).executeTakeFirst();
    // A session gets it at once, even while Tandem's own turns take up every place.
    if (isOfferable(inbound) && isAttached(await requireChannel(tx, inbound.channel))) await offers.offer(tx, inbound);
    else await outbox.setState(tx, inbound, ahead ? "held" : "queued", ahead?.reason ?? undefined);
    const work: TurnWork = { messageId: inbound.id };
    await lanes.add(tx, turnLane(inbound.thread_id), work, { key: inbound.id, priority: priorityOf(inbound) });
  }

  return {
    store,
    line,
    async enqueue(tx: Tx, incoming: Incoming, task?: Inbound["task"]): Promise<Inbound | undefined> {
      const inbound = await store(tx, incoming, task);
      if (inbound) await line(tx, inbound);
      return inbound;
    },
  };
}

export function findAccepted(tx: Tx, { source, sourceId }: Incoming) {
  return tx
    .selectFrom("messages")
    .select(["id", "thread_id"])
    .where((row) => row.and({ source, source_id: sourceId }))
    .executeTakeFirst();
}

/** The thread that a message belongs to, or else a new one. */
export async function threadFor(tx: Tx, place: Place, known?: Routing): Promise<Row<"threads">> {
  const routing = known ?? (await requireChannel(tx, place.channel));
  return (await namedThread(tx, place, routing)) ?? openThread(tx, place, routing);
}

/** The existing thread that a message belongs to, if it belongs to one. */
export async function namedThread(tx: Tx, incoming: Place, routing: Routing): Promise<Row<"threads"> | undefined> {
  const inChannel = tx.selectFrom("threads").selectAll().where("channel", "=", incoming.channel);
  const { threadId, inReplyTo } = incoming;
  const chosen = threadId && (await inChannel.where("id", "=", threadId).executeTakeFirst());
  if (chosen) return chosen;
  const key = keyOf(incoming, routing);
  if (key !== undefined) return inChannel.where("key", "=", storedKey(key, routing)).executeTakeFirst();
  if (inReplyTo === undefined) return undefined;
  return inChannel
    .where("id", "=", tx.selectFrom("messages").select("thread_id").where("id", "=", inReplyTo))
    .executeTakeFirst();
}

async function openThread(tx: Tx, incoming: Place, routing: Routing): Promise<Row<"threads">> {
  const { channel } = incoming;
  const id = (await takeMark(tx, nextThreadMark(channel))) ?? randomUUID();
  const key = keyOf(incoming, routing) ?? id;
  const subject = key === "" ? undefined : subjectOf(incoming);
  const leaf = key === id ? id : subject ? `${channel}--${pathSegment(subject)}` : channel;
  const path = `Threads/${routing.agent?.name ?? channel}/${leaf}`;
  return tx
    .insertInto("threads")
    .values({
      id,
      channel,
      key: storedKey(key, routing),
      subject,
      agent: routing.agent?.name,
      definition_id: routing.agent?.definitionId,
      title: key === "" ? channel : (subject ?? (oneLine(incoming.text, 60) || "Files")),
      note_path: await freeNotePath(tx, path, id),
      status: "new",
      started_at: new Date().toISOString(),
    })
    .returningAll()
    .executeTakeFirstOrThrow();
}

/** Two subjects, or two channels of one agent, can give one path. */
export async function freeNotePath(tx: Tx, path: string, unique: string): Promise<string> {
  const isTaken = await tx.selectFrom("threads").select("id").where("note_path", "=", path).executeTakeFirst();
  return isTaken ? `${path}-${unique.slice(0, 8)}` : path;
}

/** Nothing for a message that starts a thread of its own. */
function keyOf(incoming: Place, { agent }: Routing): string | undefined {
  if (incoming.chat) return chatKey(incoming.chat.id);
  if (agent?.mode !== "multi-threaded") return "";
  const subject = subjectOf(incoming);
  return subject && subjectKey(subject);
}

export const subjectKey = (subject: string) => `subject:${subject}`;

const storedKey = (key: string, { isScratch }: Routing) => (isScratch ? SCRATCH + key : key);

function subjectOf({ subject, chat }: Place): string | undefined {
  return oneLine(subject ?? chat?.title ?? "", 200) || undefined;
}

export function checkSize({
  text,
  files = [],
}: {
  text: string;
  files?: ({ bytes: Uint8Array } | { size: number })[];
}): void {
  if (Buffer.byteLength(text) > MAX_TEXT_BYTES) {
    throw new TandemError("too_large", `"text" is over 1 MB. Shorten it, or send it as a file.`);
  }
  const bytes = files.reduce((sum, file) => sum + ("size" in file ? file.size : file.bytes.length), 0);
  if (files.length > MAX_FILES || bytes > MAX_FILE_BYTES) {
    throw new TandemError("too_large", `"files" may be ${MAX_FILES} files and 100 MB in all. Send fewer at a time.`);
  }
  if (text.trim() === "" && files.length === 0) {
    throw new TandemError("invalid_request", `"text" is empty. Write something, or attach a file.`);
  }
}
