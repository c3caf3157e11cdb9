import type { ChannelState } from "../core/ports/channel.ts";
import { type Db, startsWith, type Tx, upsert } from "../db/database.ts";
import { lock, type Scope } from "../db/scope.ts";
import { transactIn } from "../db/scoped-writes.ts";

/** The `source` of the messages that come in on a channel. */
export const sourceOf = (channel: string) => `channel:${channel}`;

export function channelState(db: Db, channel: string): ChannelState {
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
