import type { Db } from "../../database.ts";

/** Gives each stored agent an empty `askBefore`. */
export async function addApprovalRules(db: Db): Promise<void> {
  const withRules = (json: string | null) => json && JSON.stringify({ ...JSON.parse(json), askBefore: [] });
  const definitions = db.selectFrom("definitions").select(["note_id", "approved_json", "serving_json"]);
  for (const { note_id, approved_json, serving_json } of await definitions.execute()) {
    const specs = { approved_json: withRules(approved_json), serving_json: withRules(serving_json) };
    await db.updateTable("definitions").set(specs).where("note_id", "=", note_id).execute();
  }
}
