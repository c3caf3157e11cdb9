import { requireChannel, routeChannel } from "../agents/routing.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import {
  type FileContent,
  isAudio,
  MAX_FILE_BYTES,
  MAX_FILES,
  MAX_TEXT_BYTES,
  OPERATOR_SENDER,
} from "../core/message.ts";
import { oneLine } from "../core/text.ts";
import type { Db, Tx } from "../db/database.ts";
import { leaveScope, lock } from "../db/scope.ts";
import { requireActive } from "../people/people.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { MessageStore } from "./message-store.ts";
import type { ResponderFor } from "./responder.ts";
import { type Callback, findBySource, type Inbound, priorityOf, turnLane, voiceLane } from "./rows.ts";
import { namedThread, openThread, type Place, subjectOf } from "./threads.ts";

/** A message's place in a chain of messages between agents. */
export interface Cause {
  originId?: string;
  hops: number;
  noticeChannel?: string | null;
}

/** A message on its way in, from whatever transport. */
export interface Incoming extends Place {
  /** With `sourceId`, what makes a repeat of this message the same message. */
  source: string;
  sourceId: string;
  id?: string;
  author: Inbound["author"];
  sender: string;
  /** The id of who wrote it, or for whom it was written. */
  person: string;
  files?: FileContent[];
  /** What `text` was taken from. It is stored with the files, but a command or an answer may have it. */
  original?: FileContent;
  mayApprove?: boolean;
  /** It was written in the web app. */
  fromApp?: boolean;
  /** Whether an owner wrote it, in whichever chat. Only an owner can allow a tool for good. */
  byOwner?: boolean;
  /** The question whose button was pressed. `text` is then the number of that option, counting from 1. */
  answers?: string;
  /** Where the answer goes, if not where the channel's routing says. */
  answerChannel?: string;
  cause?: Cause;
  callback?: Callback;
  /** Further metadata for its note. */
  extra?: Record<string, string>;
}

interface EnqueuerDeps {
  lanes: Lanes;
  messages: MessageStore;
  responderFor: ResponderFor;
}

export type Enqueuer = ReturnType<typeof createEnqueuer>;

/** Puts inbound messages into threads and lanes. */
export function createEnqueuer({ lanes, messages, responderFor }: EnqueuerDeps) {
  /** Stores the message alone, for one that needs no turn. Undefined if it is a repeat. */
  async function store(tx: Tx, incoming: Incoming, task: Inbound["task"] = "none"): Promise<Inbound | undefined> {
    checkSize(incoming);
    const { channel, audience, person, author, cause } = incoming;
    const place = await placeOf(tx, incoming);
    if (!place) return undefined;
    const { routing, thread } = place;
    await lock(tx, turnLane(thread.id));
    const message = await messages.insert(tx, {
      id: incoming.id,
      source: incoming.source,
      source_id: incoming.sourceId,
      thread_id: thread.id,
      channel,
      audience,
      person,
      definition_id: routing.agent?.definitionId,
      text: incoming.text,
      files: [incoming.files ?? [], incoming.original ?? []].flat(),
      extra: incoming.extra,
      in_reply_to: incoming.inReplyTo,
      direction: "inbound",
      state: "queued",
      sender: oneLine(incoming.sender, 100),
      subject: subjectOf(incoming) ?? thread.subject,
    });
    // Another node may just have stored it. A thread that was opened for it here must then not stay.
    if (!message) return void leaveScope(tx);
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
        awaits_words: Number(hasVoiceNote(incoming)),
        from_app: Number(incoming.fromApp === true),
        callback_json: incoming.callback && JSON.stringify(incoming.callback),
      })
      .returningAll()
      .executeTakeFirstOrThrow();
    return { ...message, ...turn, state: "queued" };
  }

  /** Gives a stored message a place at the end of its thread's lane. */
  async function addToLane(tx: Tx, inbound: Inbound): Promise<void> {
    const { id, thread_id } = inbound;
    await lanes.add(tx, turnLane(thread_id), { messageId: id }, { key: id, priority: priorityOf(inbound) });
    if (!inbound.awaits_words) return handOver(tx, inbound);
    await lanes.add(tx, voiceLane(thread_id), { messageId: id });
    await messages.changeState(tx, inbound, "queue", { code: "awaits-words" });
  }

  /** Tells whoever answers a message's channel of it. */
  async function handOver(tx: Tx, inbound: Inbound): Promise<void> {
    await responderFor(await requireChannel(tx, inbound.channel)).receive(tx, inbound);
  }

  return {
    store,
    addToLane,
    handOver,

    /** Stores a message and queues it. Undefined if it is a repeat. */
    async enqueue(tx: Tx, incoming: Incoming, task: Inbound["task"] = "answer"): Promise<Inbound | undefined> {
      const inbound = await store(tx, incoming, task);
      if (inbound) await addToLane(tx, inbound);
      return inbound;
    },
  };
}

export const hasVoiceNote = ({ author, files = [] }: Incoming) => author === "person" && files.some(isAudio);

/** Where a message goes. Undefined for a repeat that would need a new thread, or whose channel has gone. */
async function placeOf(tx: Tx, incoming: Incoming) {
  const known = await routeChannel(tx, incoming.channel);
  const named = known && (await namedThread(tx, incoming, known));
  if (named) return { routing: known, thread: named };
  if (await findAccepted(tx, incoming)) return undefined;
  const routing = known ?? (await requireChannel(tx, incoming.channel));
  return { routing, thread: await openThread(tx, incoming, routing) };
}

/** Signs what a person writes from the web app, a shell or a program. */
export async function writtenBy(db: Db, person: string): Promise<Pick<Incoming, "author" | "sender" | "person">> {
  return {
    author: "person",
    person,
    sender: person === FIRST_OWNER ? OPERATOR_SENDER : (await requireActive(db, person)).name,
  };
}

export const findAccepted = (tx: Tx, { source, sourceId }: Incoming) =>
  findBySource(tx, { source, source_id: sourceId });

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
