import type { Db } from "../../database.ts";
import { BYTES } from "../../dialect.ts";
import { required } from "../columns.ts";

/** Holds the agents' private files for a cluster's nodes. On one machine these tables stay empty. */
export async function addFolderCopies(db: Db): Promise<void> {
  await db.schema
    .createTable("folder_copies")
    .addColumn("folder", "text", required)
    .addColumn("part", "text", required)
    .addColumn("origin", "text", required)
    .addColumn("version", "integer", required)
    .addColumn("entries_json", "text", required)
    .addColumn("too_large_on_json", "text", required)
    .addPrimaryKeyConstraint("folder_copies_key", ["folder", "part"])
    .execute();
  await db.schema
    .createTable("folder_chunks")
    .addColumn("folder", "text", required)
    .addColumn("part", "text", required)
    .addColumn("blob", "text", required)
    .addColumn("position", "integer", required)
    .addColumn("bytes", BYTES, required)
    .addColumn("loose_since", "text")
    .addPrimaryKeyConstraint("folder_chunks_key", ["folder", "part", "blob", "position"])
    .execute();
}
