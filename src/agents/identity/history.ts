import type { Db, Tx } from "../../db/database.ts";

/** The columns that say which agent, or which channel, a part of a conversation is filed under. */
const NAME_COLUMNS = [
  ["threads", "channel"],
  ["threads", "agent"],
  ["messages", "channel"],
  ["turns", "answer_channel"],
  ["turns", "notice_channel"],
  ["unseen", "channel"],
  ["approvals", "agent"],
  ["approvals", "channel"],
  ["approvals", "also_in"],
  ["relays", "channel"],
  ["spend", "agent"],
  ["daily_spend", "agent"],
] as const;

interface Callback {
  channel: string;
  answerChannel?: string;
  next?: Callback;
}

/** Files an agent's threads, messages, approvals and spend under another name, which must have none. */
export async function moveHistory(tx: Tx, from: string, to: string): Promise<void> {
  // A channel's only thread is titled after it.
  await tx
    .updateTable("threads")
    .set({ title: to })
    .where((row) => row.and({ channel: from, key: "", title: from }))
    .execute();
  for (const [table, column] of NAME_COLUMNS) {
    await tx
      .updateTable(table)
      .set({ [column]: to })
      .where(tx.dynamic.ref(column), "=", from)
      .execute();
  }
  // A message that is sent again with its id is a repeat for this agent, and news for the next.
  await tx
    .updateTable("messages")
    .set({ source: `api:${to}` })
    .where("source", "=", `api:${from}`)
    .execute();
  await moveCallbacks(tx, from, to);
  // A process may have been started ahead for that thread.
  await tx.deleteFrom("next_threads").where("channel", "=", from).execute();
}

async function moveCallbacks(tx: Tx, from: string, to: string): Promise<void> {
  const renamed = (name: string) => (name === from ? to : name);
  const moved = ({ channel, answerChannel, next, ...rest }: Callback): Callback => ({
    ...rest,
    channel: renamed(channel),
    answerChannel: answerChannel && renamed(answerChannel),
    next: next && moved(next),
  });
  const naming = tx
    .selectFrom("turns")
    .select(["message_id", "callback_json"])
    .where("callback_json", "like", `%"${from}"%`);
  for (const { message_id, callback_json } of await naming.execute()) {
    await tx
      .updateTable("turns")
      .set({ callback_json: JSON.stringify(moved(JSON.parse(callback_json ?? "{}"))) })
      .where("message_id", "=", message_id)
      .execute();
  }
}

/** The messages in the channel of this name, and in the threads that the agent of this name has on other channels. */
export function messagesOf(db: Db, name: string) {
  const threads = db.selectFrom("threads").select("id").where("agent", "=", name);
  return db.selectFrom("messages").where((row) => row.or([row("channel", "=", name), row("thread_id", "in", threads)]));
}

/** Whether a thread under this name is not the definition's. An import brings threads before their agent is in service. */
export async function hasOthersThreads(db: Db, name: string, definitionId: string): Promise<boolean> {
  const thread = await db
    .selectFrom("threads")
    .select("id")
    .where((row) => row.or({ channel: name, agent: name }))
    .where((row) => row.or([row("definition_id", "is", null), row("definition_id", "!=", definitionId)]))
    .limit(1)
    .executeTakeFirst();
  return thread !== undefined;
}
