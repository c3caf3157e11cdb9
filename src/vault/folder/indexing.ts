import { randomUUID } from "node:crypto";
import { basename, extname } from "node:path";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import mime from "mime";
import { hasCode, ignoring, isRefusal, messageOf } from "../../core/errors.ts";
import { foldName } from "../../core/link-spans.ts";
import { parse } from "../../core/parse.ts";
import { MIRRORS, type NewFile, type Note, type NoteDraft, TAGS, type Writer } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { attach, detach, findLinkedFile, listFile } from "../embedded/files.ts";
import { type Change, createNote, removeNote, reviseNote } from "../embedded/notes.ts";
import { findNote, loadNote, requireRef, resolveRef, type StoredNote, saveSource } from "../embedded/rows.ts";
import { deletionsIn } from "../history/versions.ts";
import { noteDraft } from "../input.ts";
import { forText } from "../markdown/long-texts.ts";
import { applyPatch, BLANK, draftAsPatch, type NoteBody } from "../patch.ts";
import { inodeIn, isNoteFile, readFromDisk, sizeIn, withoutChangeTime } from "./disk.ts";
import { type FileRow, fileRows, forgetFile, pathOfFile, saveFile } from "./file-rows.ts";
import { addRemarks, forIndex, remarksIn } from "./remarks.ts";

// Brings the index up to what the files say.

/** Whoever can write the folder may have made the edit, an agent too, so it is never the owner's word. */
const OUTSIDE: Writer = { kind: "other", isOutside: true };
/** One transaction, during which the database does nothing else. */
const BATCH = { files: 100, bytes: 8 * 2 ** 20 };

export interface Folder {
  name: string;
  root: string;
  change: Change;
}

export interface Differences {
  /** The stamps of the files that are new, or may have changed. */
  fresh: Map<string, string>;
  gone: FileRow[];
  /** On the first reading, a message note is history, and waits for no answer. */
  isFirst?: boolean;
}

export async function updateIndex(
  folder: Folder,
  { fresh, gone, isFirst = false }: Differences,
  signal: AbortSignal,
): Promise<void> {
  const missing = new Set(gone);
  const moved = createMoveFinder(missing);
  await followMovedFiles(folder, fresh, missing);
  // Other files come first, so that the notes' links to them are found.
  const files = [...fresh].sort(([one], [other]) => Number(isNoteFile(one)) - Number(isNoteFile(other)));
  while (files.length > 0 && !signal.aborted) {
    await folder.change(async (tx) => {
      for (let [count, bytes] = [0, 0]; count < BATCH.files && bytes < BATCH.bytes; count++) {
        const [file, stamp] = files.shift() ?? [];
        if (file === undefined || stamp === undefined) return;
        const row = await fileRows(tx, folder.name).where("file", "=", file).executeTakeFirst();
        const found = {
          vault: folder.name,
          file,
          ref: null,
          digest: null,
          problem: null,
          remarks_json: null,
          ...row,
          stamp,
        };
        await (isNoteFile(file) ? indexNote(tx, folder.root, found, { moved, isFirst }) : indexOtherFile(tx, found));
        if (isNoteFile(file)) bytes += sizeIn(stamp);
      }
    });
    await setImmediate();
  }
  for (const rows = [...missing]; rows.length > 0 && !signal.aborted; await setImmediate()) {
    await folder.change(async (tx) => {
      for (const row of rows.splice(0, BATCH.files)) await dropFile(tx, row);
    });
  }
}

/** A file that is no note stays attached to its notes when it is moved or renamed. It is then not missing. */
async function followMovedFiles(folder: Folder, fresh: Differences["fresh"], missing: Set<FileRow>): Promise<void> {
  // An inode alone may since belong to another file, which the readers of those notes must not get.
  const keyOf = (file: string, stamp: string) => withoutChangeTime(stamp) + extname(file);
  const others = [...missing].filter(({ file }) => !isNoteFile(file));
  const byKey = new Map(others.map((row) => [keyOf(row.file, row.stamp), row]));
  for (const [file, stamp] of fresh) {
    const former = byKey.get(keyOf(file, stamp));
    if (!former || !missing.has(former)) continue;
    await folder.change(async (tx) => {
      if (await fileRows(tx, folder.name).where("file", "=", file).executeTakeFirst()) return;
      const name = basename(file);
      await tx
        .updateTable("stored_files")
        .set({ name: JSON.stringify(name), place: file, place_key: foldName(name) })
        .where("path", "=", former.ref)
        .execute();
      await forgetFile(tx, former);
      await saveFile(tx, { ...former, file, stamp });
      missing.delete(former);
    });
    await setImmediate();
  }
}

type MoveFinder = (id: string | undefined, stamp: string, digest: string) => FileRow | undefined;

/** Finds the missing note that a new file is: by the id in it, or as the same file, or by the same bytes. It is then not missing. */
function createMoveFinder(missing: Set<FileRow>): MoveFinder {
  const keysOf = (id: string | null | undefined, stamp: string, digest: string | null) => [
    `id ${id}`,
    `inode ${inodeIn(stamp)}`,
    `digest ${digest}`,
  ];
  const notes = [...missing].filter(({ digest }) => digest !== null);
  const byKey = new Map(
    notes.flatMap((row) => keysOf(row.ref, row.stamp, row.digest).map((key) => [key, row] as const)),
  );
  return (...facts) =>
    keysOf(...facts)
      .map((key) => byKey.get(key))
      .find((row) => row && missing.delete(row));
}

export async function indexOtherFile(
  tx: Db,
  row: FileRow,
  given?: Pick<NewFile, "name" | "mimeType">,
): Promise<string> {
  const { vault, file, stamp } = row;
  const head = { name: basename(file), mimeType: mime.getType(file) ?? "", ...given, size: sizeIn(stamp), place: file };
  const ref = row.ref ?? (await listFile(tx, vault, head)).path;
  await tx.updateTable("stored_files").set({ size: head.size }).where("path", "=", ref).execute();
  await saveFile(tx, { ...row, ref });
  return ref;
}

/** A file that cannot be read keeps the note that it last was, if any. */
async function indexNote(
  tx: Db,
  root: string,
  row: FileRow,
  { moved, isFirst }: { moved: MoveFinder; isFirst: boolean },
): Promise<void> {
  const { vault, file } = row;
  try {
    const found = readFromDisk(root, file);
    if (!found) return;
    const { stamp, digest } = found;
    if (digest === row.digest) return await saveFile(tx, { ...row, stamp, problem: null });

    const { id: ownId, source, ...read } = await forText(found.bytes)("readNoteText", found.bytes, file);
    const former = row.ref === null ? moved(ownId, stamp, digest) : undefined;
    if (former) await forgetFile(tx, former);
    const known = former ?? row;
    const old = known.ref === null ? undefined : await findNote(tx, vault, known.ref);
    const { remarks, metadata } = forIndex(read.metadata, remarksIn(known));
    const draft = parse(
      noteDraft,
      { ...read, metadata, path: old && !former ? old.note.path : pathOfFile(file) },
      "The note",
    );

    const note = old
      ? await revise(tx, old, draft)
      : await createNote(tx, vault, { ...draft, id: await idFor(tx, vault, ownId, draft.path) }, OUTSIDE);
    const seq = await requireRef(tx, vault, note.id);
    if (!old && isFirst)
      await tx
        .updateTable("notes")
        .set({ created_at: found.createdAt, updated_at: found.updatedAt })
        .where("seq", "=", seq)
        .execute();
    await saveSource(tx, seq, source);
    await saveFile(tx, {
      vault,
      file,
      ref: note.id,
      stamp,
      digest,
      problem: null,
      remarks_json: JSON.stringify(remarks),
    });
    if (isFirst && note.tags.includes(TAGS.inbound))
      await addRemarks(tx, await loadNote(tx, seq), { [MIRRORS]: note.id });
    const [before, after] = [await targetsOf(old?.note ?? BLANK), await targetsOf(note)];
    await attachLinked(tx, { vault, seq }, file, { before, after });
  } catch (error) {
    if (!isRefusal(error) && !hasCode(error, "EACCES", "EPERM", "EIO")) throw error;
    await saveFile(tx, { ...row, problem: messageOf(error) });
  }
}

const targetsOf = (note: NoteBody) => forText(note.content)("targetsOf", note);

/** Saving a file unchanged, or with another comment in its front matter, is no change of the note. */
async function revise(tx: Db, old: StoredNote, draft: NoteDraft): Promise<Note> {
  const patch = draftAsPatch({ ...draft, if_exists: "replace" }, old.note);
  const { content, path, tags, metadata } = old.note;
  return isDeepStrictEqual(applyPatch(old.note, patch), { content, path, tags, metadata })
    ? old.note
    : reviseNote(tx, old, patch, OUTSIDE);
}

/** The id in a file counts unless it is taken, as in a copy. Programs often save by deleting a file and making it again. */
async function idFor(tx: Db, vault: string, ownId: string | undefined, path = ""): Promise<string> {
  const deleted = await deletionsIn(tx, vault).select("note_id").where("path", "=", path).limit(1).executeTakeFirst();
  for (const id of [ownId, deleted?.note_id])
    if (id && noteDraft.shape.id.safeParse(id).success && !(await resolveRef(tx, vault, id))) return id;
  return randomUUID();
}

/**
 * Attaches the files of the links that an edit in the folder adds, and takes off those of the links that it removes.
 * A caller's links attach nothing, or one who is limited to tags could link to any file and read it.
 */
async function attachLinked(
  tx: Db,
  holder: Pick<StoredNote, "vault" | "seq">,
  file: string,
  { before, after }: Record<"before" | "after", Set<string>>,
): Promise<void> {
  async function pathsOf(links: Set<string>): Promise<Set<string>> {
    const toFiles = [...links].filter((link) => /\.\w+$/.test(link) && !isNoteFile(link));
    const paths = await Array.fromAsync(toFiles, (link) => findLinkedFile(tx, holder.vault, link, file));
    return new Set(paths.filter((path) => path !== undefined));
  }
  for (const path of await pathsOf(after.difference(before))) await attach(tx, holder, path);
  const unlinked = await pathsOf(before.difference(after));
  if (unlinked.size === 0) return;
  for (const path of unlinked.difference(await pathsOf(after)))
    await detach(tx, holder, path, OUTSIDE).catch(ignoring("not_found"));
}

export async function dropFile(tx: Db, row: FileRow, { forGood = false } = {}): Promise<void> {
  await forgetFile(tx, row);
  if (row.ref === null) return;
  if (!isNoteFile(row.file)) return void (await tx.deleteFrom("stored_files").where("path", "=", row.ref).execute());
  const stored = await findNote(tx, row.vault, row.ref);
  if (stored) await removeNote(tx, stored, OUTSIDE, { forGood });
}
