import type { Db } from "../../database.ts";
import { partOf, required, unique, zero } from "../columns.ts";

export async function addAlerts(db: Db): Promise<void> {
  await db.schema
    .createTable("unread")
    .addColumn("thread_id", "text", partOf("threads.id"))
    .addColumn("audience", "text", required)
    .addColumn("first_seq", "integer", required)
    .addColumn("last_id", "text", required)
    .addPrimaryKeyConstraint("unread_key", ["thread_id", "audience"])
    .execute();
  await db.schema
    .createTable("push_subscriptions")
    .addColumn("sign_in_id", "text", (column) => partOf("tokens.id")(column).primaryKey())
    .addColumn("person", "text", required)
    .addColumn("endpoint", "text", unique)
    .addColumn("keys_json", "text", required)
    .execute();
  await db.schema.alterTable("turns").addColumn("from_app", "integer", zero).execute();
  await db.schema.alterTable("approvals").addColumn("also_in", "text").execute();
  await db.schema.alterTable("approvals").addColumn("decided_by", "text").execute();
}
