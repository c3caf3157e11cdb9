import type { Db } from "../../database.ts";
import { addToStoredAgents } from "./stored-agents.ts";

const NO_EXTENSIONS = { skills: [], subagents: [], commands: [], plugins: [] };

/** No stored agent has any of the owner's extensions, and none of its workspace's MCP servers or hooks is approved. */
export async function addOwnSetup(db: Db): Promise<void> {
  await db.schema
    .alterTable("definitions")
    .addColumn("digests_json", "text", (column) => column.notNull().defaultTo("[]"))
    .execute();
  await addToStoredAgents(db, NO_EXTENSIONS);
}
