import type { Selectable } from "kysely";
import type { Note } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import type { VaultTables } from "../../db/tables/vault.ts";
import { cleanPath, isRef } from "../input.ts";
import type { NoteSource } from "../markdown/note-text.ts";
import { noSuchNote } from "../missing.ts";
import type { Provenance } from "./provenance.ts";

type NoteRow = Selectable<VaultTables["notes"]>;
type ProvenanceColumns = Pick<NoteRow, "writer" | "foreign_marks">;

export interface StoredNote extends Provenance {
  seq: number;
  vault: string;
  note: Note;
  creator?: string;
  audience: string;
  /** How its file was written, if it came from one. */
  source?: NoteSource;
}

/** Selects notes with their content. */
export function wholeNotes(db: Db) {
  return db
    .selectFrom("notes")
    .innerJoin("note_contents", "note_seq", "seq")
    .selectAll("notes")
    .select(["content", "source"]);
}

/** The `seq` of the note that has `ref` as its id or, failing that, as its path. */
export async function resolveRef(db: Db, vault: string, ref: string): Promise<number | undefined> {
  if (!isRef(ref)) return undefined;
  const rows = await db
    .selectFrom("notes")
    .select(["seq", "id"])
    .where("vault", "=", vault)
    .where((eb) => eb.or([eb("id", "=", ref), eb("path", "=", cleanPath(ref))]))
    .execute();
  return (rows.find(({ id }) => id === ref) ?? rows[0])?.seq;
}

export async function requireRef(db: Db, vault: string, ref: string): Promise<number> {
  const seq = await resolveRef(db, vault, ref);
  if (seq === undefined) throw noSuchNote(ref);
  return seq;
}

export async function findNote(db: Db, vault: string, ref: string): Promise<StoredNote | undefined> {
  const seq = await resolveRef(db, vault, ref);
  return seq === undefined ? undefined : loadNote(db, seq);
}

export async function loadNote(db: Db, seq: number): Promise<StoredNote> {
  return decodeStored(await wholeNotes(db).where("seq", "=", seq).executeTakeFirstOrThrow());
}

export function decodeStored(row: NoteRow & { content: string; source: string | null }): StoredNote {
  return {
    seq: row.seq,
    vault: row.vault,
    note: decodeNote(row),
    source: row.source === null ? undefined : JSON.parse(row.source),
    creator: row.creator ?? undefined,
    audience: row.audience,
    ...decodeProvenance(row),
  };
}

export function decodeNote(row: NoteRow & { content: string }): Note {
  return { ...decodeHead(row), content: JSON.parse(row.content) };
}

export function decodeHead(row: NoteRow): Omit<Note, "content"> {
  return {
    id: row.id,
    ...(row.path !== null && { path: row.path }),
    tags: JSON.parse(row.tags),
    metadata: JSON.parse(row.metadata),
    createdAt: row.created_at,
    updatedAt: row.updated_at,
  };
}

export function decodeProvenance(row: ProvenanceColumns): Provenance {
  return { writer: JSON.parse(row.writer), foreign: JSON.parse(row.foreign_marks) };
}

export function encodeProvenance({ writer, foreign }: Provenance): ProvenanceColumns {
  return { writer: JSON.stringify(writer), foreign_marks: JSON.stringify(foreign) };
}

export const saveSource = (tx: Db, seq: number, source: NoteSource | undefined) =>
  tx
    .updateTable("note_contents")
    .set({ source: source ? JSON.stringify(source) : null })
    .where("note_seq", "=", seq)
    .execute();
