import { addedChannels } from "../agents/routing.ts";
import type { Db, Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Sending } from "./chat-lanes.ts";
import { chatLane } from "./chat-lanes.ts";
import type { TurnContext } from "./rows.ts";

const CHAT = "chat:";

/** The key of the thread that a transport's chat has. */
export const chatKey = (chat: string) => CHAT + chat;

export async function chatOfThread(db: Db, channel: string, id: string): Promise<string | undefined> {
  const thread = await db
    .selectFrom("threads")
    .select("key")
    .where((row) => row.and({ id, channel }))
    .executeTakeFirst();
  return thread?.key.startsWith(CHAT) ? thread.key.slice(CHAT.length) : undefined;
}

/** The chat of `channel` that hears about a message: its own, or the one in which its chain of messages began. */
export async function chatIn(db: Db, channel: string, { id, thread_id, origin_id }: TurnContext) {
  const own = await chatOfThread(db, channel, thread_id);
  if (own !== undefined || origin_id === id) return own;
  const origin = await db.selectFrom("messages").select("thread_id").where("id", "=", origin_id).executeTakeFirst();
  return origin && chatOfThread(db, channel, origin.thread_id);
}

/** Queues something for a channel's transport, if it has one. Says whether it has. */
export async function dispatch(tx: Tx, lanes: Lanes, channel: string, sending: Sending): Promise<boolean> {
  const [record] = await addedChannels(tx, channel);
  if (!record || record.transport === "vault") return false;
  await lanes.add(tx, chatLane(channel, sending.chat), sending);
  return true;
}
