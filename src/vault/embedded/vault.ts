import { buffer } from "node:stream/consumers";
import { parse } from "../../core/parse.ts";
import type { Vault, VaultView, Writer } from "../../core/ports/vault.ts";
import { type Db, snapshot, transact } from "../../db/database.ts";
import { createIndexer } from "../../db/search.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { eachDraft, metadata, noteDraft, notePatch, noteQuery, parseBatch, tagDeclaration, tagName } from "../input.ts";
import { noSuchNote, noSuchTag } from "../missing.ts";
import { patchAsDraft, requirePrecondition, requireUnchanged } from "../patch.ts";
import { declaredTags, declareTag, retireDeclaration } from "./declarations.ts";
import { TAG } from "./facets.ts";
import { readChanges } from "./feed.ts";
import { attach, attachedFiles, findFile, readChunks, storeFile } from "./files.ts";
import { allOf, facetIn, viewFilters } from "./filters.ts";
import { annotateNote, createNote, removeNote, reviseNote } from "./notes.ts";
import { findMatches } from "./plan.ts";
import { countNotes, queryNotes } from "./query.ts";
import { createRecords, type Records } from "./records.ts";
import { findNote, loadNote, requireRef } from "./rows.ts";

export type EmbeddedVault = Vault & { records: Records };

/** The vault in Tandem's own database. Each operation is one transaction. */
export function createEmbeddedVault({ db }: { db: Db }): EmbeddedVault {
  const listeners = new Set([createIndexer(db)]);
  const tagOf = (name: string) => parse(tagName, name, "The tag");

  const write = <Result>(work: (tx: Db) => Promise<Result>) => transact(db, work);

  async function change<Result>(work: (tx: Db) => Promise<Result>): Promise<Result> {
    const result = await write(work);
    for (const listener of listeners) listener();
    return result;
  }

  const filesOf = (ref: string) => snapshot(db, async (tx) => attachedFiles(tx, await requireRef(tx, ref)));

  return {
    name: "default",
    records: createRecords(db, change),

    get: (ref, { creator, audiences, sharedTags } = {}) =>
      snapshot(db, async (tx) => {
        const stored = await findNote(tx, ref);
        const filters = viewFilters({ creator, audiences, sharedTags });
        if (!stored || filters.length === 0) return stored?.note;
        const inView = tx.selectFrom("notes").select("seq").where("seq", "=", stored.seq).where(allOf(filters));
        return (await inView.executeTakeFirst()) && stored.note;
      }),
    query: (query, view) => snapshot(db, (tx) => queryNotes(tx, parse(noteQuery, query, "The query"), view)),
    count: (view) => snapshot(db, (tx) => countNotes(tx, view)),

    create: (draft, writer) => change((tx) => createNote(tx, parse(noteDraft, draft, "The note"), writer)),
    createMany: (drafts, writer) => change((tx) => eachDraft(parseBatch(drafts), (one) => createNote(tx, one, writer))),
    update: (ref, input, writer) =>
      change(async (tx) => {
        const patch = parse(notePatch, input, "The update");
        const stored = await findNote(tx, ref);
        if (stored) {
          requirePrecondition(stored.note, patch);
          return reviseNote(tx, stored, patch, writer);
        }
        if (!patch.if_missing) throw noSuchNote(ref);
        return createNote(tx, parse(noteDraft, patchAsDraft(ref, patch), "The note"), writer);
      }),
    remove: (ref, { writer, if_updated_at } = {}) =>
      change(async (tx) => {
        const stored = await findNote(tx, ref);
        if (!stored) return undefined;
        requireUnchanged(stored.note, if_updated_at);
        await removeNote(tx, stored, writer ?? { kind: "other" });
        return stored.note.id;
      }),
    annotate: (id, remarks) =>
      write(async (tx) => {
        const stored = await findNote(tx, id);
        if (stored?.note.id === id) await annotateNote(tx, stored, parse(metadata, remarks, "The metadata"));
      }),

    declaredTags: () => declaredTags(db),
    declareTag: (declaration) => write((tx) => declareTag(tx, parse(tagDeclaration, declaration, "The tag"))),
    removeTag: (tag, writer, view) => change((tx) => retag(tx, { tag: tagOf(tag), writer, view })),
    renameTag: (tag, newName, writer, view) =>
      change((tx) => retag(tx, { tag: tagOf(tag), successor: tagOf(newName), writer, view })),

    storeFile: (file) => write((tx) => storeFile(tx, file)),
    attach: (ref, { path, mimeType }) => write(async (tx) => attach(tx, await requireRef(tx, ref), path, mimeType)),
    attachFile: (ref, file) =>
      write(async (tx) => {
        const seq = await requireRef(tx, ref);
        await attach(tx, seq, (await storeFile(tx, file)).path);
      }),
    async storedFile(path) {
      const file = await snapshot(db, (tx) => findFile(tx, path));
      return file && { ...file, chunks: () => readChunks(db, file) };
    },
    attachments: async (ref) => (await filesOf(ref)).map(({ id, path, mimeType }) => ({ id, path, mimeType })),
    files: async (ref) =>
      (await filesOf(ref)).map(({ name, mimeType, size, path }) => ({
        name,
        mimeType,
        size,
        read: () => buffer(readChunks(db, { path, size })),
      })),

    changes: (cursor, limit) => snapshot(db, (tx) => readChanges(tx, cursor, limit)),
    watch(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

interface Retag {
  tag: string;
  /** Absent when the tag just goes. */
  successor?: string;
  writer: Writer;
  view?: VaultView;
}

/** Takes a tag off its notes, as an ordinary write of each. Answers how many those were. */
async function retag(tx: Db, { tag, successor, writer, view }: Retag): Promise<number> {
  if (tag === successor) return 0;
  const filters = [facetIn(TAG, [tag]), ...viewFilters(view)];
  const matches = await findMatches(tx, filters, { by: "seq", direction: "asc" }, MAX.retagged + 1);
  requireAtMost(MAX.retagged, matches.length, "notes for one change of a tag", "Untag some of them first.");
  if (matches.length === 0) {
    const declared = await declaredTags(tx);
    if (!declared.some((other) => other.tag === tag || other.parent_names?.includes(tag))) throw noSuchTag(tag);
  }
  const patch = { tags: { remove: [tag], add: successor === undefined ? [] : [successor] } };
  for (const { seq } of matches) await reviseNote(tx, await loadNote(tx, seq), patch, writer);
  await retireDeclaration(tx, tag, successor);
  return matches.length;
}
