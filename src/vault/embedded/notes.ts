import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { FIRST_OWNER } from "../../core/audience.ts";
import { type Note, type NoteDraft, type NotePatch, TAGS, type Writer } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { oneLine } from "../../core/text.ts";
import type { Db } from "../../db/database.ts";
import { addToSearch, removeFromSearch } from "../../db/search.ts";
import { noteNames } from "../../db/search-names.ts";
import {
  deletedFilesIn,
  dropDeletedFiles,
  dropEdits,
  editsOf,
  logChange,
  logCreation,
  logDeletion,
  purgeFiles,
} from "../history/edits.ts";
import { indexLinks } from "../links/link-index.ts";
import { noSuchNote } from "../missing.ts";
import {
  applyPatch,
  BLANK,
  draftAsPatch,
  idTaken,
  mergeFields,
  type NoteBody,
  pathTaken,
  refsOfDraft,
  requireFit,
  requireNotEmpty,
  requireUnchanged,
} from "../patch.ts";
import { addFacets, replaceFacets } from "./facets.ts";
import { nextTick } from "./feed.ts";
import { attachedFiles, trashFilesOf } from "./files.ts";
import { provenanceAfterRemoval, provenanceAfterWrite, UNMARKED } from "./provenance.ts";
import { decodeProvenance, encodeProvenance, findNote, loadNote, resolveRef, type StoredNote } from "./rows.ts";

const PREVIEW_LENGTH = 120;

/** Runs work that may change notes in one transaction, and then tells those who watch. */
export type Change = <Result>(work: (tx: Db) => Promise<Result>) => Promise<Result>;

export async function createNote(tx: Db, vault: string, draft: NoteDraft, writer: Writer): Promise<Note> {
  for (const ref of refsOfDraft(draft)) {
    const existing = await findNote(tx, vault, ref);
    if (existing) {
      requireUnchanged(existing.note, draft.if_updated_at);
      if (draft.if_exists === "ignore") return existing.note;
      return reviseNote(tx, existing, draftAsPatch(draft, existing.note), writer);
    }
    if (draft.if_updated_at !== undefined) throw noSuchNote(ref);
  }
  requireNotEmpty(draft);
  return insertNote(tx, vault, draft.id ?? randomUUID(), draftAsPatch(draft, BLANK), writer);
}

async function insertNote(tx: Db, vault: string, id: string, patch: NotePatch, writer: Writer): Promise<Note> {
  const after = applyPatch(BLANK, patch);
  requireFit(after, patch);
  await requireFreePath(tx, vault, after.path);
  if ((await resolveRef(tx, vault, id)) !== undefined) throw idTaken(id);
  const former = await tx
    .deleteFrom("deleted_notes")
    .where((row) => row.and({ vault, id }))
    .returningAll()
    .executeTakeFirst();
  const past = former && writer.kind !== "owner" ? decodeProvenance(former) : UNMARKED;
  const now = timeAfter(former?.updated_at);
  const { seq } = await tx
    .insertInto("notes")
    .values({
      vault,
      id,
      tick: await nextTick(tx),
      creator: writer.kind === "agent" ? writer.creator : null,
      audience: writer.audience ?? FIRST_OWNER,
      created_at: now,
      updated_at: now,
      ...encodeBody(after),
      ...encodeProvenance(provenanceAfterWrite(past, { before: BLANK, after, patch, writer })),
    })
    .returning("seq")
    .executeTakeFirstOrThrow();
  await tx
    .insertInto("note_contents")
    .values({ note_seq: seq, content: JSON.stringify(after.content) })
    .execute();
  await addFacets(tx, seq, after);
  await indexLinks(tx, seq, after);
  await addToSearch(tx, seq, searchText(after));
  const note = { id, ...after, createdAt: now, updatedAt: now };
  await logCreation(tx, vault, note, writer, former !== undefined);
  return note;
}

export async function reviseNote(tx: Db, stored: StoredNote, patch: NotePatch, writer: Writer): Promise<Note> {
  const { seq, vault, note: before } = stored;
  const after = applyPatch(before, patch);
  requireFit(after, patch);
  if (after.path !== before.path) await requireFreePath(tx, vault, after.path, seq);
  await logChange(tx, stored, after, writer);
  const updatedAt = timeAfter(before.updatedAt);
  await tx
    .updateTable("notes")
    .set({
      tick: await nextTick(tx),
      updated_at: updatedAt,
      ...encodeBody(after),
      ...encodeProvenance(provenanceAfterWrite(stored, { before, after, patch, writer })),
    })
    .where("seq", "=", seq)
    .execute();
  if (patch.tags || patch.metadata || !isDeepStrictEqual(noteNames(before), noteNames(after)))
    await replaceFacets(tx, seq, after);
  await indexLinks(tx, seq, after, before);
  if (after.content !== before.content || after.path !== before.path) {
    await tx
      .updateTable("note_contents")
      .set("content", JSON.stringify(after.content))
      .where("note_seq", "=", seq)
      .execute();
    await removeFromSearch(tx, seq);
    await addToSearch(tx, seq, searchText(after));
  }
  return { ...before, ...after, updatedAt };
}

export async function annotateNote(tx: Db, { seq, note }: StoredNote, remarks: Note["metadata"]): Promise<void> {
  const after = { ...note, metadata: mergeFields(note.metadata, remarks) };
  await tx.updateTable("notes").set(encodeBody(after)).where("seq", "=", seq).execute();
  await replaceFacets(tx, seq, after);
}

export async function removeNote(tx: Db, stored: StoredNote, writer: Writer, { forGood = false } = {}): Promise<void> {
  const { seq, note } = stored;
  if (forGood) await dropEdits(tx, editsOf(tx, stored.vault, note.id));
  const isKept = !forGood && (await logDeletion(tx, stored, await attachedFiles(tx, seq), writer));
  // A folder's files stay where they are.
  const trashed = stored.vault === EMBEDDED ? await trashFilesOf(tx, seq) : new Set<string>();
  if (!isKept) {
    await dropDeletedFiles(tx, deletedFilesIn(tx, stored.vault).where("note_id", "=", note.id));
    await purgeFiles(tx, trashed);
  }
  await removeFromSearch(tx, seq);
  await tx.deleteFrom("notes").where("seq", "=", seq).execute();
  await tx
    .insertInto("deleted_notes")
    .values({
      vault: stored.vault,
      id: note.id,
      tick: await nextTick(tx),
      updated_at: note.updatedAt,
      ...encodeProvenance(provenanceAfterRemoval(stored, note, writer)),
    })
    .execute();
}

/** Fills an empty search index. */
export async function indexAllNotes(tx: Db): Promise<void> {
  for (const { seq } of await tx.selectFrom("notes").select("seq").execute()) {
    await addToSearch(tx, seq, searchText((await loadNote(tx, seq)).note));
  }
}

/** Ids and paths share one namespace, so that no note can pose as another. */
async function requireFreePath(tx: Db, vault: string, path: string | undefined, ownSeq?: number): Promise<void> {
  if (path === undefined) return;
  const holder = await resolveRef(tx, vault, path);
  if (holder !== undefined && holder !== ownSeq) throw pathTaken(path);
}

/** Now, or just after `previous` if the clock has not passed it: `if_updated_at` must tell any two states apart. */
function timeAfter(previous: string | undefined): string {
  return new Date(Math.max(Date.now(), previous ? Date.parse(previous) + 1 : 0)).toISOString();
}

function encodeBody({ content, path, tags, metadata }: NoteBody) {
  const fields = JSON.stringify(metadata);
  return {
    path: path ?? null,
    content_bytes: Buffer.byteLength(content),
    metadata_bytes: Buffer.byteLength(fields),
    preview: JSON.stringify(oneLine(content, PREVIEW_LENGTH)),
    tags: JSON.stringify(tags),
    metadata: fields,
  };
}

/** A message's path is only its channel and id, and would make the channel's name find every message. */
function searchText({ path = "", content, tags }: NoteBody): string {
  return tags.includes(TAGS.message) ? content : `${path}\n${content}`;
}
