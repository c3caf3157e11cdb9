import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { FIRST_OWNER } from "../../core/audience.ts";
import type { Note, NoteDraft, NotePatch, Writer } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { oneLine } from "../../core/text.ts";
import type { Db } from "../../db/database.ts";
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
import { decodeProvenance, encodeProvenance, findNote, resolveRef, type StoredNote } from "./rows.ts";
import { indexNote, unindexNote } from "./search-index.ts";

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
  const { id = randomUUID(), path } = draft;
  await requireFreePath(tx, vault, path || undefined);
  if ((await resolveRef(tx, vault, id)) !== undefined) throw idTaken(id);
  const [note] = await insertNotes(tx, vault, [{ id, patch: draftAsPatch(draft, BLANK), writer }], await nextTick(tx));
  return note as Note;
}

/** A note that is about to be stored for the first time, or anew after its deletion. */
export interface Addition {
  id: string;
  patch: NotePatch;
  writer: Writer;
}

/** Stores notes whose ids and paths are known to be free, at the places in the feed from `firstTick` on. */
export async function insertNotes(tx: Db, vault: string, additions: Addition[], firstTick: number): Promise<Note[]> {
  const ids = additions.map(({ id }) => id);
  const deleted = tx.deleteFrom("deleted_notes").where("vault", "=", vault).where("id", "in", ids);
  const formers = await deleted.returningAll().execute();
  const drafts = additions.map(({ id, patch, writer }) => {
    const body = applyPatch(BLANK, patch);
    requireFit(body, patch);
    const former = formers.find((row) => row.id === id);
    const past = former && writer.kind !== "owner" ? decodeProvenance(former) : UNMARKED;
    const provenance = provenanceAfterWrite(past, { before: BLANK, after: body, patch, writer });
    return { id, writer, body, former, provenance, now: timeAfter(former?.updated_at) };
  });
  const rows = drafts.map(({ id, writer, body, provenance, now }, at) => ({
    vault,
    id,
    tick: firstTick + at,
    creator: writer.kind === "agent" ? writer.creator : null,
    audience: writer.audience ?? FIRST_OWNER,
    created_at: now,
    updated_at: now,
    ...encodeBody(body),
    ...encodeProvenance(provenance),
  }));
  const inserted = await tx.insertInto("notes").values(rows).returning(["id", "seq"]).execute();
  const stored = drafts.flatMap((draft) =>
    inserted.flatMap(({ id, seq }) => (id === draft.id ? { ...draft, seq } : [])),
  );
  const contents = stored.map(({ seq, body }) => ({ note_seq: seq, content: JSON.stringify(body.content) }));
  await tx.insertInto("note_contents").values(contents).execute();
  await addFacets(tx, stored);
  return Array.fromAsync(stored, async ({ id, seq, body, writer, former, now }) => {
    await indexLinks(tx, seq, body);
    await indexNote(tx, seq, body);
    const note = { id, ...body, createdAt: now, updatedAt: now };
    await logCreation(tx, vault, note, writer, former !== undefined);
    return note;
  });
}

export async function reviseNote(
  tx: Db,
  stored: StoredNote,
  patch: NotePatch,
  writer: Writer,
  tick?: number,
): Promise<Note> {
  const { seq, vault, note: before } = stored;
  const after = applyPatch(before, patch);
  requireFit(after, patch);
  if (after.path !== before.path) await requireFreePath(tx, vault, after.path, seq);
  await logChange(tx, stored, after, writer);
  const updatedAt = timeAfter(before.updatedAt);
  await tx
    .updateTable("notes")
    .set({
      tick: tick ?? (await nextTick(tx)),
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
    await unindexNote(tx, seq, before);
    await indexNote(tx, seq, after);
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
  await unindexNote(tx, seq, note);
  await tx.deleteFrom("notes").where("seq", "=", seq).execute();
  // Only now, or the note's own links would keep its files.
  if (!isKept) {
    await dropDeletedFiles(tx, deletedFilesIn(tx, stored.vault).where("note_id", "=", note.id));
    await purgeFiles(tx, trashed);
  }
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
