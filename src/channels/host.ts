import { chatKey, chatOfThread, dispatch, makeChatsDue } from "../conversations/chats.ts";
import { MENU } from "../conversations/commands.ts";
import type { Log } from "../core/log.ts";
import type { Bus } from "../core/ports/bus.ts";
import { type Db, type Tx, transact, upsert } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import { faultKey } from "./faults.ts";

export interface HostDeps {
  db: Db;
  lanes: Lanes;
  bus: Bus;
  log: Log;
}

export type Host = ReturnType<typeof createHost>;

/** One channel's part of the daemon: the `ChannelHost` that its transport gets, and what only this folder uses. */
export function createHost({ db, lanes, bus, log }: HostDeps, name: string, stopping: AbortSignal) {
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

    async accepted(prefix: string): Promise<string[]> {
      const rows = await db
        .selectFrom("messages")
        .select("source_id")
        .where("source", "=", source)
        .where(({ eb, fn, lit }) => eb(fn("substr", ["source_id", lit(1), lit(prefix.length)]), "=", prefix))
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
      await db
        .updateTable("threads")
        .set({ key: chatKey(to) })
        .where(({ and, eb, exists, not }) => and([eb("id", "in", keyed(from)), not(exists(keyed(to)))]))
        .execute();
      const allowed = await state.get(`allowed:${from}`);
      const entry = allowed ? { [`allowed:${from}`]: undefined, [`allowed:${to}`]: allowed } : {};
      await state.set({ ...entry, [`moved:${from}`]: to, [faultKey(from)]: undefined });
    },

    /** Queues words of the channel's own, which belong to no thread and reach a stranger too. */
    say: (chat: string, text: string) => transact(db, (tx) => dispatch(tx, lanes, name, { chat, text })),
    /** Has whatever waits after a `RetryLater` try again at once. */
    resume: () => transact(db, (tx) => makeChatsDue(tx, lanes, name)),
    /** Nothing for a thread that is no chat of this channel. */
    chatOf: (threadId: string) => chatOfThread(db, name, threadId),
  };
}

function channelState(db: Db, channel: string) {
  const rows = db.selectFrom("channel_state").select(["key", "value_json"]).where("channel", "=", channel);
  return {
    async get<Value>(key: string): Promise<Value | undefined> {
      const row = await rows.where("key", "=", key).executeTakeFirst();
      return row && JSON.parse(row.value_json);
    },
    async list<Value>(prefix: string): Promise<Map<string, Value>> {
      const found = await rows
        .where(({ eb, fn, lit }) => eb(fn("substr", ["key", lit(1), lit(prefix.length)]), "=", prefix))
        .orderBy("key")
        .execute();
      return new Map(found.map(({ key, value_json }) => [key.slice(prefix.length), JSON.parse(value_json)]));
    },
    set: (changes: Record<string, unknown>) => transact(db, (tx) => changeState(tx, channel, changes)),
    /** Sets `prefix + name`, unless `most` other keys have that prefix. Says whether it did. */
    setIfRoom: (prefix: string, name: string, value: unknown, most: number): Promise<boolean> =>
      transact(db, async (tx) => {
        const taken = await channelState(tx, channel).list(prefix);
        if (!taken.has(name) && taken.size >= most) return false;
        await changeState(tx, channel, { [prefix + name]: value });
        return true;
      }),
  };
}

export async function changeState(tx: Tx, channel: string, changes: Record<string, unknown>): Promise<void> {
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
