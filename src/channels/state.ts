import type { ChannelState } from "../core/ports/channel.ts";
import { type Db, type Tx, transact } from "../db/database.ts";

export function channelState(db: Db, channel: string): ChannelState {
  const rows = db.selectFrom("channel_state").select(["key", "value_json"]).where("channel", "=", channel);
  return {
    async get(key) {
      const row = await rows.where("key", "=", key).executeTakeFirst();
      return row && JSON.parse(row.value_json);
    },
    async list(prefix) {
      const found = await rows
        .where(({ eb, fn, lit }) => eb(fn("substr", ["key", lit(1), lit(prefix.length)]), "=", prefix))
        .orderBy("key")
        .execute();
      return new Map(found.map(({ key, value_json }) => [key.slice(prefix.length), JSON.parse(value_json)]));
    },
    set: (changes) => transact(db, (tx) => changeState(tx, channel, changes)),
    setIfRoom: (prefix, name, value, most) =>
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
      await tx
        .insertInto("channel_state")
        .values({ channel, key, value_json })
        .onConflict((conflict) => conflict.columns(["channel", "key"]).doUpdateSet({ value_json }))
        .execute();
    }
  }
}
