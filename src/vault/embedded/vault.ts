import { buffer } from "node:stream/consumers";
import { EVERYONE } from "../../core/audience.ts";
import { parse } from "../../core/parse.ts";
import type { ChangeRange, Vault, VaultView, Writer } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { type Db, snapshot, transact } from "../../db/database.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { logTagDeletion } from "../history/edits.ts";
import {
  eachDraft,
  isRef,
  metadata,
  noteDraft,
  notePatch,
  noteQuery,
  parseBatch,
  tagDeclaration,
  tagName,
} from "../input.ts";
import { findByLinkFacet } from "../links/link-index.ts";
import { noSuchNote, noSuchTag } from "../missing.ts";
import { patchAsDraft, requirePrecondition, requireUnchanged } from "../patch.ts";
import { declarationsNaming } from "../tags.ts";
import { declaredTags, declareTag, retireDeclaration } from "./declarations.ts";
import { TAG } from "./facets.ts";
import { readChanges } from "./feed.ts";
import {
  attach,
  attachedFiles,
  detach,
  findFile,
  findLinkedFile,
  readChunks,
  storeFile,
  storeUpload,
} from "./files.ts";
import { allOf, facetIn, viewFilters } from "./filters.ts";
import { annotateNote, type Change, createNote, removeNote, reviseNote } from "./notes.ts";
import { findMatches } from "./plan.ts";
import { countNotes, filtersOf, queryNotes } from "./query.ts";
import { createRecords, type Records } from "./records.ts";
import { findNote, loadNote, requireRef } from "./rows.ts";
import { createIndexer } from "./search-index.ts";

export type EmbeddedVault = StoredVault & { records: Records };

/** A vault whose notes the database holds, or indexes. */
export type StoredVault = Vault & { change: Change; announce(mirrored?: ChangeRange): void };

/** The vault in Tandem's own database. */
export function createEmbeddedVault({ db }: { db: Db }): EmbeddedVault {
  const vault = createStoredVault(db, EMBEDDED, (work) => transact(db, work));
  return { ...vault, records: createRecords(db, vault.change) };
}

/** Each operation is one transaction, and `commit` runs those that may change notes. Files are the embedded vault's. */
export function createStoredVault(db: Db, name: string, commit: Change): StoredVault {
  const indexer = createIndexer(db);
  // The notes of a batch are short, and so have been indexed.
  const listeners = new Set<(mirrored?: ChangeRange) => void>([(mirrored) => mirrored ?? indexer.indexSoon()]);
  const tagOf = (tag: string) => parse(tagName, tag, "The tag");
  const write = <Result>(work: (tx: Db) => Promise<Result>) => transact(db, work);
  const holder = async (tx: Db, ref: string) => ({ vault: name, seq: await requireRef(tx, name, ref) });

  function announce(mirrored?: ChangeRange): void {
    for (const listener of listeners) listener(mirrored);
  }

  const change: Change = async (work) => {
    const result = await commit(work);
    announce();
    return result;
  };

  const filesOf = (ref: string) => snapshot(db, async (tx) => attachedFiles(tx, await requireRef(tx, name, ref)));

  return {
    name,
    change,
    announce,

    get: (ref, { creator, audiences, sharedTags } = {}) =>
      snapshot(db, async (tx) => {
        const stored = await findNote(tx, name, ref);
        if (!stored || (creator === undefined && (audiences ?? EVERYONE) === EVERYONE)) return stored?.note;
        const filters = viewFilters(name, { creator, audiences, sharedTags });
        const inView = tx.selectFrom("notes").select("seq").where("seq", "=", stored.seq).where(allOf(filters));
        return (await inView.executeTakeFirst()) && stored.note;
      }),
    async query(input, view) {
      const query = parse(noteQuery, input, "The query");
      if (query.search?.trim()) await indexer.indexed(allOf(await filtersOf(db, name, { ...query, search: "" }, view)));
      return snapshot(db, (tx) => queryNotes(tx, name, { ...query, maxBytes: input.maxBytes }, view));
    },
    count: (view) => snapshot(db, (tx) => countNotes(tx, name, view)),

    create: (draft, writer) => change((tx) => createNote(tx, name, parse(noteDraft, draft, "The note"), writer)),
    createMany: (drafts, writer) =>
      change((tx) => eachDraft(parseBatch(drafts), (one) => createNote(tx, name, one, writer))),
    update: (ref, input, writer) =>
      change(async (tx) => {
        const patch = parse(notePatch, input, "The update");
        const stored = await findNote(tx, name, ref);
        if (stored) {
          requirePrecondition(stored.note, patch);
          return reviseNote(tx, stored, patch, writer);
        }
        if (!patch.if_missing) throw noSuchNote(ref);
        return createNote(tx, name, parse(noteDraft, patchAsDraft(ref, patch), "The note"), writer);
      }),
    remove: (ref, { writer, if_updated_at, forGood } = {}) =>
      change(async (tx) => {
        const stored = await findNote(tx, name, ref);
        if (!stored) return undefined;
        requireUnchanged(stored.note, if_updated_at);
        await removeNote(tx, stored, writer ?? { kind: "other" }, { forGood });
        return stored.note.id;
      }),
    annotate: (id, remarks) =>
      write(async (tx) => {
        const stored = await findNote(tx, name, id);
        if (stored?.note.id === id) await annotateNote(tx, stored, parse(metadata, remarks, "The metadata"));
      }),

    declaredTags: () => declaredTags(db, name),
    declareTag: (declaration) => write((tx) => declareTag(tx, name, parse(tagDeclaration, declaration, "The tag"))),
    removeTag: (tag, writer, view) => change((tx) => retag(tx, name, { tag: tagOf(tag), writer, view })),
    renameTag: (tag, newName, writer, view) =>
      change((tx) => retag(tx, name, { tag: tagOf(tag), successor: tagOf(newName), writer, view })),

    storeFile: (file) => write((tx) => storeUpload(tx, file)),
    attach: (ref, { path, mimeType }) => write(async (tx) => attach(tx, await holder(tx, ref), path, mimeType)),
    attachFile: (ref, file) =>
      write(async (tx) => {
        await attach(tx, await holder(tx, ref), (await storeFile(tx, file)).path);
      }),
    async storedFile(path) {
      const file = await snapshot(db, (tx) => findFile(tx, name, path));
      return file && { ...file, chunks: () => readChunks(db, file) };
    },
    attachments: async (ref) => (await filesOf(ref)).map(({ id, path, mimeType }) => ({ id, path, mimeType })),
    files: async (ref) =>
      (await filesOf(ref)).map(({ name, mimeType, size, path }) => ({
        name,
        mimeType,
        size,
        read: () => buffer(readChunks(db, { path })),
      })),

    detach: (ref, path, writer = { kind: "other" }) =>
      write(async (tx) => detach(tx, await holder(tx, ref), path, writer)),

    notesNamed: (names, view) => snapshot(db, (tx) => findByLinkFacet(tx, name, "name", names, view)),
    notesLinkingTo: (names, view) => snapshot(db, (tx) => findByLinkFacet(tx, name, "target", names, view)),
    linkedFile: (link, from) =>
      snapshot(db, async (tx) => {
        const path = isRef(link) ? await findLinkedFile(tx, name, link, from) : undefined;
        return path === undefined ? undefined : findFile(tx, name, path);
      }),

    changes: (cursor, limit) => snapshot(db, (tx) => readChanges(tx, name, cursor, limit)),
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
async function retag(tx: Db, vault: string, { tag, successor, writer, view }: Retag): Promise<number> {
  if (tag === successor) return 0;
  const filters = [facetIn(TAG, [tag]), ...viewFilters(vault, view)];
  const matches = await findMatches(tx, filters, { by: "seq", direction: "asc" }, MAX.retagged + 1);
  requireAtMost(MAX.retagged, matches.length, "notes for one change of a tag", "Untag some of them first.");
  const declared = declarationsNaming(tag, await declaredTags(tx, vault));
  if (matches.length === 0 && declared.length === 0) throw noSuchTag(tag);
  const patch = { tags: { remove: [tag], add: successor === undefined ? [] : [successor] } };
  const noteIds = await Array.fromAsync(
    matches,
    async ({ seq }) => (await reviseNote(tx, await loadNote(tx, seq), patch, writer)).id,
  );
  await retireDeclaration(tx, vault, tag, successor);
  if (successor === undefined) await logTagDeletion(tx, vault, { tag, noteIds, declared }, writer);
  return matches.length;
}
