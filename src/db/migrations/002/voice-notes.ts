import type { Db } from "../../database.ts";
import { zero } from "../columns.ts";

export async function addVoiceNotes(db: Db): Promise<void> {
  await db.schema.alterTable("turns").addColumn("awaits_words", "integer", zero).execute();
}
