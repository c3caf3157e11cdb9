import { isGroup } from "./address.ts";

// Telegram allows about one message a second in a chat, 20 a minute in a group, and 30 a second in all.
const BURST = 3;
const GAP_MS = { person: 1000, group: 3600, all: 40 };

/** Spaces a bot's messages and edits, so that Telegram seldom has to. */
export function createRateLimit() {
  const { now } = Date;
  /** For each chat, when all that it has been sent is paid off. */
  const clearAt = new Map<number, number>();
  let nextOfAll = 0;

  return {
    /** Books a place in a chat, and says how many milliseconds away it is. */
    inChat(chatId: number): number {
      for (const [id, at] of clearAt) if (at <= now()) clearAt.delete(id);
      const gap = isGroup(chatId) ? GAP_MS.group : GAP_MS.person;
      const paidOff = (clearAt.get(chatId) ?? now()) + gap;
      clearAt.set(chatId, paidOff);
      return Math.max(paidOff - BURST * gap - now(), 0);
    },

    /** The same among all chats, for a call whose place in its chat has come. */
    inAll(): number {
      const at = Math.max(nextOfAll, now());
      nextOfAll = at + GAP_MS.all;
      return Math.max(at - now(), 0);
    },

    /** Whether there is room for a preview that would delay no real message. */
    isIdle: (chatId: number) => Math.max(clearAt.get(chatId) ?? 0, nextOfAll - GAP_MS.person) <= now(),
  };
}
