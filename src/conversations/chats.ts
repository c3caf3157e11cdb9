import { addedChannels } from "../agents/routing.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { partyOf } from "../core/ports/channel.ts";
import { type Db, startsWith, type Tx } from "../db/database.ts";
import { defineLane, type Lanes } from "../queue/lanes.ts";
import { findMessage, findThread, type TurnContext } from "./rows.ts";

// A channel listens in one lane, and has a lane in and a lane out for each chat, so that no chat holds up another.

/** What a chat's lane out holds: a stored message, or words of the channel's own. Without a chat, that of the message's audience is meant. */
export type Sending = {
  chat?: string;
  /** The parts that are left, the ids of those sent, and whether the next may already have reached the chat. */
  progress?: { steps: unknown[]; sent: string[]; isUncertain: boolean };
  /** Why the last attempt was put off. */
  waitsFor?: string;
} & ({ messageId: string; about: string; replyTo?: string } | { text: string; isForAdmitted?: boolean });

/** It also holds the order to take the buttons off a message that was sent, by the service's id for that. */
export type ChatWork = Sending | { chat: string; buttonsOf: string };

/** What a chat's lane in holds: an item as its transport delivered it. */
export interface Inboxed {
  chat: string;
  item: unknown;
  /** When it was stored. */
  at?: number;
  /** The later items that make one message with it, once they have been gathered. */
  joined?: unknown[];
  /** How often fetching its files has failed. */
  progress?: { tries?: number };
}

export const LISTEN = defineLane<object>("listen");
export const INBOX = defineLane<Inboxed>("inbox");
export const CHAT = defineLane<ChatWork>("chat");

export const listenLane = (channel: string) => LISTEN(`${channel}:`);
export const inboxLane = (channel: string, chat: string) => INBOX(`${channel}:${chat}`);
const chatLane = (channel: string, chat = "") => CHAT(`${channel}:${chat}`);

export const channelOfLane = (lane: string) => lane.split(":")[1] ?? "";

/** Makes due whatever a channel's chats have waiting. */
export async function makeChatsDue(tx: Tx, lanes: Lanes, channel: string): Promise<void> {
  const isOurs = [CHAT, INBOX].map((kind) => startsWith("lane", kind(`${channel}:`)));
  const waiting = tx.selectFrom("work").where((row) => row.or(isOurs));
  for (const { lane } of await waiting.select("lane").distinct().execute()) await lanes.makeDue(tx, lane);
}

const KEY = "chat:";

/** The key of the thread that a transport's chat has. */
export const chatKey = (chat: string) => KEY + chat;

export async function chatOfThread(db: Db, channel: string, id: string): Promise<string | undefined> {
  const thread = await findThread(db, id);
  return thread?.channel === channel && thread.key.startsWith(KEY) ? thread.key.slice(KEY.length) : undefined;
}

/** The key in a channel's state that gets a new value whenever someone leaves this chat. */
export const departureKey = (chat: string) => `departure:${partyOf(chat)}`;

/** Changes whenever someone leaves the chat. */
export async function lastDeparture(db: Db, channel: string, chat: string): Promise<string | undefined> {
  const state = db.selectFrom("channel_state").select("value_json");
  return (await state.where((row) => row.and({ channel, key: departureKey(chat) })).executeTakeFirst())?.value_json;
}

/** The chat of `channel` that hears about a message: its own, or the one in which its chain of messages began. */
export async function chatIn(db: Db, channel: string, { id, thread_id, origin_id, audience }: TurnContext) {
  const own = await chatOfThread(db, channel, thread_id);
  if (own !== undefined || origin_id === id) return own;
  const origin = await findMessage(db, origin_id);
  return origin?.audience === audience ? chatOfThread(db, channel, origin.thread_id) : undefined;
}

export async function hasTransport(db: Db, channel: string): Promise<boolean> {
  return (await addedChannels(db, channel)).some(({ transport }) => transport !== "vault");
}

/** Queues something for a channel's transport, if it has one. Says whether it has. */
export async function dispatch(
  tx: Tx,
  lanes: Lanes,
  channel: string,
  sending: ChatWork,
  audience = FIRST_OWNER,
): Promise<boolean> {
  if (!(await hasTransport(tx, channel))) return false;
  await lanes.add(tx, chatLane(channel, sending.chat ?? (audience === FIRST_OWNER ? "" : audience)), sending);
  return true;
}

/** The threads that a person or a group has on one bot, or on several: one, and one more for each topic. */
export function threadsWith(db: Db, party: string, channels: string[]) {
  return db
    .selectFrom("threads")
    .selectAll()
    .where("channel", "in", ["", ...channels])
    .where((row) => row.or([row("key", "=", chatKey(party)), startsWith("key", chatKey(`${party}:`))]));
}
