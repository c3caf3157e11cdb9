import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Audiences, FIRST_OWNER } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import type { ImportOptions } from "../../core/ports/transfer.ts";
import { type Attachment, AWAITS_OWNER, type Note, type NoteChange, TAGS } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { within } from "../../db/audience.ts";
import { type Db, snapshot } from "../../db/database.ts";
import { addRemoved, findPerson } from "../../people/people.ts";
import { logFileDeletion } from "../history/edits.ts";
import { noteDraft } from "../input.ts";
import { forText } from "../markdown/long-texts.ts";
import type { NoteSource } from "../markdown/note-text.ts";
import { draftAsPatch, type NoteBody } from "../patch.ts";
import { isAgentTag, isRemark } from "../tags.ts";
import type { ImportRules } from "../transfer/import-rules.ts";
import { createFileRecords, type FileRecord, restoreFile, trashPlainCopy } from "./file-records.ts";
import { attach, attachedFiles, trashFilesOf } from "./files.ts";
import { isInVault } from "./filters.ts";
import { type Change, createNote, removeNote, reviseNote } from "./notes.ts";
import { UNMARKED } from "./provenance.ts";
import { encodeProvenance, findNote, requireRef, type StoredNote, saveSource } from "./rows.ts";

const PAGE = 500;

/** A note with all that the vault otherwise decides itself: its times, and whose word it is. */
export interface NoteRecord extends NoteBody, Pick<Note, "createdAt" | "updatedAt"> {
  id?: string;
  foreign?: NoteChange["foreign"];
  creator?: string;
  audience?: string;
  source?: NoteSource;
  attachments: { id: string; mimeType?: string; file: FileRecord }[];
}

export type Restored = "added" | "replaced" | "unchanged" | "kept" | TandemError;

interface RestoreRules extends ImportOptions, Pick<ImportRules, "markAsHandled"> {
  /** The id of the first start's unused definition, which an import may replace without `overwrite`. */
  placeholder?: string;
}

export type Records = ReturnType<typeof createRecords>;

/** Reads and writes the vault whole, for an export and an import. */
export function createRecords(db: Db, change: Change) {
  const pageAfter = (seq: number, audiences: Audiences) =>
    db
      .selectFrom("notes")
      .select(["seq", "id"])
      .where("seq", ">", seq)
      .where(isInVault(EMBEDDED))
      .where(within(audiences))
      .orderBy("seq")
      .limit(PAGE);

  return {
    /** In the order of creation, one in memory at a time. */
    async *notes(audiences: Audiences): AsyncIterable<StoredNote & { attachments: Attachment[] }> {
      for (let after = 0; ; ) {
        const rows = await pageAfter(after, audiences).execute();
        if (rows.length === 0) return;
        for (const { seq, id } of rows) {
          after = seq;
          yield* await snapshot(db, async (tx) => {
            const stored = await findNote(tx, EMBEDDED, id);
            return stored?.seq === seq ? [{ ...stored, attachments: await attachedFiles(tx, seq) }] : [];
          });
        }
      }
    },

    /** The notes that came from files. */
    async *sources(audiences: Audiences): AsyncIterable<{ path: string | null; source: NoteSource }> {
      for (let after: number | undefined = 0; after !== undefined; ) {
        const rows: { seq: number; path: string | null; source: string | null }[] = await pageAfter(after, audiences)
          .innerJoin("note_contents", "note_seq", "seq")
          .select(["path", "source"])
          .execute();
        for (const { path, source } of rows) if (source) yield { path, source: JSON.parse(source) };
        after = rows.at(-1)?.seq;
      }
    },

    files: createFileRecords(db, change),

    /** Lists as removed those of these people and groups whom this install does not know. Answers who they are. */
    addStrangers: (ids: Iterable<string>, { dryRun }: ImportOptions) =>
      change(async (tx) => {
        const strangers: string[] = [];
        for (const id of ids) if (id !== FIRST_OWNER && !(await findPerson(tx, id))) strangers.push(id);
        for (const id of dryRun ? [] : strangers) await addRemoved(tx, id);
        return strangers;
      }),

    /** One transaction. A note is refused before any of it is written, so the others can go on. */
    restore: (records: NoteRecord[], rules: RestoreRules): Promise<Restored[]> =>
      change((tx) =>
        Array.fromAsync(records, (record) =>
          restoreNote(tx, record, rules).catch((error) =>
            error instanceof TandemError ? error : Promise.reject(error),
          ),
        ),
      ),
  };
}

async function restoreNote(tx: Db, record: NoteRecord, rules: RestoreRules): Promise<Restored> {
  const { writer } = UNMARKED;
  const given = parse(noteDraft, record, "The note");
  const stored = (await findNote(tx, EMBEDDED, given.id ?? "")) ?? (await findNote(tx, EMBEDDED, given.path ?? ""));
  const replacesPlaceholder = stored !== undefined && (await mayReplacePlaceholder(tx, stored.note, record, rules));
  const existing = replacesPlaceholder ? undefined : stored;
  const id = existing?.note.id ?? given.id ?? randomUUID();
  const tags = given.tags ?? [];
  const metadata = { ...record.metadata, ...rules.markAsHandled({ id, tags, metadata: record.metadata }, rules) };
  const draft = { ...given, id, tags, metadata };
  if (existing && (await isSame(tx, existing, { ...record, ...draft, content: record.content }))) {
    if (record.source && !existing.source && !rules.dryRun) await saveSource(tx, existing.seq, record.source);
    return "unchanged";
  }
  if (existing && !rules.overwrite) return "kept";
  const outcome = stored ? "replaced" : "added";
  if (rules.dryRun) return outcome;

  if (replacesPlaceholder) await removePlaceholder(tx, stored, id, rules);
  const written = existing
    ? await reviseNote(tx, existing, draftAsPatch({ ...draft, if_exists: "replace" }, existing.note), writer)
    : await createNote(tx, EMBEDDED, draft, writer);
  const seq = await requireRef(tx, EMBEDDED, id);
  // `if_updated_at` must tell a note's states apart, so its time never goes back.
  const isLater = !existing || record.updatedAt > existing.note.updatedAt;
  await tx
    .updateTable("notes")
    .set({
      created_at: existing?.note.createdAt ?? record.createdAt,
      updated_at: isLater ? record.updatedAt : written.updatedAt,
      creator: record.creator ?? existing?.creator ?? null,
      audience: record.audience ?? existing?.audience ?? FIRST_OWNER,
      ...encodeProvenance({ writer, foreign: marksOf({ ...record, tags }, stored, rules) }),
    })
    .where("seq", "=", seq)
    .execute();

  if (record.source || existing) await saveSource(tx, seq, record.source);
  if (record.source) await trashPlainCopy(tx, record.source.file);

  if (existing) {
    // A file that has a place of its own stays, whether or not a note links to it.
    await tx
      .deleteFrom("attachments")
      .where("note_seq", "=", seq)
      .where(({ exists, selectFrom }) =>
        exists(
          selectFrom("stored_files")
            .select("place")
            .whereRef("stored_files.path", "=", "attachments.path")
            .where("place", "is not", null),
        ),
      )
      .execute();
    const stillAttached = new Set(record.attachments.map(({ file }) => file.path));
    for (const path of (await trashFilesOf(tx, seq)).difference(stillAttached))
      await logFileDeletion(tx, { vault: EMBEDDED, path, audience: existing.audience, noteId: id }, writer);
    await tx.deleteFrom("attachments").where("note_seq", "=", seq).execute();
  }
  for (const attachment of record.attachments) {
    await restoreFile(tx, attachment.file);
    await attach(tx, { vault: EMBEDDED, seq }, attachment.file.path, attachment.mimeType, attachment.id);
  }
  return outcome;
}

/** An import that the owner has yet to confirm may replace the placeholder only with a definition of the same name. */
async function mayReplacePlaceholder(tx: Db, note: Note, record: NoteRecord, rules: RestoreRules): Promise<boolean> {
  if (note.id !== rules.placeholder || note.id === record.id) return false;
  if (rules.trust) return true;
  if (!record.tags.includes(TAGS.definition) || record.metadata.name !== note.metadata.name) return false;
  // An id that has been a definition before keeps the grants and limits of that time.
  const former = tx
    .selectFrom("definitions")
    .select("note_id")
    .where("note_id", "=", record.id ?? "");
  return (await former.executeTakeFirst()) === undefined;
}

/** Frees the placeholder's path and name for the note `successor`, which the imported notes mean by that name. */
async function removePlaceholder(
  tx: Db,
  stored: StoredNote,
  successor: string,
  { trust }: RestoreRules,
): Promise<void> {
  const { id } = stored.note;
  await removeNote(tx, stored, UNMARKED.writer, { forGood: true });
  if (trust) return void (await tx.deleteFrom("agent_names").where("definition_id", "=", id).execute());
  // The agent stays in service with the reach that it has, and what the successor changes waits for the owner.
  await tx.updateTable("definitions").set({ note_id: successor }).where("note_id", "=", id).execute();
  await tx.updateTable("agent_names").set({ definition_id: successor }).where("definition_id", "=", id).execute();
}

/** Unless the owner trusts the import, a definition that it replaces is not their word, nor is a key that it drops. */
function marksOf(record: NoteRecord, existing: StoredNote | undefined, { trust }: RestoreRules): NoteChange["foreign"] {
  const { tags, metadata, foreign = UNMARKED.foreign } = record;
  if (trust || !existing || !tags.includes(TAGS.definition)) return foreign;
  const keys = Object.keys({ ...existing.note.metadata, ...metadata });
  return { content: true, metadata: [...new Set([...keys, ...foreign.metadata, ...existing.foreign.metadata])] };
}

async function isSame(tx: Db, { seq, note, source }: StoredNote, record: NoteRecord): Promise<boolean> {
  const gist = ({ content, path, tags, metadata }: NoteBody, files: { name: string; size: number }[]) => {
    const stated = Object.entries(metadata).filter(
      ([key]) => !isRemark(key, tags) && !(key === AWAITS_OWNER && tags.some(isAgentTag)),
    );
    return [content, path, new Set(tags), new Map(stated), files.map(({ name, size }) => [name, size])];
  };
  const files = record.attachments.map(({ file }) => file);
  if (!isDeepStrictEqual(gist(note, await attachedFiles(tx, seq)), gist(record, files))) return false;
  if (!source || !record.source || isDeepStrictEqual(source, record.source)) return true;
  // A comment or a line end is a difference too.
  const { content, tags, metadata } = record;
  const written = (as: NoteSource) => forText(content)("writeNoteText", { id: record.id, content, tags, metadata }, as);
  return (await written(source)) === (await written(record.source));
}
