import type { Db } from "../../database.ts";

/** Requests get their rules and their diff, threads their own model and plan, and each stored agent an empty `askBefore`. */
export async function addApprovalRules(db: Db): Promise<void> {
  await db.schema.alterTable("approvals").addColumn("always_json", "text").execute();
  await db.schema.alterTable("approvals").addColumn("diff_json", "text").execute();
  await db.schema.alterTable("threads").addColumn("planning", "text").execute();
  await db.schema
    .alterTable("threads")
    .addColumn("choices_json", "text", (column) => column.notNull().defaultTo("{}"))
    .execute();

  const withRules = (json: string | null) => json && JSON.stringify({ ...JSON.parse(json), askBefore: [] });
  const definitions = db.selectFrom("definitions").select(["note_id", "approved_json", "serving_json"]);
  for (const { note_id, approved_json, serving_json } of await definitions.execute()) {
    const specs = { approved_json: withRules(approved_json), serving_json: withRules(serving_json) };
    await db.updateTable("definitions").set(specs).where("note_id", "=", note_id).execute();
  }
}
