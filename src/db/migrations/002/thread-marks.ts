import type { Db } from "../../database.ts";
import { partOf, required } from "../columns.ts";

export async function addThreadMarks(db: Db): Promise<void> {
  await db.schema.alterTable("threads").addColumn("archived_at", "text").execute();
  await db.schema
    .createTable("resets")
    .addColumn("thread_id", "text", partOf("threads.id"))
    .addColumn("after_seq", "integer", required)
    .addPrimaryKeyConstraint("resets_key", ["thread_id", "after_seq"])
    .execute();
}
