import type { Db } from "../../database.ts";
import { index } from "../columns.ts";

/** Has a claim name the token or client that made it. One from before takes its session's. */
export async function addClaimHolders(db: Db): Promise<void> {
  await db.schema.alterTable("offers").addColumn("principal_id", "text").execute();
  await index(db, "offers", "principal_id").execute();
  await db
    .updateTable("offers")
    .set((offer) => ({
      principal_id: offer
        .selectFrom("attached_sessions")
        .select("attached_sessions.principal_id")
        .whereRef("attached_sessions.id", "=", "offers.claimed_by")
        .limit(1),
    }))
    .where("claimed_at", "is not", null)
    .execute();
}
