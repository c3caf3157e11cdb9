import { isDeepStrictEqual } from "node:util";
import { FIRST_OWNER } from "../../core/audience.ts";
import { type Attachment, MIRRORS, type Note, TAGS, type TagDeclaration, type Writer } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { oneLine } from "../../core/text.ts";
import { releaseBlobs } from "../../db/blobs.ts";
import { type Db, type Row, transact, upsert } from "../../db/database.ts";
import { filesInUse, isMissedBy } from "../embedded/files-in-use.ts";
import type { Provenance } from "../embedded/provenance.ts";
import type { NoteSource } from "../markdown/note-text.ts";
import type { NoteBody } from "../patch.ts";

// Writes the history of notes, in the transaction of each write.

/** What a note was before a write, apart from its content. */
export interface Before extends Omit<Note, "content">, Provenance {
  preview: string;
  creator?: string;
  source?: NoteSource;
  /** Of a deleted note. */
  attachments?: Attachment[];
}

export const beforeIn = ({ before_json }: Pick<Row<"note_edits">, "before_json">): Before =>
  JSON.parse(before_json ?? "{}");

/** A note just before a write. A remote one can change unseen, so each of its versions is stored whole, not as a splice. */
export type CurrentNote = Provenance &
  Pick<Before, "creator" | "source"> & { vault: string; audience: string; note: Note; isRemote?: boolean };

/** One text as a change to another: keep its first `head` and last `tail` characters, and put `text` between them. */
export type Splice = { head: number; tail: number; text: string };

/** The splice that turns `from` into `to`. A small edit of a long note then costs only what it changes. */
function spliceOf(from: string, to: string): Splice {
  const most = Math.min(from.length, to.length);
  let [head, tail] = [0, 0];
  const endOf = (text: string, step: number) => text.slice(text.length - tail - step, text.length - tail);
  for (const step of [4096, 1])
    while (head + step <= most && from.slice(head, head + step) === to.slice(head, head + step)) head += step;
  for (const step of [4096, 1])
    while (tail + step <= most - head && endOf(from, step) === endOf(to, step)) tail += step;
  return { head, tail, text: to.slice(head, to.length - tail) };
}

export const applySplice = (from: string, { head, tail, text }: Splice) =>
  from.slice(0, head) + text + from.slice(from.length - tail);

export const editsIn = (db: Db, vault: string) => db.selectFrom("note_edits").where("vault", "=", vault);

/** The latest first. */
export const editsOf = (db: Db, vault: string, noteId: string) =>
  editsIn(db, vault).where("note_id", "=", noteId).orderBy("seq", "desc");

/** A message's note needs no history, unless it has some from before it was sent. */
const isMirror = ({ id, tags, metadata }: Note) => metadata[MIRRORS] === id && tags.includes(TAGS.message);

const commonColumns = (vault: string, audience: string, writer: Writer) => ({
  vault,
  audience,
  at: new Date().toISOString(),
  writer: JSON.stringify(writer),
  message_id: (writer.kind === "agent" && writer.messageId) || null,
});

const lastVersion = async (tx: Db, vault: string, noteId: string) =>
  (await editsOf(tx, vault, noteId).select("version").limit(1).executeTakeFirst())?.version;

/**
 * Logs a creation only where a later step needs it: one in a turn, which an undo removes, and one that brings back
 * the id of a deleted note, which then leaves the trash.
 */
export async function logCreation(
  tx: Db,
  vault: string,
  { id, path }: Note,
  writer: Writer,
  wasDeleted: boolean,
): Promise<void> {
  const row = commonColumns(vault, writer.audience ?? FIRST_OWNER, writer);
  if (!row.message_id && !writer.undoes && !wasDeleted) return;
  const version = (await lastVersion(tx, vault, id)) ?? 0;
  await tx
    .insertInto("note_edits")
    .values({ ...row, note_id: id, path, version, action: "create" })
    .execute();
}

export async function logChange(tx: Db, current: CurrentNote, after: NoteBody, writer: Writer): Promise<void> {
  const { content, path, tags, metadata } = current.note;
  const isSameText = content === after.content;
  // Tandem rewrites a thread note's metadata at each turn. Its text is the owner's.
  if (
    isSameText &&
    (tags.includes(TAGS.thread) || isDeepStrictEqual([path, tags, metadata], [after.path, after.tags, after.metadata]))
  )
    return;
  await logVersion(tx, current, { action: "change", next: after.content, writer });
}

/** Says whether the note is in the trash. */
export const logDeletion = (tx: Db, current: CurrentNote, attachments: Attachment[], writer: Writer) =>
  logVersion(tx, current, { action: "delete", next: "", attachments, writer });

type Edits = ReturnType<typeof editsIn>;

/** Drops the edits that `which` selects, and the files that only they kept. */
export async function dropEdits(tx: Db, which: Edits): Promise<void> {
  const paths = await filesKeptBy(which);
  await tx.deleteFrom("note_edits").where("seq", "in", which.select("seq")).execute();
  await purgeFiles(tx, paths);
}

/** For a vault that is removed, so that the next one of its name does not inherit its versions and its trash. */
export async function dropHistory(tx: Db, vault: string): Promise<void> {
  for (const table of ["note_edits", "deleted_tags"] as const)
    await tx.deleteFrom(table).where("vault", "=", vault).execute();
  await dropDeletedFiles(tx, deletedFilesIn(tx, vault));
}

/** For a person or a group whose data is deleted. */
export const dropHistoryOf = (db: Db, audience: string) =>
  transact(db, async (tx) => {
    await dropEdits(tx, editsIn(tx, EMBEDDED).where("audience", "=", audience));
    await dropDeletedFiles(tx, deletedFilesIn(tx, EMBEDDED).where("audience", "=", audience));
  });

export const deletedFilesIn = (db: Db, vault: string) =>
  db.selectFrom("deleted_files").where("deleted_files.vault", "=", vault);

interface FileDeletion {
  vault: string;
  path: string;
  audience: string;
  noteId?: string;
  copyOf?: string;
}

/** Puts a stored file into the trash by itself, where it is listed and can be brought back. */
export async function logFileDeletion(tx: Db, deletion: FileDeletion, writer: Writer): Promise<void> {
  const { vault, path, audience, noteId: note_id = null, copyOf: copy_of = null } = deletion;
  const at = new Date().toISOString();
  await tx.updateTable("stored_files").set({ trashed_at: at }).where("path", "=", path).execute();
  await upsert(
    tx,
    "deleted_files",
    { path },
    { vault, audience, at, writer: JSON.stringify(writer), note_id, copy_of },
  );
}

const trashedFiles = (db: Db) => db.selectFrom("stored_files").selectAll().where("trashed_at", "is not", null);

/**
 * Takes the files that `which` selects out of the trash, for good. One that the note it was taken off still links to
 * stays in the trash, from where it can be put back.
 */
export async function dropDeletedFiles(tx: Db, which: ReturnType<typeof deletedFilesIn>): Promise<void> {
  const dropped = new Set<string>();
  for (const { path, note_id } of await which.select(["path", "note_id"]).execute()) {
    const file = await trashedFiles(tx).where("path", "=", path).executeTakeFirst();
    if (file && note_id !== null && (await isMissedBy(tx, note_id, file))) continue;
    await tx.deleteFrom("deleted_files").where("path", "=", path).execute();
    dropped.add(path);
  }
  await purgeFiles(tx, dropped);
}

/** Purges the files that went to the trash before that time. */
export async function purgeFilesBefore(tx: Db, before: string): Promise<void> {
  await dropDeletedFiles(tx, tx.selectFrom("deleted_files").where("at", "<", before));
  const old = await trashedFiles(tx).where("trashed_at", "<", before).execute();
  await purgeFiles(tx, new Set(old.map(({ path }) => path)));
}

/**
 * Deletes for good those of these files that are in the trash, unless they could come back, alone or with a note.
 * One that a note links to leaves the trash instead, and counts as an upload, which goes back there once it is unused.
 */
export async function purgeFiles(tx: Db, paths: Set<string>): Promise<void> {
  if (paths.size === 0) return;
  const unlisted = trashedFiles(tx).where("path", "not in", tx.selectFrom("deleted_files").select("path"));
  const files: Row<"stored_files">[] = [];
  for (const path of paths.difference(await filesKeptBy(editsIn(tx, EMBEDDED))))
    files.push(...(await unlisted.where("path", "=", path).execute()));
  const used = await filesInUse(tx, files);
  const asUpload = { trashed_at: null, unused_since: new Date().toISOString() };
  for (const { path } of files) {
    if (used.has(path)) await tx.updateTable("stored_files").set(asUpload).where("path", "=", path).execute();
    else
      await releaseBlobs(
        tx,
        await tx.deleteFrom("stored_files").where("path", "=", path).returning("digest").execute(),
      );
  }
}

/** The paths of the files that notes had when these edits deleted them. */
async function filesKeptBy(edits: Edits): Promise<Set<string>> {
  const deletions = await edits
    .select("before_json")
    .where("action", "=", "delete")
    .where("before_json", "like", '%"attachments":[{%')
    .execute();
  return new Set(deletions.flatMap((edit) => beforeIn(edit).attachments ?? []).map(({ path }) => path));
}

type Edit = { action: "change" | "delete"; next: string; writer: Writer; attachments?: Attachment[] };

/** Says whether it has kept a version, which it does not of a message's note. */
async function logVersion(tx: Db, current: CurrentNote, { action, next, writer, attachments }: Edit): Promise<boolean> {
  const { vault, audience, creator, source, foreign } = current;
  const { content, ...note } = current.note;
  const last = await lastVersion(tx, vault, note.id);
  if (last === undefined && isMirror(current.note)) return false;
  const before: Before = {
    ...note,
    preview: oneLine(content, 120),
    creator,
    source,
    foreign,
    writer: current.writer,
    attachments,
  };
  await tx
    .insertInto("note_edits")
    .values({
      ...commonColumns(vault, audience, writer),
      ...{ action, note_id: note.id, path: note.path, version: (last ?? 0) + 1 },
      before_json: JSON.stringify(before),
      content_json: JSON.stringify(spliceOf(current.isRemote ? "" : next, content)),
    })
    .execute();
  return true;
}

/** A deleted tag: the notes that carried it, and the declarations that named it. */
export interface DeletedTag {
  tag: string;
  noteIds: string[];
  declared: TagDeclaration[];
}

export async function logTagDeletion(tx: Db, vault: string, deleted: DeletedTag, writer: Writer): Promise<void> {
  const row = { ...commonColumns(vault, FIRST_OWNER, writer), tag: deleted.tag, before_json: JSON.stringify(deleted) };
  await tx.insertInto("deleted_tags").values(row).execute();
}
