import type { Agent } from "../core/agent.ts";
import { only } from "../core/audience.ts";
import { within } from "../db/audience.ts";
import type { Db, Row } from "../db/database.ts";
import { chatKey } from "./chats.ts";
import { findInbound, findThread, type Inbound, isScratch, SCRATCH, THREAD_NOT_DELETED } from "./rows.ts";

// A chat shows more than its own thread's turns: posts by jobs and other agents, and messages that failed.
// Each is listed here until a turn has put it into the session of that chat's thread.

const MOST_TOLD = 20;

type Post = Pick<Row<"messages">, "id" | "channel" | "thread_id" | "in_reply_to" | "audience">;

/** Notes a message of the thread itself that its session does not have. */
export async function markUnseen(db: Db, messageId: string, thread: Row<"threads">): Promise<void> {
  await insert(db, messageId, thread.channel, thread.key);
}

/** As `markUnseen`, for a message and its replies. */
export async function markExchangeUnseen(db: Db, messageId: string, thread: Row<"threads">): Promise<void> {
  const replies = await db.selectFrom("messages").select("id").where("in_reply_to", "=", messageId).execute();
  for (const { id } of [{ id: messageId }, ...replies]) await markUnseen(db, id, thread);
}

/**
 * Notes a post that has appeared in a channel, or in one of its chats, unless the thread there wrote it. In a channel of
 * many threads, what a job or a program had posted from one of them is news to the next.
 */
export async function markPosted(db: Db, post: Post, chat?: string): Promise<void> {
  const { id, channel, thread_id, in_reply_to } = post;
  const from = await findThread(db, thread_id);
  const key = chat === undefined ? "" : chatKey(chat);
  if (!from || (from.channel === channel && unscratched(from) === key)) return;
  // A notice to the owner about someone else's work can quote their tool call, which is not for the owner's sessions.
  if (from.audience !== post.audience) return;
  if (from.channel === channel && chat === undefined) {
    const asked = await findInbound(db, in_reply_to ?? "");
    if (asked?.author !== "schedule" && asked?.author !== "automation") return;
  }
  await insert(db, id, channel, key);
}

const unscratched = (thread: Row<"threads">) => (isScratch(thread) ? thread.key.slice(SCRATCH.length) : thread.key);

function insert(db: Db, message_id: string, channel: string, thread_key: string) {
  return db
    .insertInto("unseen")
    .values({ message_id, channel, thread_key })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/**
 * The rows for one thread. Those with an empty key are for the channel as a whole: they go to its main thread or, if it
 * has none, to the next one that a person starts. A transport's chats get only their own.
 */
function unseenIn(db: Db, thread: Row<"threads">, isNewByPerson = true) {
  const key = unscratched(thread);
  const getsChannelPosts = key === "" || (isNewByPerson && !key.startsWith(chatKey("")));
  return db
    .selectFrom("unseen")
    .innerJoin("messages", "messages.id", "unseen.message_id")
    .where("unseen.channel", "=", thread.channel)
    .where(within(only(thread.audience), "messages.audience"))
    .where("thread_key", "in", getsChannelPosts ? [thread.key, ""] : [thread.key]);
}

/** The latest messages that a thread's chat shows and its session lacks, oldest first, and whether there are more. */
export async function listUnseen(db: Db, thread: Row<"threads">, { id, author }: Inbound, { mode }: Agent) {
  const rows = await unseenIn(
    db,
    thread,
    mode === "multi-threaded" && author === "person" && thread.session_id === null,
  )
    .innerJoin("threads", "threads.id", "messages.thread_id")
    .selectAll("messages")
    .select("threads.agent")
    .where(THREAD_NOT_DELETED)
    .where("seq", ">", thread.recall_after)
    .where("messages.id", "!=", id)
    .orderBy("seq", "desc")
    .limit(MOST_TOLD + 1)
    .execute();
  return { messages: rows.slice(0, MOST_TOLD).reverse(), hasMore: rows.length > MOST_TOLD };
}

/** The thread's session now has these, and has been told that there were others before them. */
export async function markSeen(db: Db, thread: Row<"threads">, told: Pick<Row<"messages">, "id" | "seq">[]) {
  const [first] = told;
  if (!first) return;
  const ids = told.map(({ id }) => id);
  // On PostgreSQL, an earlier post may have been committed after the list was read.
  const passedOver = told.length >= MOST_TOLD ? first.seq - 1 : thread.recall_after;
  const seen = unseenIn(db, thread)
    .select("message_id")
    .where((row) => row.or([row("message_id", "in", ids), row("seq", "<=", passedOver)]));
  await db.deleteFrom("unseen").where("message_id", "in", seen).execute();
}
