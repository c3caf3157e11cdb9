import type { Db } from "../../database.ts";
import { addToStoredAgents } from "./stored-agents.ts";

/** Requests get their rules and their diff, threads their own model and plan, and each stored agent an empty `askBefore`. */
export async function addApprovalRules(db: Db): Promise<void> {
  await db.schema.alterTable("approvals").addColumn("always_json", "text").execute();
  await db.schema.alterTable("approvals").addColumn("diff_json", "text").execute();
  await db.schema.alterTable("threads").addColumn("planning", "text").execute();
  await db.schema
    .alterTable("threads")
    .addColumn("choices_json", "text", (column) => column.notNull().defaultTo("{}"))
    .execute();

  await addToStoredAgents(db, { askBefore: [] });
}
