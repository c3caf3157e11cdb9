import type { Db } from "../../database.ts";
import { partOf, required } from "../columns.ts";

export async function addDeletedFiles(db: Db): Promise<void> {
  await db.schema
    .createTable("deleted_files")
    .addColumn("path", "text", (column) => partOf("stored_files.path")(column).primaryKey())
    .addColumn("vault", "text", required)
    .addColumn("audience", "text", required)
    .addColumn("at", "text", required)
    .addColumn("writer", "text", required)
    .addColumn("note_id", "text")
    .addColumn("copy_of", "text")
    .execute();
}
