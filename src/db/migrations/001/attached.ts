import type { Db } from "../../database.ts";
import { withSerialKey } from "../../dialect.ts";
import { partOf, required } from "../columns.ts";

export async function createAttachedTables(db: Db): Promise<void> {
  await db.schema
    .createTable("offers")
    .$call(withSerialKey("seq"))
    .addColumn("message_id", "text", (column) => partOf("messages.id")(column).unique())
    .addColumn("claimed_at", "text")
    .addColumn("claimed_by", "text")
    .execute();
  await db.schema
    .createTable("attached_sessions")
    .addColumn("channel", "text", required)
    .addColumn("id", "text", required)
    .addColumn("via", "text", required)
    .addColumn("client", "text", required)
    .addColumn("principal_id", "text")
    .addColumn("answers", "integer", required)
    .addColumn("connected_at", "text", required)
    .addColumn("live_until", "text", required)
    .addPrimaryKeyConstraint("attached_sessions_key", ["channel", "id"])
    .execute();
  await db.schema
    .createTable("relays")
    .addColumn("approval_id", "text", (column) => partOf("approvals.id")(column).primaryKey())
    .addColumn("channel", "text", required)
    .addColumn("session", "text")
    .addColumn("request_id", "text", required)
    .execute();
}
