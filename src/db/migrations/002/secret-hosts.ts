import type { Db } from "../../database.ts";

/** Lets a secret variable name the hosts that it is for. Those from before stay plain variables. */
export async function addSecretHosts(db: Db): Promise<void> {
  await db.schema.alterTable("secrets").addColumn("use_json", "text").execute();
}
