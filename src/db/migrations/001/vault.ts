import type { Db } from "../../database.ts";
import { BYTES, withSerialKey } from "../../dialect.ts";
import { createSearchIndex } from "../../search.ts";
import { key, partOf, required, unique } from "../columns.ts";

export async function createVaultTables(db: Db): Promise<void> {
  const { schema } = db;
  const statements = [
    schema.createTable("vault_clock").addColumn("tick", "bigint", required),
    db.insertInto("vault_clock").values({ tick: 0 }),
    schema
      .createTable("notes")
      .$call(withSerialKey("seq"))
      .addColumn("id", "text", unique)
      .addColumn("path", "text", (column) => column.unique())
      .addColumn("tick", "bigint", unique)
      .addColumn("created_at", "text", required)
      .addColumn("updated_at", "text", required)
      .addColumn("content_bytes", "integer", required)
      .addColumn("metadata_bytes", "integer", required)
      .addColumn("preview", "text", required)
      .addColumn("tags", "text", required)
      .addColumn("writer", "text", required)
      .addColumn("foreign_marks", "text", required)
      .addColumn("metadata", "text", required),
    schema
      .createTable("note_contents")
      .addColumn("note_seq", "integer", (column) => partOf("notes.seq")(column).primaryKey())
      .addColumn("content", "text", required),
    schema
      .createTable("note_facets")
      .addColumn("note_seq", "integer", partOf("notes.seq"))
      .addColumn("name", "text", required)
      .addColumn("value", "text", required)
      .addColumn("number", "double precision"),
    schema.createIndex("note_facets_by_value").on("note_facets").columns(["name", "value", "note_seq"]).unique(),
    schema.createIndex("note_facets_by_note").on("note_facets").columns(["note_seq", "name"]),
    schema
      .createTable("deleted_notes")
      .addColumn("id", "text", key)
      .addColumn("tick", "bigint", unique)
      .addColumn("updated_at", "text", required)
      .addColumn("writer", "text", required)
      .addColumn("foreign_marks", "text", required),
    schema.createTable("declared_tags").addColumn("tag", "text", key).addColumn("declaration", "text", required),
    schema
      .createTable("stored_files")
      .addColumn("path", "text", key)
      .addColumn("name", "text", required)
      .addColumn("mime_type", "text", required)
      .addColumn("size", "integer", required),
    schema
      .createTable("stored_chunks")
      .addColumn("path", "text", partOf("stored_files.path"))
      .addColumn("start", "integer", required)
      .addColumn("bytes", BYTES, required)
      .addPrimaryKeyConstraint("stored_chunks_key", ["path", "start"]),
    schema
      .createTable("attachments")
      .$call(withSerialKey("seq"))
      .addColumn("id", "text", required)
      .addColumn("note_seq", "integer", partOf("notes.seq"))
      .addColumn("path", "text", partOf("stored_files.path"))
      .addColumn("mime_type", "text", required)
      .addUniqueConstraint("attachments_once", ["note_seq", "path"]),
    schema.createIndex("attachments_by_path").on("attachments").column("path"),
  ];
  for (const statement of statements) await statement.execute();
  await createSearchIndex(db);
}
