import { usageByDayAndAgent, usageByMessage } from "../budgets/spend.ts";
import type { Agent } from "../core/agent.ts";
import type { Audiences } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { StoredEvent, TimelineEntry } from "../core/events.ts";
import { AGENT, finalText, type Message, TERMINAL } from "../core/message.ts";
import { firstThatFit } from "../core/pages.ts";
import { describeReason } from "../core/reasons.ts";
import { within } from "../db/audience.ts";
import { readBlob } from "../db/blobs.ts";
import type { Db, Row } from "../db/database.ts";
import { bytesIn } from "../db/dialect.ts";
import { namesOf } from "../people/people.ts";
import { marksOn } from "./marks.ts";
import { activityByAgent, recentFailures, refusedHosts } from "./overview.ts";
import { listFiles, loadInbound, MAIN_KEYS, MESSAGE_NOT_DELETED, messageFieldsOf, partsOf, threadIds } from "./rows.ts";
import { listUnread, markRead } from "./unread.ts";

/** The most text in a page of messages, unless one message has more. */
export const PAGE_BYTES = 8 * 2 ** 20;

export interface PageQuery {
  audiences: Audiences;
  channel: string;
  limit: number;
  /** A message's id: only those before it. */
  before?: string;
  /** A message's id: up to half of `limit` before it, and the other half from it on. */
  around?: string;
  subject?: string;
  threadId?: string;
  /** Leaves out the threads of this channel other than its main ones. What others have posted to it stays. */
  main?: boolean;
  /** Leaves out notices about other audiences' threads, which can quote their tool calls. */
  isForAgent?: boolean;
}

export type History = ReturnType<typeof createHistory>;

/** All that can be asked about messages without changing them. */
export function createHistory(db: Db) {
  return {
    messages: (query: PageQuery) => pageOfMessages(db, query),
    hasMessages: async (channel: string, audiences: Audiences) =>
      (
        await db
          .selectFrom("messages")
          .select("id")
          .where("channel", "=", channel)
          .where(within(audiences))
          .limit(1)
          .execute()
      ).length > 0,
    timeline: (messageId: string) => timelineOf(db, messageId),
    file: (id: string) => loadFile(db, id),
    unread: (person: string) => listUnread(db, person),
    markRead: (person: string, ids?: string[]) => markRead(db, person, ids),
    activity: () => activityByAgent(db),
    failures: (audiences: Audiences) => recentFailures(db, audiences),
    refusedHosts: (agent: Agent, audiences: Audiences) => refusedHosts(db, agent, audiences),
    usage: (days: number, payers: Audiences) => usageByDayAndAgent(db, days, payers),
  };
}

/** The latest messages that match, oldest first: `limit` of them, or fewer if they are long. */
export async function pageOfMessages(
  db: Db,
  { audiences, channel, limit, before, around, subject, threadId, main = false, isForAgent = false }: PageQuery,
) {
  const sideThreads = threadIds(db, { audiences, channel }).where("key", "not in", MAIN_KEYS);
  const matching = db
    .selectFrom("messages")
    .select(["seq", bytesIn("text_json", "parts_json")])
    .where(within(audiences))
    .where((row) => row.and({ channel, subject, thread_id: threadId }))
    .where(MESSAGE_NOT_DELETED)
    .$if(main, (query) => query.where("thread_id", "not in", sideThreads))
    .$if(isForAgent, (query) =>
      query.where("audience", "=", ({ selectFrom }) =>
        selectFrom("threads").select("threads.audience").whereRef("threads.id", "=", "messages.thread_id"),
      ),
    );

  async function seqOf(parameter: string, id: string): Promise<number> {
    const missing = () =>
      new TandemError("invalid_request", `"${parameter}" must be the id of a message in this list.`);
    return (await matching.where("id", "=", id).executeTakeFirstOrThrow(missing)).seq;
  }

  const listed = before === undefined ? matching : matching.where("seq", "<", await seqOf("before", before));
  const middle = around === undefined ? undefined : await seqOf("around", around);

  async function take(inOrder: typeof listed, count: number, atLeast = 1) {
    const sizes = await inOrder.limit(count + 1).execute();
    const fitting = firstThatFit(sizes, ({ bytes }) => bytes, PAGE_BYTES / (middle ? 2 : 1));
    const taken = sizes.slice(0, Math.min(count, Math.max(atLeast, fitting.length)));
    return { seqs: taken.map(({ seq }) => seq), hasMore: taken.length < sizes.length };
  }

  const latestFirst = listed.orderBy("seq", "desc");
  const half = Math.floor(limit / 2);
  const earlier = await (middle ? take(latestFirst.where("seq", "<", middle), half) : take(latestFirst, limit));
  // With the message itself comes at least one more, so that a reader can always move on.
  const later = middle ? await take(listed.where("seq", ">=", middle).orderBy("seq"), limit - half, 2) : undefined;
  const seqs = [0, ...earlier.seqs, ...(later?.seqs ?? [])];
  const rows = await db.selectFrom("messages").selectAll().where("seq", "in", seqs).orderBy("seq").execute();
  const toolCalls = await toolCallsByMessage(db, rows);
  const notesChanged = await notesChangedByMessage(db, rows);
  const marks = await marksOn(db, rows);
  const messages = (await describeMessages(db, rows)).map((message) => ({
    ...message,
    toolCalls: toolCalls.get(message.id),
    notesChanged: notesChanged.get(message.id),
    ...marks.get(message.id),
  }));
  return { messages, hasEarlier: earlier.hasMore, hasLater: later?.hasMore ?? false };
}

async function toolCallsByMessage(db: Db, messages: { id: string }[]): Promise<Map<string, number>> {
  if (messages.length === 0) return new Map();
  const rows = await db
    .selectFrom("events")
    .select(({ fn }) => ["message_id", fn.countAll().as("calls")])
    .where(
      "message_id",
      "in",
      messages.map(({ id }) => id),
    )
    // Inside a JSON string the quotes would be escaped, so this matches the event's own kind alone.
    .where("event_json", "like", '%"kind":"tool"%')
    .groupBy("message_id")
    .execute();
  return new Map(rows.map(({ message_id, calls }) => [message_id, Number(calls)]));
}

async function notesChangedByMessage(db: Db, messages: { id: string }[]): Promise<Map<string | null, number>> {
  const rows = await db
    .selectFrom("note_edits")
    .select(({ fn }) => ["message_id", fn.count("note_id").distinct().as("notes")])
    .where("message_id", "in", ["", ...messages.map(({ id }) => id)])
    .groupBy("message_id")
    .execute();
  return new Map(rows.map(({ message_id, notes }) => [message_id, Number(notes)]));
}

async function describeMessages(db: Db, rows: Row<"messages">[]): Promise<Message[]> {
  if (rows.length === 0) return [];
  const ids = rows.map((row) => row.id);
  const usage = await usageByMessage(db, ids);
  const names = await namesOf(
    db,
    rows.map((row) => row.person),
  );
  const filesByMessage = Map.groupBy(await listFiles(db, ids), (file) => file.message_id);
  return rows.map((row) => ({
    ...messageFieldsOf(row),
    ...(row.direction === "outbound" && row.sender === AGENT && describeParts(row)),
    person: row.direction === "inbound" && row.sender !== TERMINAL ? names.get(row.person) : undefined,
    state: row.state ?? undefined,
    ...describeReason(row.reason_json),
    usage: usage.get(row.id),
    files: filesByMessage.get(row.id)?.map(({ message_id: _, ...file }) => file),
  }));
}

function describeParts(row: Row<"messages">): Pick<Message, "finalText" | "parts" | "partial"> {
  const parts = partsOf(row);
  return { parts, finalText: finalText(parts), partial: row.partial ? true : undefined };
}

/** All that has happened to an inbound message. */
async function timelineOf(db: Db, id: string) {
  const inbound = await loadInbound(db, id);
  const replies = await db
    .selectFrom("messages")
    .selectAll()
    .where("in_reply_to", "=", id)
    .where("direction", "=", "outbound")
    .orderBy("seq")
    .execute();
  const events = await db.selectFrom("events").selectAll().where("message_id", "=", id).orderBy("seq").execute();
  const [message, ...answers] = await describeMessages(db, [inbound, ...replies]);
  let attempts = 0;
  const timeline = events.map(({ at, event_json }): TimelineEntry => {
    const event: StoredEvent = JSON.parse(event_json);
    return { at, ...event, ...(event.kind === "state" && event.state === "running" && { attempt: ++attempts }) };
  });
  const accepted: TimelineEntry = { at: inbound.created_at, kind: "accepted" };
  return {
    message: message as Message,
    answerChannel: inbound.answer_channel,
    replies: answers,
    timeline: [accepted, ...timeline],
  };
}

export const noSuchFileId = (id: string) => new TandemError("not_found", `No file has the id "${id}".`);

export async function loadFile(db: Db, id: string) {
  const { digest, ...file } = await db
    .selectFrom("files")
    .innerJoin("messages", "messages.id", "files.message_id")
    .select(["channel", "audience", "name", "mime_type as mimeType", "digest", "size"])
    .where("files.id", "=", id)
    .executeTakeFirstOrThrow(() => noSuchFileId(id));
  return { ...file, chunks: () => readBlob(db, { digest, size: file.size }) };
}
