import { isGroup } from "../core/audience.ts";
import { AGENT } from "../core/message.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { defineLane, type Lanes } from "../queue/lanes.ts";
import { noticeOf, noticesOfRequest } from "./notices.ts";
import { MAIN_KEYS, THREAD_NOT_DELETED, type TurnContext } from "./rows.ts";

/** A page that is being looked at marks a message as read well within this time. */
const GRACE_MS = 3000;
const MOST_LISTED = 200;

/** Holds one message, to which its reader is to be alerted unless they have read it by then. */
export const alertLane = defineLane<{ about: string; tries?: number; isReminder?: boolean }>("alert");

/** Whether a message is news to its reader. A shell or a program that asked has its answer, and so has another agent. */
function isNews(row: Row<"messages">, { from_app, author, sender, callback_json }: TurnContext): boolean {
  const kind = noticeOf(row)?.kind;
  if (kind === "approval" || kind === "hold" || kind === "cap") return true;
  if (kind !== "failure" && row.sender !== AGENT) return false;
  if (author === "agent") return sender.startsWith("callback:") && callback_json === null;
  return author !== "person" || from_app === 1;
}

/** Notes a post in a channel that only the web app shows. A chat app has its own marks and alerts. */
export async function markUnread(tx: Tx, lanes: Lanes, row: Row<"messages">, about: TurnContext): Promise<void> {
  const { id, thread_id, audience, seq } = row;
  if (isGroup(audience) || !isNews(row, about)) return;
  await tx
    .insertInto("unread")
    .values({ thread_id, audience, first_seq: seq, last_id: id })
    .onConflict((conflict) => conflict.columns(["thread_id", "audience"]).doUpdateSet({ last_id: id }))
    .execute();
  const ways = (table: "push_subscriptions" | "chat_accounts") =>
    tx.selectFrom(table).select("person").where("person", "=", audience);
  if (await ways("push_subscriptions").union(ways("chat_accounts")).executeTakeFirst())
    await lanes.add(tx, alertLane(id), { about: about.id }, { dueAt: new Date(Date.now() + GRACE_MS) });
}

export async function isUnread(db: Db, { thread_id, audience, seq }: Row<"messages">): Promise<boolean> {
  const mark = db
    .selectFrom("unread")
    .select("last_id")
    .where((row) => row.and({ thread_id, audience }));
  return (await mark.where("first_seq", "<=", seq).executeTakeFirst()) !== undefined;
}

/** The last unread message of each thread, the latest first. */
export async function listUnread(db: Db, person: string) {
  const rows = await db
    .selectFrom("unread")
    .innerJoin("messages", "messages.id", "unread.last_id")
    .innerJoin("threads", "threads.id", "unread.thread_id")
    .select(["messages.id", "messages.channel", "messages.audience", "messages.thread_id", "key"])
    .select(["threads.channel as threadChannel", "threads.audience as threadAudience"])
    .where("unread.audience", "=", person)
    .where(THREAD_NOT_DELETED)
    .orderBy("seq", "desc")
    .limit(MOST_LISTED)
    .execute();
  return rows.map((row) => {
    const thread = { key: row.key, channel: row.threadChannel, audience: row.threadAudience };
    return { id: row.id, ...placeShowing(row, thread) };
  });
}

type Filed = Pick<Row<"messages">, "channel" | "audience">;

/** Where the web app shows a message. A channel's own page has its main thread, and what was posted to it from elsewhere. */
export function placeShowing(message: Filed & { thread_id: string }, thread: Filed & { key: string }) {
  const isInThread =
    thread.channel === message.channel && thread.audience === message.audience && !MAIN_KEYS.includes(thread.key);
  return { channel: message.channel, threadId: isInThread ? message.thread_id : undefined };
}

/** Clears the threads whose last unread message is one of these, or all. One that has had a later message stays unread. */
export async function markRead(db: Db, person: string, ids?: string[]): Promise<void> {
  await transactIn(db, { tables: ["unread"] }, (tx) =>
    tx
      .deleteFrom("unread")
      .where("audience", "=", person)
      .$if(ids !== undefined, (query) => query.where("last_id", "in", ["", ...(ids ?? [])]))
      .execute(),
  );
}

/** A request that has been decided, wherever that was, is no longer news. */
export async function forgetRequest(tx: Tx, lanes: Lanes, requestId: string): Promise<void> {
  for (const { id, seq, audience } of await noticesOfRequest(tx, requestId)) {
    await tx
      .deleteFrom("unread")
      .where((row) => row.and({ audience, first_seq: seq, last_id: id }))
      .execute();
    await lanes.cancel(tx, alertLane(id));
  }
}
