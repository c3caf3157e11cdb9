import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { FIRST_OWNER } from "../../core/audience.ts";
import { foldName, LINK_FACETS, linkKey } from "../../core/link-spans.ts";
import type { Attachment, NewFile, StoredFile, Writer } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { type Blob, readBlob, storeBlob } from "../../db/blobs.ts";
import type { Db } from "../../db/database.ts";
import { requireFileFits } from "../capacity.ts";
import { logFileDeletion } from "../history/edits.ts";
import { isRef } from "../input.ts";
import { createLinkResolver } from "../markdown/links.ts";
import { noSuchFile } from "../missing.ts";
import { isInVault } from "./filters.ts";
import type { StoredNote } from "./rows.ts";

const MEDIA_TYPE = /^[\w.+-]{1,100}\/[\w.+-]{1,100}(;[ -~]{0,100})?$/;

export function newFilePath(name: string): string {
  const extension = /\.\w{1,12}$/.exec(name)?.[0].toLowerCase() ?? "";
  return `${new Date().toISOString().slice(0, 10)}/${randomUUID()}${extension}`;
}

/** `place` is where a file lies among the notes, if it came from a folder. */
export type FileHead = Omit<NewFile, "bytes"> & { size: number; place?: string; digest?: string | null };

/** Lists a file, without its bytes. */
export async function listFile(tx: Db, vault: string, file: FileHead, path = newFilePath(file.name)) {
  const { name, size, place, digest, audience = FIRST_OWNER } = file;
  const mimeType = MEDIA_TYPE.test(file.mimeType) ? file.mimeType : "application/octet-stream";
  const place_key = place && foldName(posix.basename(place));
  await tx
    .insertInto("stored_files")
    .values({ path, vault, audience, name: JSON.stringify(name), mime_type: mimeType, size, place, place_key, digest })
    .execute();
  return { path, size, mimeType };
}

export async function storeFile(tx: Db, { bytes, ...file }: NewFile & { place?: string }, at?: string) {
  requireFileFits(bytes.length);
  return listFile(tx, EMBEDDED, { ...file, size: bytes.length, digest: await storeBlob(tx, bytes) }, at);
}

/** Stores a file that no note has yet. See unused-uploads.ts for what becomes of it if none ever does. */
export async function storeUpload(tx: Db, file: NewFile) {
  const stored = await storeFile(tx, file);
  await updateFile(tx, stored.path).set({ unused_since: new Date().toISOString() }).execute();
  return stored;
}

export const updateFile = (tx: Db, path: string) => tx.updateTable("stored_files").where("path", "=", path);

/** An upload that has gone to the trash unused can still be attached, as from an old draft. */
const filesIn = (db: Db, vault: string) =>
  db
    .selectFrom("stored_files")
    .selectAll()
    .where("vault", "=", vault)
    .where((row) => row.or([row("trashed_at", "is", null), row("unused_since", "is not", null)]));

/** The `path` of the file that a link in the note at `from` means, among those that have a place. */
export async function findLinkedFile(db: Db, vault: string, link: string, from: string): Promise<string | undefined> {
  const namesakes = await filesIn(db, vault)
    .where("place_key", "=", foldName(posix.basename(link)))
    .execute();
  const place = createLinkResolver(namesakes.map((file) => file.place ?? ""))(link, from);
  return namesakes.find((file) => file.place === place)?.path;
}

/** A stored file, all but its bytes. */
export async function findFile(db: Db, vault: string, path: string): Promise<Omit<StoredFile, "chunks"> | undefined> {
  const file = isRef(path) && (await filesIn(db, vault).where("path", "=", path).executeTakeFirst());
  if (!file) return undefined;
  const notes = await db
    .selectFrom("attachments")
    .innerJoin("notes", "notes.seq", "note_seq")
    .select("notes.id")
    .where("attachments.path", "=", path)
    .execute();
  const noteIds = notes.map(({ id }) => id);
  return {
    path,
    name: JSON.parse(file.name),
    mimeType: file.mime_type,
    size: file.size,
    place: file.place ?? undefined,
    audience: file.audience,
    noteIds,
  };
}

/** Reads outside any transaction, so that a slow reader holds nothing up. Only `replaceBytes` changes a file. */
export async function* readChunks(db: Db, { path }: { path: string }): AsyncIterable<Uint8Array> {
  const { digest, size } = await db
    .selectFrom("stored_files")
    .select(["digest", "size"])
    .where("path", "=", path)
    .executeTakeFirstOrThrow(() => noSuchFile(path));
  yield* readBlob(db, { digest: digest ?? "", size });
}

export async function attach(
  tx: Db,
  { vault, seq: noteSeq }: Pick<StoredNote, "vault" | "seq">,
  path: string,
  claimed = "",
  id: string = randomUUID(),
): Promise<Attachment> {
  const file = await findFile(tx, vault, path);
  if (!file) throw noSuchFile(path);
  const firstUse = updateFile(tx, path)
    .set({ unused_since: null, trashed_at: null })
    .where("unused_since", "is not", null);
  if (await firstUse.returning("path").executeTakeFirst())
    await tx.deleteFrom("deleted_files").where("path", "=", path).execute();
  const mime_type = MEDIA_TYPE.test(claimed) ? claimed : file.mimeType;
  return tx
    .insertInto("attachments")
    .values({ id, note_seq: noteSeq, path, mime_type })
    .onConflict((conflict) => conflict.columns(["note_seq", "path"]).doUpdateSet({ mime_type }))
    .returning(["id", "path", "mime_type as mimeType"])
    .executeTakeFirstOrThrow();
}

/** A file that no other note has goes to the trash. One that has a place stays, since other notes may link to it. */
export async function detach(
  tx: Db,
  { vault, seq }: Pick<StoredNote, "vault" | "seq">,
  path: string,
  writer: Writer,
): Promise<void> {
  const file = await findFile(tx, vault, path);
  const own = tx.deleteFrom("attachments").where("note_seq", "=", seq).where("path", "=", path);
  if (!file || !(await own.returning("id").executeTakeFirst())) throw noSuchFile(path);
  if (file.noteIds.length > 1 || file.place !== undefined) return;
  const note = await tx.selectFrom("notes").select(["id", "audience"]).where("seq", "=", seq).executeTakeFirstOrThrow();
  await logFileDeletion(tx, { vault, path, audience: note.audience, noteId: note.id }, writer);
}

/** Gives a file other bytes. Those that it has go to the trash. */
export async function replaceBytes(tx: Db, path: string, { digest, size }: Blob, writer: Writer): Promise<void> {
  const file = await tx.selectFrom("stored_files").selectAll().where("path", "=", path).executeTakeFirstOrThrow();
  const holder = await tx
    .selectFrom("attachments")
    .innerJoin("notes", "notes.seq", "note_seq")
    .select("audience")
    .where("attachments.path", "=", path)
    .orderBy("attachments.seq")
    .executeTakeFirst();
  const { audience } = holder ?? file;
  const head = {
    name: JSON.parse(file.name),
    mimeType: file.mime_type,
    size: file.size,
    digest: file.digest,
    audience,
  };
  const copy = await listFile(tx, file.vault, head);
  await logFileDeletion(tx, { vault: file.vault, path: copy.path, audience, copyOf: path }, writer);
  await updateFile(tx, path).set({ digest, size }).execute();
}

export async function attachedFiles(db: Db, noteSeq: number): Promise<(Attachment & { name: string; size: number })[]> {
  const rows = await db
    .selectFrom("attachments")
    .innerJoin("stored_files", "stored_files.path", "attachments.path")
    .select(["id", "attachments.path", "attachments.mime_type as mimeType", "name", "size"])
    .where("note_seq", "=", noteSeq)
    .orderBy("seq")
    .execute();
  return rows.map((row) => ({ ...row, name: JSON.parse(row.name) }));
}

/** Moves a note's files to the trash, out of sight, apart from those that another note uses. Gives their paths. */
export async function trashFilesOf(tx: Db, noteSeq: number): Promise<Set<string>> {
  const others = tx.selectFrom("attachments as other").select("other.path").where("other.note_seq", "!=", noteSeq);
  const unshared = await tx
    .selectFrom("attachments")
    .innerJoin("stored_files", "stored_files.path", "attachments.path")
    .select(["stored_files.path", "place", "audience"])
    .where("note_seq", "=", noteSeq)
    .where(({ not, exists, ref }) => not(exists(others.where("other.path", "=", ref("attachments.path")))))
    .execute();
  // A link finds a file that has a place without its being attached.
  const isLinkedTo = (place: string, audience: string) =>
    tx
      .selectFrom("note_facets")
      .innerJoin("notes", "notes.seq", "note_seq")
      .select("note_seq")
      .where((row) => row.and({ name: LINK_FACETS.target, value: linkKey(place) }))
      .where("note_seq", "!=", noteSeq)
      .where(isInVault(EMBEDDED))
      .where("audience", "=", audience)
      .limit(1)
      .executeTakeFirst();
  const trashed = new Set<string>();
  for (const { path, place, audience } of unshared) {
    if (place !== null && (await isLinkedTo(place, audience))) continue;
    await tx
      .updateTable("stored_files")
      .set({ trashed_at: new Date().toISOString() })
      .where("path", "=", path)
      .execute();
    trashed.add(path);
  }
  return trashed;
}

export const untrashFile = (tx: Db, path: string) =>
  updateFile(tx, path).set({ trashed_at: null, unused_since: null }).executeTakeFirstOrThrow();
