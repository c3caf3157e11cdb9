import type { Db } from "../../database.ts";

/** Makes room for the keys of the calls that an unfinished turn has made. */
export async function addCallKeys(db: Db): Promise<void> {
  await db.schema.alterTable("turns").addColumn("call_keys_json", "text").execute();
}
