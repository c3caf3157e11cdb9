import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";

// A channel listens in one lane, and has a lane in and a lane out for each chat, so that no chat holds up another.

export const listenLane = (channel: string) => `listen:${channel}:`;
export const inboxLane = (channel: string, chat: string) => `inbox:${channel}:${chat}`;
export const chatLane = (channel: string, chat = "") => `chat:${channel}:${chat}`;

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
