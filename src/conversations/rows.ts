import { sql } from "kysely";
import { type Audiences, EVERYONE } from "../core/audience.ts";
import { parseCommand } from "../core/commands.ts";
import { TandemError } from "../core/errors.ts";
import { type FileContent, type MessageState, OPEN_STATES, type Part } from "../core/message.ts";
import type { Answer, TurnFailure } from "../core/ports/turn.ts";
import type { Reason } from "../core/reasons.ts";
import { within } from "../db/audience.ts";
import { loadBlob } from "../db/blobs.ts";
import { type Db, type Row, startsWith } from "../db/database.ts";
import { lock, lockedRow, type Scope, willChangeRow } from "../db/scope.ts";
import { defineLane } from "../queue/lanes.ts";

/** An inbound message, with how it is to be answered. */
export type Inbound = Row<"messages"> & Row<"turns"> & { state: MessageState };

/** An inbound message without its text. Lists use these, because a text can be a megabyte long. */
export type InboundHeader = Omit<Inbound, "text_json" | "parts_json">;

/** What an agent's posts, delegations and spend are about: the message that it is answering, or a terminal. */
export type TurnContext = Pick<
  Inbound,
  | "id"
  | "thread_id"
  | "channel"
  | "answer_channel"
  | "notice_channel"
  | "subject"
  | "sender"
  | "audience"
  | "person"
  | "definition_id"
  | "author"
  | "origin_id"
  | "hops"
  | "callback_json"
  | "from_app"
>;

/** Where the answer to a message from another agent goes. */
export interface Callback {
  channel: string;
  threadId?: string;
  answerChannel?: string;
  correlationId?: string;
  /** Who is in turn waiting for the agent that is called back. */
  next?: Callback;
}

/** `warm` is the channel whose chat a person has opened. A spare is for the new thread that they may open there. */
export type WarmUpWork = { warm: string; audience: string; isSpare?: boolean };

/** What a thread's lane holds. */
export type TurnWork =
  { messageId: string } | WarmUpWork | { takeOver: string } | { backgroundReply: Answer } | { resetAfter: number };

/** The source of the messages that began as notes in a vault. */
export const NOTE_SOURCE = "note";

export const turnLane = defineLane<TurnWork>("turn");

/** Holds those of a thread's messages that have voice notes to transcribe, each with its failed tries. */
export const voiceLane = defineLane<{ messageId: string; tries?: number }>("voice");

const THREAD_TABLES: Scope["tables"] = [
  ...(["threads", "messages", "turns", "events", "files", "unseen", "unread", "resets", "checkpoints"] as const),
  ...(["work", "next_threads", "placements", "jobs", "spend_reservations", "spend", "daily_spend"] as const),
];

/** For a transaction that writes one thread's rows, and adds to any lane. Without an id, it locks its thread later. */
export const threadScope = (threadId?: string): Scope => ({
  tables: THREAD_TABLES,
  lock: threadId && turnLane(threadId),
});

/** Starts the key of a scratch channel's thread. A channel that changes its transport so never mixes the two kinds. */
export const SCRATCH = "scratch:";

export const isScratch = ({ key }: Row<"threads">) => key.startsWith(SCRATCH);

/** Starts the key of a thread that has been deleted, until its rows are erased. */
export const DELETED = "deleted:";

export const isDeleted = ({ key }: Row<"threads">) => key.startsWith(DELETED);

export const THREAD_NOT_DELETED = sql<boolean>`not ${startsWith("key", DELETED)}`;

/** The messages of a deleted thread have their rows until they are erased. */
export const MESSAGE_NOT_DELETED = sql<boolean>`exists (
  select 1 from threads where threads.id = messages.thread_id and ${THREAD_NOT_DELETED})`;

/** Whether a thread and its messages are shown as notes. */
export const hasNotes = (thread: Row<"threads">) => !isScratch(thread) && !isDeleted(thread);

/** The one lasting thread that an audience has with a single-threaded agent has one of these keys. */
export const MAIN_KEYS = ["", SCRATCH];

export const textOf = (message: Pick<Row<"messages">, "text_json">): string => JSON.parse(message.text_json);

/** A message's words for Claude: all of it, but for a leading `/steer` or `/plan`. */
export function wordsOf(inbound: Inbound): string {
  const text = textOf(inbound);
  return inbound.task === "steer" || inbound.task === "plan" ? (parseCommand(text)?.argument ?? text) : text;
}

/** What a message's own row says of it. */
export const messageFieldsOf = (row: Row<"messages">) => ({
  id: row.id,
  text: textOf(row),
  direction: row.direction,
  sender: row.sender,
  audience: row.audience,
  ts: row.created_at,
  channel: row.channel,
  threadId: row.thread_id,
  subject: row.subject ?? undefined,
  inReplyTo: row.in_reply_to ?? undefined,
});

export const partsOf = (message: Row<"messages">): Part[] =>
  message.parts_json === null ? [{ kind: "text", text: textOf(message) }] : JSON.parse(message.parts_json);

export const reasonOf = ({ reason_json }: { reason_json: string | null }): Reason | undefined =>
  reason_json === null ? undefined : JSON.parse(reason_json);

export const callbackOf = ({ callback_json }: TurnContext): Callback | undefined =>
  callback_json === null ? undefined : JSON.parse(callback_json);

/** A person's message passes those of agents and jobs that are waiting, and never another person's. */
export const priorityOf = ({ author }: Pick<Inbound, "author">) =>
  author === "agent" || author === "schedule" ? 1 : 0;

export function selectInbound(db: Db) {
  return db
    .selectFrom("messages")
    .innerJoin("turns", "turns.message_id", "messages.id")
    .selectAll()
    .$narrowType<{ state: MessageState }>();
}

/** As `selectInbound`, with every column but `text_json` and `parts_json`. */
export function selectHeaders(db: Db) {
  return selectInbound(db)
    .clearSelect()
    .select([
      "seq",
      "id",
      "source",
      "source_id",
      "thread_id",
      "channel",
      "audience",
      "person",
      "definition_id",
      "vault",
    ])
    .select(["direction", "sender", "partial", "subject", "extra_json", "in_reply_to", "state", "reason_json"])
    .select("created_at")
    .selectAll("turns")
    .$narrowType<{ state: MessageState }>();
}

export const findInbound = (db: Db, id: string) => selectInbound(db).where("id", "=", id).executeTakeFirst();

export const noSuchMessage = (id: string) => new TandemError("not_found", `No inbound message has the id "${id}".`);

export function loadInbound(db: Db, id: string): Promise<Inbound> {
  return selectInbound(db)
    .where("id", "=", id)
    .executeTakeFirstOrThrow(() => noSuchMessage(id));
}

/** With a plain `seq`, SQLite would read a whole thread in that order to save sorting its few open messages. */
const IN_ORDER = sql`+seq`;

/** Oldest first. */
export function inboundInState(db: Db, threadId: string, ...states: MessageState[]) {
  return selectHeaders(db).where("state", "in", states).where("thread_id", "=", threadId).orderBy(IN_ORDER);
}

/** The runs of a job that have not ended, by the sender that its messages have. */
export async function openRunsOf(db: Db, sender: string): Promise<Inbound[]> {
  // They may be in several threads, and on several nodes.
  await lock(db, `runs-of:${sender}`);
  return selectInbound(db)
    .where("state", "in", OPEN_STATES)
    .where((row) => row.and({ sender, author: "schedule" }))
    .execute();
}

/** Undefined from the moment that its thread is deleted. */
export function findMessage(db: Db, id: string) {
  return db.selectFrom("messages").selectAll().where("id", "=", id).where(MESSAGE_NOT_DELETED).executeTakeFirst();
}

/** The message that its source knows by this id. No other can be stored with it. */
export function findBySource(db: Db, values: { source: string; source_id: string }) {
  return db
    .selectFrom("messages")
    .selectAll()
    .where((row) => row.and(values))
    .executeTakeFirst();
}

export const noSuchThread = (id: string) =>
  new TandemError("not_found", `No thread has the id "${id}". \`tandem thread list\` shows them.`);

export const findThread = (db: Db, id: string) =>
  lockedRow(db, turnLane(id), () => db.selectFrom("threads").selectAll().where("id", "=", id).executeTakeFirst());

export async function loadThread(db: Db, id: string): Promise<Row<"threads">> {
  const thread = await findThread(db, id);
  if (thread) return thread;
  throw noSuchThread(id);
}

export function updateThread(db: Db, id: string) {
  willChangeRow(db, turnLane(id));
  return db.updateTable("threads").where("id", "=", id);
}

/** Changes a thread, and gives it as it is now. */
export function saveThread(db: Db, id: string, columns: Partial<Row<"threads">>): Promise<Row<"threads">> {
  const update = updateThread(db, id).set(columns).returningAll();
  return lockedRow(db, turnLane(id), () => update.executeTakeFirstOrThrow(() => noSuchThread(id)));
}

export const updateTurn = (db: Db, id: string) => db.updateTable("turns").where("message_id", "=", id);

export async function loadFiles(db: Db, messageId: string): Promise<FileContent[]> {
  const files = await db
    .selectFrom("files")
    .select(["name", "mime_type as mimeType", "digest", "size"])
    .where("message_id", "=", messageId)
    .orderBy("position")
    .execute();
  return Array.fromAsync(files, async ({ name, mimeType, ...blob }) => ({
    name,
    mimeType,
    bytes: await loadBlob(db, blob),
  }));
}

/** The files of these messages, without their contents. */
export function listFiles(db: Db, messageIds: string[]) {
  const columns = ["message_id", "id", "name", "mime_type as mimeType", "size"] as const;
  return db.selectFrom("files").select(columns).where("message_id", "in", messageIds).orderBy("position").execute();
}

/** Which threads: one, or those of some audiences, perhaps only in one channel or with one agent. */
export type Selection =
  { id: string } | { audiences: Audiences; id?: string; channel?: string; definition_id?: string };

export function threadIds(db: Db, selection: Selection) {
  const { audiences, ...columns } = { audiences: EVERYONE, ...selection } as const;
  return db
    .selectFrom("threads")
    .select("id")
    .where(within(audiences))
    .where((row) => row.and(columns));
}

export function openMessages(db: Db, threads: Selection): Promise<InboundHeader[]> {
  return selectHeaders(db)
    .where("state", "in", OPEN_STATES)
    .where("thread_id", "in", threadIds(db, threads).where(THREAD_NOT_DELETED))
    .orderBy(IN_ORDER)
    .execute();
}

/** A thread whose process has background tasks. */
export type Busy = { id: string; background_for: string };

export function busyThreads(db: Db, threads: Selection): Promise<Busy[]> {
  return threadIds(db, threads)
    .select("background_for")
    .where("background_for", "is not", null)
    .$narrowType<{ background_for: string }>()
    .execute();
}

/** How often a message has met each kind of failure. */
export const faultsOf = ({ faults_json }: InboundHeader): Partial<Record<TurnFailure["kind"], number>> =>
  JSON.parse(faults_json);

export const hasFaults = (inbound: InboundHeader): boolean => Object.keys(faultsOf(inbound)).length > 0;
