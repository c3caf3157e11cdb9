import type { Db } from "../../database.ts";
import { isPostgres } from "../../dialect.ts";
import { key, required } from "../columns.ts";

/** The table that this replaces held only the model calls that were under way. */
export async function addSpendReservations(db: Db): Promise<void> {
  if (!isPostgres(db)) return;
  await db.schema.dropTable("flights").execute();
  await spendReservationsTable(db).execute();
}

/** On SQLite this table is temporary: its rows die with the daemon, and are not worth a write to disk. */
export function spendReservationsTable(db: Db) {
  return db.schema
    .createTable("spend_reservations")
    .addColumn("id", "text", key)
    .addColumn("node_id", "text", required)
    .addColumn("day", "text", required)
    .addColumn("definition_id", "text", required)
    .addColumn("person", "text", required)
    .addColumn("origin_id", "text", required)
    .addColumn("worst_usd", "double precision", required);
}
