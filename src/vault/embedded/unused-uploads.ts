import { EMBEDDED } from "../../core/ports/vaults.ts";
import { type Db, transact } from "../../db/database.ts";
import { logFileDeletion } from "../history/edits.ts";
import { updateFile } from "./files.ts";
import { filesInUse } from "./files-in-use.ts";

const UNUSED_MS = 7 * 24 * 3600_000;
const FILES_PER_PASS = 200;

/** Moves to the trash the uploads that no note has attached, linked to or named for a week. */
export async function trashUnusedUploads(db: Db): Promise<void> {
  const unused = (from: Db) =>
    from
      .selectFrom("stored_files")
      .selectAll()
      .where("unused_since", "<", new Date(Date.now() - UNUSED_MS).toISOString())
      .where("trashed_at", "is", null);
  const uploads = await unused(db).limit(FILES_PER_PASS).execute();
  const used = await filesInUse(db, uploads);
  for (const { path, audience } of uploads) {
    await transact(db, async (tx) => {
      if (!(await unused(tx).where("path", "=", path).executeTakeFirst())) return;
      if (used.has(path)) await updateFile(tx, path).set({ unused_since: new Date().toISOString() }).execute();
      else await logFileDeletion(tx, { vault: EMBEDDED, path, audience }, { kind: "other" });
    });
  }
}
