import type { Db } from "../../database.ts";
import { key, partOf, required } from "../columns.ts";

export async function createChannelTables(db: Db): Promise<void> {
  await db.schema
    .createTable("channels")
    .addColumn("name", "text", key)
    .addColumn("transport", "text", required)
    .addColumn("config_json", "text", required)
    .addColumn("identity", "text", (column) => column.unique())
    .execute();
  await db.schema
    .createTable("channel_state")
    .addColumn("channel", "text", partOf("channels.name"))
    .addColumn("key", "text", required)
    .addColumn("value_json", "text", required)
    .addPrimaryKeyConstraint("channel_state_key", ["channel", "key"])
    .execute();
}
