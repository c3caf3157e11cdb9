import { posix } from "node:path";
import { LINK_FACETS, linkKey } from "../../core/link-spans.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { type Db, transact } from "../../db/database.ts";
import { logFileDeletion } from "../history/edits.ts";
import { updateFile } from "./files.ts";
import type { StoredVault } from "./vault.ts";

const UNUSED_MS = 7 * 24 * 3600_000;
const FILES_PER_PASS = 200;
const NOTES_PER_READ = 2000;
/** Passes every text that holds the path of a stored file. */
const HAS_FILE_PATH = "%/________-____-____-____-%";

/** Moves to the trash the uploads that no note has attached, linked to or named for a week. */
export async function trashUnusedUploads(db: Db, vault: StoredVault): Promise<void> {
  const unused = (from: Db) =>
    from
      .selectFrom("stored_files")
      .select(["path", "name", "audience"])
      .where("unused_since", "<", new Date(Date.now() - UNUSED_MS).toISOString())
      .where("trashed_at", "is", null);
  const uploads = await unused(db).limit(FILES_PER_PASS).execute();
  const inFields = await namedInFields(
    db,
    uploads.map(({ path }) => path),
  );

  async function isWanted({ path, name }: (typeof uploads)[number]): Promise<boolean> {
    const links = db
      .selectFrom("note_facets")
      .select("note_seq")
      .where("name", "=", LINK_FACETS.target)
      .where("value", "in", [linkKey(path), linkKey(JSON.parse(name))]);
    if (inFields.has(path) || (await links.limit(1).executeTakeFirst())) return true;
    return (await vault.query({ search: posix.parse(path).name, limit: 1 })).notes.length > 0;
  }

  for (const upload of uploads) {
    const [{ path, audience }, isKept] = [upload, await isWanted(upload)];
    await transact(db, async (tx) => {
      if (!(await unused(tx).where("path", "=", path).executeTakeFirst())) return;
      if (isKept) await updateFile(tx, path).set({ unused_since: new Date().toISOString() }).execute();
      else await logFileDeletion(tx, { vault: EMBEDDED, path, audience }, { kind: "other" });
    });
  }
}

/** No index has the words of metadata. */
async function namedInFields(db: Db, paths: string[]): Promise<Set<string>> {
  const named = new Set<string>();
  const last =
    paths.length > 0
      ? await db.selectFrom("notes").select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst()
      : undefined;
  for (let after = 0; after < (last?.seq ?? 0); after += NOTES_PER_READ) {
    const notes = await db
      .selectFrom("notes")
      .select("metadata")
      .where((row) => row.between("seq", after + 1, after + NOTES_PER_READ))
      .where("metadata", "like", HAS_FILE_PATH)
      .execute();
    for (const path of paths) if (notes.some(({ metadata }) => metadata.includes(path))) named.add(path);
  }
  return named;
}
