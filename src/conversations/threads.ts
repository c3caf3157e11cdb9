import { randomUUID } from "node:crypto";
import { type InferResult, sql } from "kysely";
import type { Routing } from "../agents/routing.ts";
import { type Audiences, notesFolderOf, only } from "../core/audience.ts";
import { OPEN_STATES, type Thread } from "../core/message.ts";
import { loadBySize } from "../core/pages.ts";
import { pathSegment } from "../core/ports/vault.ts";
import { oneLine } from "../core/text.ts";
import { within } from "../db/audience.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import { bytesIn } from "../db/dialect.ts";
import { lock } from "../db/scope.ts";
import { chatKey } from "./chats.ts";
import { choicesIn } from "./choices.ts";
import { threadStatus } from "./message-state.ts";
import {
  findThread,
  type Inbound,
  isDeleted,
  loadThread,
  MAIN_KEYS,
  noSuchThread,
  SCRATCH,
  saveThread,
  THREAD_NOT_DELETED,
  wordsOf,
} from "./rows.ts";

const SUMMARY_LINES = 10;
/** The title of a thread whose first message has no text. */
export const UNTITLED = "Files";

/** Where a message is written. Each of the optional fields can name its thread. */
export interface Place {
  channel: string;
  /** No field finds a thread of another audience. */
  audience: string;
  text: string;
  chat?: { id: string; title: string };
  threadId?: string;
  subject?: string;
  inReplyTo?: string;
  /** It opens a thread of its own, whatever the agent's mode. */
  newThread?: boolean;
  /** For a thread that it opens, in place of the start of `text`. */
  title?: string;
}

/** The id that an audience's next thread in a channel will have. A process is bound to its thread, and can so start ahead. */
export async function reserveThreadId(tx: Tx, { channel, audience }: Pick<Place, "channel" | "audience">) {
  const { thread_id } = await tx
    .insertInto("next_threads")
    .values({ channel, audience, thread_id: randomUUID() })
    .onConflict((conflict) => conflict.columns(["channel", "audience"]).doUpdateSet({ audience }))
    .returning("thread_id")
    .executeTakeFirstOrThrow();
  return thread_id;
}

/** The thread that a message belongs to, or else a new one. */
export async function threadFor(tx: Tx, place: Place, routing: Routing): Promise<Row<"threads">> {
  return (await namedThread(tx, place, routing)) ?? openThread(tx, place, routing);
}

/** The existing thread that a message belongs to, if it belongs to one. */
export async function namedThread(tx: Tx, incoming: Place, routing: Routing): Promise<Row<"threads"> | undefined> {
  const { channel, audience, threadId, inReplyTo } = incoming;
  const chosen = threadId === undefined ? undefined : await findThread(tx, threadId);
  if (chosen?.channel === channel && chosen.audience === audience && !isDeleted(chosen)) return chosen;
  const inChannel = tx
    .selectFrom("threads")
    .selectAll()
    .where("channel", "=", channel)
    .where(within(only(audience)));
  const key = keyOf(incoming, routing);
  if (key !== undefined) return inChannel.where("key", "=", storedKey(key, routing)).executeTakeFirst();
  if (inReplyTo === undefined || incoming.newThread) return undefined;
  return inChannel
    .where(THREAD_NOT_DELETED)
    .where("id", "=", tx.selectFrom("messages").select("thread_id").where("id", "=", inReplyTo))
    .executeTakeFirst();
}

/** Opens the thread of a message for which `namedThread` has found none. */
export async function openThread(tx: Tx, incoming: Place, routing: Routing): Promise<Row<"threads">> {
  const { channel, audience } = incoming;
  if (keyOf(incoming, routing) !== undefined) {
    // Another node may be opening this thread too, or one whose note would have the same path.
    await lock(tx, `threads-of:${routing.agent?.name ?? channel}`);
    const opened = await namedThread(tx, incoming, routing);
    if (opened) return opened;
  }
  const reserved = tx.deleteFrom("next_threads").where((row) => row.and({ channel, audience }));
  const id = (await reserved.returning("thread_id").executeTakeFirst())?.thread_id ?? randomUUID();
  const key = keyOf(incoming, routing) ?? id;
  const subject = key === "" ? undefined : subjectOf(incoming);
  const leaf = key === id ? id : subject ? `${channel}--${pathSegment(subject)}` : channel;
  const path = `${notesFolderOf(audience)}Threads/${routing.agent?.name ?? channel}/${leaf}`;
  return tx
    .insertInto("threads")
    .values({
      id,
      channel,
      audience,
      key: storedKey(key, routing),
      subject,
      agent: routing.agent?.name,
      definition_id: routing.agent?.definitionId,
      title: key === "" ? channel : (subject ?? (oneLine(incoming.title ?? incoming.text, 60) || UNTITLED)),
      note_path: await freeNotePath(tx, path, id),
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

/** Undefined for a message that starts a thread of its own. */
function keyOf(incoming: Place, { agent }: Routing): string | undefined {
  if (incoming.newThread) return undefined;
  if (incoming.chat) return chatKey(incoming.chat.id);
  if (agent?.mode !== "multi-threaded") return "";
  const subject = subjectOf(incoming);
  return subject && subjectKey(subject);
}

export const subjectKey = (subject: string) => `subject:${subject}`;

const storedKey = (key: string, { isScratch }: Routing) => (isScratch ? SCRATCH + key : key);

export function subjectOf({ subject, chat }: Place): string | undefined {
  return oneLine(subject ?? chat?.title ?? "", 200) || undefined;
}

/** Counts a turn, and adds a line about it to the summary. That is for people to skim, and never goes to the model. */
export async function countTurn(tx: Tx, inbound: Inbound, reply: string): Promise<void> {
  const { summary, turn_count } = await loadThread(tx, inbound.thread_id);
  const line = `- ${inbound.sender}: ${oneLine(wordsOf(inbound), 120)} → ${oneLine(reply, 200) || "(no reply)"}`;
  await saveThread(tx, inbound.thread_id, {
    turn_count: turn_count + 1,
    last_turn_at: new Date().toISOString(),
    summary: [...summary.split("\n").filter(Boolean), line].slice(-SUMMARY_LINES).join("\n"),
  });
}

/** Threads, each with what its status is derived from. */
export function selectThreads(db: Db) {
  return db
    .selectFrom("threads")
    .selectAll()
    .where(THREAD_NOT_DELETED)
    .select(({ selectFrom }) => {
      const states = selectFrom("messages")
        .innerJoin("turns", "turns.message_id", "messages.id")
        .select("state")
        .whereRef("thread_id", "=", "threads.id")
        .limit(1);
      const attempted = states
        .where("state", "in", OPEN_STATES)
        .where((row) => row.or([row("state", "=", "running"), row("faults_json", "!=", "{}")]));
      const ended = states.where("state", "not in", OPEN_STATES).where("task", "!=", "none");
      // In reverse alphabetical order, "running" comes first.
      return [attempted.orderBy("state", "desc").as("current"), ended.orderBy("seq", "desc").as("lastEnded")];
    });
}

export async function getThread(db: Db, id: string): Promise<Thread> {
  return describeThread(
    await selectThreads(db)
      .where("id", "=", id)
      .executeTakeFirstOrThrow(() => noSuchThread(id)),
  );
}

export interface ThreadQuery {
  audiences: Audiences;
  channel?: string;
  /** Each of these keeps the threads that are so, or those that are not. */
  main?: boolean;
  archived?: boolean;
  ids?: string[];
  limit: number;
  offset: number;
}

const ACTIVE_AT = sql<string>`coalesce(last_turn_at, started_at)`;

/** The most recently active first. */
export async function listThreads(db: Db, { audiences, channel, main, archived, ids, limit, offset }: ThreadQuery) {
  const latestFirst = selectThreads(db).orderBy(ACTIVE_AT, "desc");
  const sizes = await latestFirst
    .clearSelect()
    .select(["id", bytesIn("instructions_json")])
    .where(within(audiences))
    .where((row) => row.and({ channel }))
    .$if(main !== undefined, (query) => query.where("key", main ? "in" : "not in", MAIN_KEYS))
    .$if(archived !== undefined, (query) =>
      query.where(sql`coalesce(archived_at, '')`, archived ? ">=" : "<", ACTIVE_AT),
    )
    .$if(ids !== undefined, (query) => query.where("id", "in", ["", ...(ids ?? [])]))
    .limit(limit)
    .offset(offset)
    .execute();
  return loadBySize(sizes, async (some) =>
    (
      await latestFirst
        .where(
          "id",
          "in",
          some.map(({ id }) => id),
        )
        .execute()
    ).map(describeThread),
  );
}

/** The threads whose titles hold all of some words, in any case. SQLite folds the case of ASCII alone, so it is not asked. */
export async function findThreads(db: Db, words: string, query: Pick<ThreadQuery, "audiences" | "channel" | "limit">) {
  const fold = (text: string) => text.normalize("NFKC").toLowerCase();
  const sought = fold(words).match(/[^\s"]+/g) ?? [];
  const titles = await db
    .selectFrom("threads")
    .select(["id", "title"])
    .where(within(query.audiences))
    .where((row) => row.and({ channel: query.channel }))
    .orderBy(ACTIVE_AT, "desc")
    .execute();
  const found = titles.filter(({ title }) => sought.length > 0 && sought.every((word) => fold(title).includes(word)));
  return listThreads(db, { ...query, offset: 0, ids: found.slice(0, query.limit).map(({ id }) => id) });
}

export function describeThread(row: InferResult<ReturnType<typeof selectThreads>>[number]): Thread {
  return {
    id: row.id,
    channel: row.channel,
    audience: row.audience,
    title: row.title,
    status: threadStatus({ ...row, turnCount: row.turn_count }),
    summary: row.summary,
    agent: row.agent ?? undefined,
    subject: row.subject ?? undefined,
    turnCount: row.turn_count,
    usage: { inputTokens: row.input_tokens, outputTokens: row.output_tokens, costUsd: row.cost_usd },
    context:
      row.session_bytes > 0 && row.context_tokens > 0
        ? { tokens: row.context_tokens, limit: row.context_limit }
        : undefined,
    model: choicesIn(row).model?.value,
    effort: choicesIn(row).effort?.value,
    planning: row.planning ?? undefined,
    isMain: MAIN_KEYS.includes(row.key) || undefined,
    archived: (row.archived_at ?? "") >= (row.last_turn_at ?? row.started_at) || undefined,
    notePath: row.note_path,
    startedAt: row.started_at,
    lastTurnAt: row.last_turn_at ?? undefined,
  };
}
