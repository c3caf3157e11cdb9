import type { Db } from "../../database.ts";
import { index, key, required } from "../columns.ts";

export async function createRemoteVaultTables(db: Db): Promise<void> {
  await db.schema
    .createTable("remote_vaults")
    .addColumn("name", "text", key)
    .addColumn("url", "text", required)
    .addColumn("remote_name", "text", required)
    .addColumn("defines", "integer", required)
    .addColumn("history_json", "text", required)
    .addColumn("parents_json", "text", required)
    .addColumn("health_json", "text", required)
    .addColumn("heard_at", "text")
    .addUniqueConstraint("remote_vaults_address", ["url", "remote_name"])
    .execute();
  await db.schema
    .createTable("remote_notes")
    .addColumn("vault", "text", required)
    .addColumn("id", "text", required)
    .addColumn("tag", "text")
    .addColumn("path", "text")
    .addColumn("version", "text", required)
    .addColumn("note_json", "text")
    .addColumn("provenance_json", "text", required)
    .addColumn("tick", "bigint", required)
    .addPrimaryKeyConstraint("remote_notes_key", ["vault", "id"])
    .execute();
  await index(db, "remote_notes", "vault", "tick").execute();
  await index(db, "remote_notes", "path").execute();
}
