import { randomUUID } from "node:crypto";
import { OWNER } from "../../core/audience.ts";
import type { Attachment, NewFile, StoredFile } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { requireFileFits } from "../capacity.ts";
import { isRef } from "../input.ts";
import { noSuchFile } from "../missing.ts";

/** The database never handles more of a file at once. */
const CHUNK_BYTES = 2 ** 20;
const MEDIA_TYPE = /^[\w.+-]{1,100}\/[\w.+-]{1,100}(;[ -~]{0,100})?$/;

export function newFilePath(name: string): string {
  const extension = /\.\w{1,12}$/.exec(name)?.[0].toLowerCase() ?? "";
  return `${new Date().toISOString().slice(0, 10)}/${randomUUID()}${extension}`;
}

export async function storeFile(tx: Db, file: NewFile, path = newFilePath(file.name)) {
  const { name, mimeType: claimed, bytes, audience = OWNER } = file;
  requireFileFits(bytes.length);
  const mimeType = MEDIA_TYPE.test(claimed) ? claimed : "application/octet-stream";
  const size = bytes.length;
  await tx
    .insertInto("stored_files")
    .values({ path, audience, name: JSON.stringify(name), mime_type: mimeType, size })
    .execute();
  for (let start = 0; start < size; start += CHUNK_BYTES) {
    await tx
      .insertInto("stored_chunks")
      .values({ path, start, bytes: bytes.subarray(start, start + CHUNK_BYTES) })
      .execute();
  }
  return { path, size, mimeType };
}

/** A stored file, all but its bytes. */
export async function findFile(db: Db, path: string): Promise<Omit<StoredFile, "chunks"> | undefined> {
  const file =
    isRef(path) && (await db.selectFrom("stored_files").selectAll().where("path", "=", path).executeTakeFirst());
  if (!file) return undefined;
  const notes = await db
    .selectFrom("attachments")
    .innerJoin("notes", "notes.seq", "note_seq")
    .select("notes.id")
    .where("attachments.path", "=", path)
    .execute();
  const noteIds = notes.map(({ id }) => id);
  return { path, name: JSON.parse(file.name), mimeType: file.mime_type, size: file.size, noteIds };
}

/** Reads outside any transaction, so that a slow reader holds nothing up. A stored file never changes. */
export async function* readChunks(db: Db, { path, size }: { path: string; size: number }): AsyncIterable<Uint8Array> {
  for (let start = 0; start < size; ) {
    const { bytes } = await db
      .selectFrom("stored_chunks")
      .select("bytes")
      .where("path", "=", path)
      .where("start", "=", start)
      .executeTakeFirstOrThrow(() => noSuchFile(path));
    start += bytes.length;
    yield bytes;
  }
}

export async function attach(
  tx: Db,
  noteSeq: number,
  path: string,
  claimed = "",
  id: string = randomUUID(),
): Promise<Attachment> {
  const file = await findFile(tx, path);
  if (!file) throw noSuchFile(path);
  const mime_type = MEDIA_TYPE.test(claimed) ? claimed : file.mimeType;
  return tx
    .insertInto("attachments")
    .values({ id, note_seq: noteSeq, path, mime_type })
    .onConflict((conflict) => conflict.columns(["note_seq", "path"]).doUpdateSet({ mime_type }))
    .returning(["id", "path", "mime_type as mimeType"])
    .executeTakeFirstOrThrow();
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

/** Removes the files that no other note has attached. */
export async function removeFilesOf(tx: Db, noteSeq: number): Promise<void> {
  const attachments = tx.selectFrom("attachments").select("attachments.path");
  await tx
    .deleteFrom("stored_files")
    .where("path", "in", attachments.where("note_seq", "=", noteSeq))
    .where(({ not, exists, ref }) =>
      not(
        exists(attachments.where("note_seq", "!=", noteSeq).where("attachments.path", "=", ref("stored_files.path"))),
      ),
    )
    .execute();
}
