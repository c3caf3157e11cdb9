import type { Db } from "../../database.ts";
import { required } from "../columns.ts";

/** Keeps the ids of threads that are yet to open apart from the settings, whose every change empties the cache. */
export async function addNextThreads(db: Db): Promise<void> {
  await db.schema
    .createTable("next_threads")
    .addColumn("channel", "text", required)
    .addColumn("audience", "text", required)
    .addColumn("thread_id", "text", required)
    .addPrimaryKeyConstraint("next_threads_key", ["channel", "audience"])
    .execute();
}
