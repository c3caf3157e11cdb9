import { TandemError } from "../../core/errors.ts";
import { storableName } from "../../core/files.ts";
import { MIRRORS, TAGS } from "../../core/ports/vault.ts";
import { createTimeSlicer } from "../../core/time-slices.ts";
import type { Db } from "../../db/database.ts";
import { annotateNote } from "../embedded/notes.ts";
import { loadNote, requireRef, type StoredNote, saveSource } from "../embedded/rows.ts";
import { forText } from "../markdown/long-texts.ts";
import {
  digestOf,
  inodeIn,
  look,
  moveFile,
  readFromDisk,
  removeFile,
  replaceFile,
  requireWritableName,
} from "./disk.ts";
import { type FileRow, fileOfNote, forgetFile, pathOfFile, saveFile } from "./file-rows.ts";
import type { Folder } from "./indexing.ts";
import { forFile, remarksIn } from "./remarks.ts";

// Brings the files up to what a transaction has changed in the index, before it commits.

/** These files are not what the index last saw. Nothing has been written to them. */
export class UnseenEdit extends Error {
  readonly files: string[];

  constructor(files: string[]) {
    super(`${files[0]} has been changed by another program`);
    this.files = files;
  }
}

export async function writeBack(
  tx: Db,
  { name: vault, root }: Pick<Folder, "name" | "root">,
  sinceTick: number,
): Promise<void> {
  const changed = (table: "notes" | "deleted_notes") =>
    tx.selectFrom(table).select("id").where("tick", ">", sinceTick).orderBy("tick").execute();
  const giveWay = createTimeSlicer();
  const isAsSeen = (row: FileRow) => readFromDisk(root, row.file)?.digest === row.digest;

  const removals = (
    await Array.fromAsync(await changed("deleted_notes"), ({ id }) => fileOfNote(tx, vault, id))
  ).filter((row) => row !== undefined);
  const writes = await Array.fromAsync(await changed("notes"), async ({ id }) =>
    plan(tx, await loadNote(tx, await requireRef(tx, vault, id))),
  );

  // All is checked before anything is written, so that a refusal leaves every file as it was.
  await giveWay();
  const old = [...removals, ...writes.flatMap(({ row }) => row ?? [])];
  const taken = writes
    .filter(({ row, file }) => file !== row?.file && isTaken(root, file, row))
    .map(({ file }) => file);
  const unseen = [...old.filter((row) => !isAsSeen(row)).map(({ file }) => file), ...taken];
  if (unseen.length > 0) throw new UnseenEdit(unseen);

  for (const row of removals) {
    removeFile(root, row.file);
    await forgetFile(tx, row);
  }
  for (const { row, file, text, ...columns } of writes) {
    await giveWay();
    const digest = digestOf(text);
    await giveWay();
    const isReplaced =
      digest === row?.digest ||
      replaceFile(root, row?.file ?? file, text, () => (row ? isAsSeen(row) : !look(root, file)));
    if (!isReplaced) throw new UnseenEdit([row?.file ?? file]);
    if (row && row.file !== file) {
      if (isTaken(root, file, row)) throw new UnseenEdit([row.file, file]);
      moveFile(root, row.file, file);
      await forgetFile(tx, row);
    }
    await saveFile(tx, { ...columns, vault, file, digest, stamp: look(root, file) ?? "", problem: null });
  }
}

/** On a file system that ignores case, a note's new name may find its own file. */
function isTaken(root: string, file: string, own?: FileRow): boolean {
  const there = look(root, file);
  return there !== undefined && inodeIn(there) !== (own && inodeIn(look(root, own.file) ?? ""));
}

/** The file that a note is to be. The index takes the tags that this file has, those in its text too. */
async function plan(tx: Db, stored: StoredNote) {
  const { vault, seq, note } = stored;
  const row = await fileOfNote(tx, vault, note.id);
  const isInPlace = row && (note.path === undefined || pathOfFile(row.file) === note.path);
  const file = isInPlace ? row.file : `${note.path ?? `Untitled/${storableName(note.id).replace(/^\./, "_")}`}.md`;
  if (!isInPlace) requireWritableName(file);

  const { remarks, metadata } = forFile(note.metadata, remarksIn(row));
  // Tandem finds its own notes by their ids, also when the folder is indexed anew.
  const id = note.metadata[MIRRORS] === note.id || note.tags.includes(TAGS.thread) ? note.id : undefined;
  const read = forText(note.content);
  const text = await read("writeNoteText", { ...note, id: row ? undefined : id, metadata }, stored.source);

  const { tags, source } = await read("readNoteText", Buffer.from(text), file);
  const stuck = stored.source?.textTags?.find((tag) => tags.includes(tag) && !note.tags.includes(tag));
  if (stuck)
    throw new TandemError("invalid_request", `The tag #${stuck} is written in the text of ${file}. Edit it out there.`);
  await saveSource(tx, seq, source);
  const kept = [...new Set([...note.tags.filter((tag) => tags.includes(tag)), ...tags])];
  if (kept.join() !== note.tags.join()) await annotateNote(tx, { ...stored, note: { ...note, tags: kept } }, {});
  return { row, file, text, ref: note.id, remarks_json: JSON.stringify(remarks) };
}
