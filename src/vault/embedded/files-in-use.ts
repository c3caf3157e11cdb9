import { posix } from "node:path";
import { foldName, LINK_FACETS, linkKey } from "../../core/link-spans.ts";
import { parse } from "../../core/parse.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import type { Db, Row } from "../../db/database.ts";
import { noteQuery } from "../input.ts";
import { queryNotes } from "./query.ts";
import { loadNote } from "./rows.ts";

// A note can use a file without having it attached. The weekly check of uploads and every purge ask here.

type File = Row<"stored_files">;

const NOTES_PER_READ = 2000;
/** Passes every text that holds the path of a stored file. */
const HAS_FILE_PATH = "%/________-____-____-____-%";

const notesLinkingTo = (db: Db, target: string) =>
  db
    .selectFrom("note_facets")
    .innerJoin("notes", "notes.seq", "note_seq")
    .select("note_seq")
    .where((row) => row.and({ name: LINK_FACETS.target, value: linkKey(target) }))
    .limit(1);

/** The paths of those of `files` that a note links to or names. */
export async function filesInUse(db: Db, files: File[]): Promise<Set<string>> {
  const uploads = files.filter((file) => file.unused_since !== null);
  const used = new Set([...(await namedInFields(db, uploads)), ...(await namedInUnindexedNotes(db, files))]);
  for (const file of files)
    if (!used.has(file.path) && ((await isLinkedTo(db, file)) || (await isNamedInText(db, file)))) used.add(file.path);
  return used;
}

/** Whether the note that a file was taken off still links to its name, and has no other file of that name. */
export async function isMissedBy(db: Db, noteId: string, file: File): Promise<boolean> {
  const name: string = JSON.parse(file.name);
  const note = await notesLinkingTo(db, name).where("notes.id", "=", noteId).executeTakeFirst();
  if (!note) return false;
  const attached = await db
    .selectFrom("attachments")
    .innerJoin("stored_files", "stored_files.path", "attachments.path")
    .select("name")
    .where("note_seq", "=", note.note_seq)
    .execute();
  return !attached.some((other) => foldName(JSON.parse(other.name)) === foldName(name));
}

/** Many files have one name, so a link by name counts only for a file that has a place, or that no note has had yet. */
async function isLinkedTo(db: Db, { path, name, place, audience, unused_since }: File): Promise<boolean> {
  const queries = [notesLinkingTo(db, path)];
  if (place !== null) queries.push(notesLinkingTo(db, place).where((row) => row.and({ vault: EMBEDDED, audience })));
  else if (unused_since !== null) queries.push(notesLinkingTo(db, JSON.parse(name)));
  for (const query of queries) if (await query.executeTakeFirst()) return true;
  return false;
}

/** The index of links leaves out URLs, such as the one that a file is downloaded from. */
async function isNamedInText(db: Db, { path }: File): Promise<boolean> {
  const id = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/.exec(posix.basename(path))?.[0];
  if (!id) return false;
  return (await queryNotes(db, EMBEDDED, parse(noteQuery, { search: id, limit: 1 }, "The query"))).notes.length > 0;
}

/** A long note reaches the search index a moment after it is written. */
async function namedInUnindexedNotes(db: Db, files: File[]): Promise<string[]> {
  const named: string[] = [];
  const listed = files.length > 0 ? await db.selectFrom("unindexed_notes").select("note_seq").execute() : [];
  for (const { note_seq } of listed) {
    const { content } = (await loadNote(db, note_seq)).note;
    for (const { path } of files) if (content.includes(path)) named.push(path);
  }
  return named;
}

/** No index has the words of metadata, so this reads every note. */
async function namedInFields(db: Db, files: File[]): Promise<string[]> {
  if (files.length === 0) return [];
  const named: string[] = [];
  const last = await db.selectFrom("notes").select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst();
  for (let after = 0; after < (last?.seq ?? 0); after += NOTES_PER_READ) {
    const notes = await db
      .selectFrom("notes")
      .select("metadata")
      .where((row) => row.between("seq", after + 1, after + NOTES_PER_READ))
      .where("metadata", "like", HAS_FILE_PATH)
      .execute();
    for (const { path } of files) if (notes.some(({ metadata }) => metadata.includes(path))) named.push(path);
  }
  return named;
}
