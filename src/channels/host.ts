import { randomUUID } from "node:crypto";
import { chatKey, chatOfThread, departureKey, dispatch, makeChatsDue, partyOf } from "../conversations/chats.ts";
import { MENU } from "../conversations/commands.ts";
import type { ChannelState } from "../core/ports/channel.ts";
import { type Db, startsWith, type Tx, transact, upsert } from "../db/database.ts";
import { lock, type Scope } from "../db/scope.ts";
import { transactIn } from "../db/scoped-writes.ts";
import type { Basics } from "../queue/lanes.ts";
import { faultKey } from "./faults.ts";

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
  const source = `channel:${name}`;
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

function channelState(db: Db, channel: string): ChannelState {
  const rows = db.selectFrom("channel_state").select(["key", "value_json"]).where("channel", "=", channel);
  return {
    async get(key) {
      const row = await rows.where("key", "=", key).executeTakeFirst();
      return row && JSON.parse(row.value_json);
    },
    async list(prefix) {
      const found = await rows.where(startsWith("key", prefix)).orderBy("key").execute();
      return new Map(found.map(({ key, value_json }) => [key.slice(prefix.length), JSON.parse(value_json)]));
    },
    set: (changes) => transactIn(db, CHANNEL_SCOPE, (tx) => saveChannelState(tx, channel, changes)),
  };
}

/** For what a channel notes down as it receives and shows messages. */
export const CHANNEL_SCOPE: Scope = { tables: ["work", "channel_state"] };

export async function saveChannelState(tx: Tx, channel: string, changes: Record<string, unknown>): Promise<void> {
  await lock(tx, `state-of:${channel}`);
  for (const [key, value] of Object.entries(changes)) {
    if (value === undefined) {
      await tx
        .deleteFrom("channel_state")
        .where((row) => row.and({ channel, key }))
        .execute();
    } else {
      const value_json = JSON.stringify(value);
      await upsert(tx, "channel_state", { channel, key }, { value_json });
    }
  }
}
