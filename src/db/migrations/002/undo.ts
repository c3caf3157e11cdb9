import { sql } from "kysely";
import type { Db } from "../../database.ts";

/** Has each turn say whether it can be undone, and each agent that it works in place. */
export async function addUndo(db: Db): Promise<void> {
  await db.schema.alterTable("turns").addColumn("undo_state", "text").execute();
  for (const column of ["approved_json", "serving_json"] as const)
    await db
      .updateTable("definitions")
      .set(column, sql`'{"checkout":"in-place",' || substr(${sql.ref(column)}, 2)`)
      .execute();
}
