import type { Db } from "../../database.ts";
import { isPostgres } from "../../dialect.ts";
import { key, required, unique } from "../columns.ts";

export async function createClusterTables(db: Db): Promise<void> {
  await db.schema
    .createTable("nodes")
    .addColumn("id", "text", key)
    .addColumn("name", "text", unique)
    .addColumn("role", "text", required)
    .addColumn("state", "text", required)
    .addColumn("version", "text", required)
    .addColumn("started_at", "text", required)
    .addColumn("max_turns", "integer", required)
    .addColumn("shared_root", "text", required)
    .addColumn("time_zone", "text", required)
    .execute();
  await db.schema
    .createTable("homes")
    .addColumn("lane", "text", key)
    .addColumn("node_id", "text", required)
    .addColumn("files_node_id", "text")
    .execute();
  if (isPostgres(db)) await flightsTable(db).execute();
}

/** On SQLite this table is temporary: its rows die with the daemon, and are not worth a write to disk. */
export function flightsTable(db: Db) {
  return db.schema
    .createTable("flights")
    .addColumn("id", "text", key)
    .addColumn("node_id", "text", required)
    .addColumn("day", "text", required)
    .addColumn("definition_id", "text", required)
    .addColumn("origin_id", "text", required)
    .addColumn("worst_usd", "double precision", required);
}
