import type { Db } from "../../database.ts";
import { withSerialKey } from "../../dialect.ts";
import { index, required } from "../columns.ts";

export async function addNoteHistory(db: Db): Promise<void> {
  for (const statement of statements(db)) await statement.execute();
}

function* statements(db: Db) {
  const log = (name: string) =>
    db.schema
      .createTable(name)
      .$call(withSerialKey("seq"))
      .addColumn("vault", "text", required)
      .addColumn("audience", "text", required)
      .addColumn("at", "text", required)
      .addColumn("writer", "text", required)
      .addColumn("message_id", "text");
  yield log("note_edits")
    .addColumn("note_id", "text", required)
    .addColumn("action", "text", required)
    .addColumn("version", "integer", required)
    .addColumn("path", "text")
    .addColumn("before_json", "text")
    .addColumn("content_json", "text");
  yield index(db, "note_edits", "vault", "note_id", "seq");
  yield index(db, "note_edits", "vault", "action", "seq");
  // Each new file in a folder is looked up among the deletions.
  yield index(db, "note_edits", "vault", "action", "path", "seq");
  yield index(db, "note_edits", "message_id");

  yield log("deleted_tags").addColumn("tag", "text", required).addColumn("before_json", "text", required);
  yield db.schema.alterTable("stored_files").addColumn("trashed_at", "text");
}
