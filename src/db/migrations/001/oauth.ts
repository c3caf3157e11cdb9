import type { Db } from "../../database.ts";
import { index, required } from "../columns.ts";

export async function createOAuthTables(db: Db): Promise<void> {
  await db.schema
    .createTable("oauth_records")
    .addColumn("kind", "text", required)
    .addColumn("id", "text", required)
    .addColumn("grant_id", "text")
    .addColumn("payload_json", "text", required)
    .addColumn("created_at", "text", required)
    .addColumn("expires_at", "text")
    .addColumn("consumed_at", "text")
    .addPrimaryKeyConstraint("oauth_records_key", ["kind", "id"])
    .execute();
  await index(db, "oauth_records", "grant_id").execute();
}
