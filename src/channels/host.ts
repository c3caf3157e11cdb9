import { randomUUID } from "node:crypto";
import { chatKey, chatOfThread, departureKey, dispatch, makeChatsDue } from "../conversations/chats.ts";
import { MENU } from "../core/commands.ts";
import { partyOf } from "../core/ports/channel.ts";
import { startsWith, transact } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import type { Basics } from "../queue/lanes.ts";
import { noteRefusal } from "./deliveries.ts";
import { faultKey } from "./faults.ts";
import { CHANNEL_SCOPE, channelState, saveChannelState, sourceOf } from "./state.ts";

export type HostDeps = Basics<"db" | "lanes" | "bus" | "log">;

export type Host = ReturnType<typeof createHost>;

/** One channel's part of the daemon: the `ChannelHost` that its transport gets, and what only this folder uses. */
export function createHost(
  { db, lanes, bus, log }: HostDeps,
  name: string,
  stopping: AbortSignal,
  groupPrefix?: string,
) {
  const state = channelState(db, name);
  const source = sourceOf(name);
  return {
    name,
    log,
    bus,
    state,
    stopping,
    source,
    commands: MENU,

    isGroup: (id: string) => groupPrefix !== undefined && id.startsWith(groupPrefix),

    /** A chat by its present id, if its group has moved. */
    async currentChat(chat: string): Promise<string> {
      const party = partyOf(chat);
      return `${(await state.get(`moved:${party}`)) ?? party}${chat.slice(party.length)}`;
    },

    async accepted(prefix: string): Promise<string[]> {
      const rows = await db
        .selectFrom("messages")
        .select("source_id")
        .where("source", "=", source)
        .where(startsWith("source_id", prefix))
        .orderBy("seq")
        .execute();
      return rows.map(({ source_id }) => source_id);
    },

    async latestMeta(chat: string): Promise<Record<string, string> | undefined> {
      const threads = db
        .selectFrom("threads")
        .select("id")
        .where((row) => row.and({ channel: name, key: chatKey(chat) }));
      const messages = db
        .selectFrom("messages")
        .select("extra_json")
        .where("thread_id", "in", threads)
        .where("source", "=", source);
      const latest = await messages.orderBy("seq", "desc").limit(1).executeTakeFirst();
      return latest && JSON.parse(latest.extra_json);
    },

    async admitted(): Promise<Map<string, Date>> {
      const entries = await state.list<{ since: string }>("allowed:");
      return new Map([...entries].map(([id, { since }]) => [id, new Date(since)]));
    },

    noteRefusal: (summary: string, reason: string) =>
      transactIn(db, CHANNEL_SCOPE, (tx) => noteRefusal(tx, name, summary, reason)),

    async moveGroup(from: string, to: string): Promise<void> {
      const keyed = (chat: string) =>
        db
          .selectFrom("threads")
          .select("id")
          .where((row) => row.and({ channel: name, key: chatKey(chat) }));
      const ofThisService = db.selectFrom("channels").select("transport").where("name", "=", name);
      await db
        .insertInto("chat_accounts")
        .columns(["transport", "party", "person"])
        .expression(
          db
            .selectFrom("chat_accounts")
            .select(({ val }) => ["transport", val(to).as("party"), "person"])
            .where("party", "=", from)
            .where("transport", "in", ofThisService),
        )
        .onConflict((conflict) => conflict.doNothing())
        .execute();
      await db
        .updateTable("threads")
        .set({ key: chatKey(to) })
        .where(({ and, eb, exists, not }) => and([eb("id", "in", keyed(from)), not(exists(keyed(to)))]))
        .execute();
      const allowed = await state.get(`allowed:${from}`);
      const entry = allowed ? { [`allowed:${from}`]: undefined, [`allowed:${to}`]: allowed } : {};
      const departure = await state.get(departureKey(from));
      if (departure) await state.set({ [departureKey(from)]: undefined, [departureKey(to)]: departure });
      await state.set({ ...entry, [`moved:${from}`]: to, [faultKey(from)]: undefined });
    },

    async noteDeparture(group: string): Promise<void> {
      // Anyone can add a bot to a group, so nothing is stored for one that has no thread.
      const threads = db.selectFrom("threads").select("id").where("channel", "=", name);
      const hasThread = await threads
        .where(startsWith("key", chatKey(group)))
        .limit(1)
        .executeTakeFirst();
      if (hasThread) await state.set({ [departureKey(group)]: randomUUID() });
    },

    /** Queues words of the channel's own, which belong to no thread and reach a stranger too. */
    say: (chat: string, text: string) => transact(db, (tx) => dispatch(tx, lanes, name, { chat, text })),
    /** Sets the key `prefix + id`, unless `most` other keys have that prefix. Says whether it did. */
    setIfRoom: (prefix: string, id: string, value: unknown, most: number): Promise<boolean> =>
      transact(db, async (tx) => {
        const taken = await channelState(tx, name).list(prefix);
        if (!taken.has(id) && taken.size >= most) return false;
        await saveChannelState(tx, name, { [prefix + id]: value });
        return true;
      }),
    /** Has whatever waits after a `RetryLater` try again at once. */
    resume: () => transact(db, (tx) => makeChatsDue(tx, lanes, name)),
    /** Undefined for a thread that is no chat of this channel. */
    chatOf: (threadId: string) => chatOfThread(db, name, threadId),
  };
}
