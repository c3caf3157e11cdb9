import type { Db } from "../../database.ts";
import { withSerialKey } from "../../dialect.ts";
import { createSliceIndex } from "../../search.ts";
import { partOf, required } from "../columns.ts";

/** A long note that is indexed whole already stays so, until its next change. */
export async function addSlicedSearch(db: Db): Promise<void> {
  await db.schema
    .createTable("unindexed_notes")
    .$call(withSerialKey("id"))
    .addColumn("note_seq", "integer", (column) => partOf("notes.seq")(column).unique())
    .addColumn("slices_done", "integer", required)
    .execute();
  await createSliceIndex(db);
}
