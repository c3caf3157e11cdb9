import type { Db } from "../db/database.ts";
import type { Row } from "../db/tables/work.ts";
import { chatKey } from "./chats.ts";
import { type Inbound, isScratch, SCRATCH } from "./rows.ts";

// A chat shows more than its own thread's turns: posts by jobs and other agents, and messages that failed.
// Each is listed here until a turn has put it into the session of that chat's thread.

const MOST_TOLD = 20;

type Post = Pick<Row<"messages">, "id" | "channel" | "thread_id">;

/** Notes a message of the thread itself that its session does not have. */
export async function markUnseen(db: Db, messageId: string, thread: Row<"threads">): Promise<void> {
  await insert(db, messageId, thread.channel, thread.key);
}

/** Notes a post that has appeared in a channel, or in one of its chats, unless it came from the thread there. */
export async function markPosted(db: Db, { id, channel, thread_id }: Post, chat?: string): Promise<void> {
  const from = await db.selectFrom("threads").select(["channel", "key"]).where("id", "=", thread_id).executeTakeFirst();
  const key = chat === undefined ? "" : chatKey(chat);
  const isOwn = from?.channel === channel && (chat === undefined || from.key === key);
  if (from && !isOwn) await insert(db, id, channel, key);
}

function insert(db: Db, message_id: string, channel: string, thread_key: string) {
  return db
    .insertInto("unseen")
    .values({ message_id, channel, thread_key })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** What went to no particular chat is for the channel's next thread that is no chat either, and that a person writes in. */
function unseenIn(db: Db, thread: Row<"threads">, isByPerson = true) {
  const key = isScratch(thread) ? thread.key.slice(SCRATCH.length) : thread.key;
  const isLooseFor = key === "" || (isByPerson && !key.startsWith(chatKey("")));
  return db
    .selectFrom("unseen")
    .innerJoin("messages", "messages.id", "unseen.message_id")
    .where("unseen.channel", "=", thread.channel)
    .where("thread_key", "in", isLooseFor ? [thread.key, ""] : [thread.key]);
}

/** The latest messages that a thread's chat shows and its session lacks, oldest first, and whether there are more. */
export async function listUnseen(db: Db, thread: Row<"threads">, { id, author }: Inbound) {
  const rows = await unseenIn(db, thread, author === "person")
    .innerJoin("threads", "threads.id", "messages.thread_id")
    .selectAll("messages")
    .select("threads.agent")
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
  const seen = unseenIn(db, thread)
    .select("message_id")
    .where((row) => row.or([row("message_id", "in", ids), row("seq", "<", first.seq)]));
  await db.deleteFrom("unseen").where("message_id", "in", seen).execute();
}
