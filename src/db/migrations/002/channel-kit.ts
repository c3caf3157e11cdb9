import type { Db } from "../../database.ts";
import { zero } from "../columns.ts";

export async function addScratchMarks(db: Db): Promise<void> {
  await db.schema.alterTable("channels").addColumn("is_scratch", "integer", zero).execute();
  await db.updateTable("channels").set({ is_scratch: 1 }).where("transport", "=", "http-ui").execute();
}

/** An album's part was in its chat's lane, and in the channel's state until it had been taken. Now the lane alone says. */
export async function dropTakenAlbumParts(db: Db): Promise<void> {
  const pending = await db.deleteFrom("channel_state").where("key", "like", "album:%").returningAll().execute();
  const keys = new Set(pending.map(({ channel, key }) => `${channel} ${key}`));
  const waiting = db.selectFrom("work").select(["id", "lane", "payload_json"]).where("lane", "like", "inbox:%");
  for (const { id, lane, payload_json } of await waiting.execute()) {
    const { chat, media_group_id, message_id } = JSON.parse(payload_json).item.message ?? {};
    if (media_group_id && !keys.has(`${lane.split(":")[1]} album:${chat.id}:${media_group_id}:${message_id}`))
      await db.deleteFrom("work").where("id", "=", id).execute();
  }
}
