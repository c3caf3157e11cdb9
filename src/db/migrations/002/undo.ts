import type { Db } from "../../database.ts";
import { addToStoredAgents } from "./stored-agents.ts";

/** Has each turn say whether it can be undone, and each agent that it works in place. */
export async function addUndo(db: Db): Promise<void> {
  await db.schema.alterTable("turns").addColumn("undo_state", "text").execute();
  await addToStoredAgents(db, { checkout: "in-place" });
}
