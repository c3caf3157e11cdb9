import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import { defineLane } from "../queue/lanes.ts";

// A channel listens in one lane, and has a lane in and a lane out for each chat, so that no chat holds up another.

/** What a chat's lane holds: a stored message, or words of the channel's own. */
export type Sending = { chat?: string } & ({ messageId: string; about: string; replyTo?: string } | { text: string });

/** `progress` is how far earlier attempts came, and `waitsFor` why the last one was put off. */
export type Resumable<Payload> = Payload & { progress?: unknown; waitsFor?: string };

export const LISTEN = defineLane<object>("listen");
export const INBOX = defineLane<Resumable<{ chat: string; item: unknown }>>("inbox");
export const CHAT = defineLane<Resumable<Sending>>("chat");

export const listenLane = (channel: string) => LISTEN(`${channel}:`);
export const inboxLane = (channel: string, chat: string) => INBOX(`${channel}:${chat}`);
export const chatLane = (channel: string, chat = "") => CHAT(`${channel}:${chat}`);

export const channelOfLane = (lane: string) => lane.split(":")[1] ?? "";

/** Makes due whatever a channel's chats have waiting. */
export async function makeChatsDue(tx: Tx, lanes: Lanes, channel: string): Promise<void> {
  const waiting = await tx
    .selectFrom("work")
    .select("lane")
    .distinct()
    .where((row) => row.or([chatLane(channel, "%"), inboxLane(channel, "%")].map((one) => row("lane", "like", one))))
    .execute();
  // To `like`, an underscore in a name is any character.
  for (const { lane } of waiting) if (channelOfLane(lane) === channel) await lanes.makeDue(tx, lane);
}
