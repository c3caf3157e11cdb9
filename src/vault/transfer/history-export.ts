import { WriteEntry } from "tar";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import type { Db } from "../../db/database.ts";
import { readChunks } from "../embedded/files.ts";
import { findNote } from "../embedded/rows.ts";
import { deletedFilesIn, editsIn } from "../history/edits.ts";
import { versionsOf } from "../history/versions.ts";
import { createNamer, splitExtension } from "./names.ts";
import { writeNoteFile } from "./note-file.ts";

/**
 * An audience's earlier versions and trash, as entries of an archive. Each note has a folder with a file for each
 * version, under `versions` or, if it is deleted, under `trash`. The files that are in the trash lie in `files`.
 */
export async function* historyEntries(db: Db, audience: string): AsyncIterable<WriteEntry> {
  const { fileFor } = createNamer();
  const files = new Map<string, string>();

  async function* storedFile(path: string): AsyncIterable<WriteEntry> {
    if (files.has(path)) return;
    const stored = await db
      .selectFrom("stored_files")
      .select(["name", "size"])
      .where("path", "=", path)
      .executeTakeFirst();
    if (!stored) return;
    const { name, size } = stored;
    const file = fileFor(["files"], ...splitExtension(JSON.parse(name)));
    files.set(path, file);
    yield new WriteEntry({ ...header(file), size }, readChunks(db, { path }));
  }

  const edited = editsIn(db, EMBEDDED).select("note_id").distinct().where("audience", "=", audience).orderBy("note_id");
  for (const { note_id: id } of await edited.execute()) {
    const found = (await findNote(db, EMBEDDED, id))?.note;
    // An id can also be another note's path.
    const current = found?.id === id ? found : undefined;
    let folders: string[] | undefined;
    for await (const { version } of versionsOf(db, EMBEDDED, id, current)) {
      if (version.edit.audience !== audience) continue;
      const paths = version.attachments?.map(({ path }) => path) ?? [];
      for (const path of paths) yield* storedFile(path);
      folders ??= [current ? "versions" : "trash", ...(version.path?.split("/") ?? ["Untitled", id])];
      const file = fileFor(folders, String(version.edit.version), ".md");
      const note = { ...version, audience, order: 0, attachments: paths.flatMap((path) => files.get(path) ?? []) };
      yield new WriteEntry(header(file, new Date(version.updatedAt)), writeNoteFile(note, file));
    }
  }
  for (const { path } of await deletedFilesIn(db, EMBEDDED).select("path").where("audience", "=", audience).execute())
    yield* storedFile(path);
}

const header = (file: string, mtime = new Date()) => ({ path: `tandem-history/${file}`, mode: 0o600, mtime });
