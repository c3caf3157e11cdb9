import { sql } from "kysely";
import type { Db } from "../../database.ts";
import { required } from "../columns.ts";

/** Adds up the model calls of each day, so that neither a budget nor a report has to. */
export async function addDailySpend(db: Db): Promise<void> {
  await db.schema
    .createTable("daily_spend")
    .addColumn("day", "text", required)
    .addColumn("definition_id", "text", required)
    .addColumn("person", "text", required)
    .addColumn("agent", "text", required)
    .addColumn("input_tokens", "integer", required)
    .addColumn("output_tokens", "integer", required)
    .addColumn("cost_usd", "double precision", required)
    .addPrimaryKeyConstraint("daily_spend_key", ["day", "definition_id", "person"])
    .execute();
  await sql`insert into daily_spend
    select day, definition_id, person, max(agent), sum(input_tokens), sum(output_tokens), sum(cost_usd)
    from spend group by day, definition_id, person`.execute(db);
}
