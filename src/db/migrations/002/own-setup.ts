import type { Db } from "../../database.ts";

const NO_EXTENSIONS = { skills: [], subagents: [], commands: [], plugins: [] };

/** No stored agent has any of the owner's extensions, and none of its workspace's MCP servers or hooks is approved. */
export async function addOwnSetup(db: Db): Promise<void> {
  await db.schema
    .alterTable("definitions")
    .addColumn("digests_json", "text", (column) => column.notNull().defaultTo("[]"))
    .execute();
  const extended = (json: string | null) => json && JSON.stringify({ ...JSON.parse(json), ...NO_EXTENSIONS });
  const definitions = db.selectFrom("definitions").select(["note_id", "approved_json", "serving_json"]);
  for (const { note_id, approved_json, serving_json } of await definitions.execute()) {
    const specs = { approved_json: extended(approved_json), serving_json: extended(serving_json) };
    await db.updateTable("definitions").set(specs).where("note_id", "=", note_id).execute();
  }
}
