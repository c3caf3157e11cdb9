import type { Db } from "../../database.ts";
import { zero } from "../columns.ts";

/** Lets a secret follow a rename without its key, and tells a removed agent's secrets from the next one's. */
export async function addSecretOwners(db: Db): Promise<void> {
  await db.schema.alterTable("secrets").addColumn("sealed_for", "text").execute();
  await db.schema.alterTable("secrets").addColumn("for_next_agent", "integer", zero).execute();
}
