import type { Db } from "../../database.ts";

/** Gives each stored agent, as approved and as served, these fields. */
export async function addToStoredAgents(db: Db, fields: object): Promise<void> {
  const extended = (json: string | null) => json && JSON.stringify({ ...JSON.parse(json), ...fields });
  const definitions = db.selectFrom("definitions").select(["note_id", "approved_json", "serving_json"]);
  for (const { note_id, approved_json, serving_json } of await definitions.execute()) {
    const specs = { approved_json: extended(approved_json), serving_json: extended(serving_json) };
    await db.updateTable("definitions").set(specs).where("note_id", "=", note_id).execute();
  }
}
