import { createHash } from "node:crypto";
import { TandemError } from "../core/errors.ts";
import { createTimeSlicer } from "../core/time-slices.ts";
import type { Db } from "./database.ts";

// The bytes of all files, under their digest. Messages' files and the vault's refer to them, so the same bytes are
// stored once, however many have them. Nothing changes a blob.

/** The database never handles more of a file at once. */
const CHUNK_BYTES = 2 ** 20;

export function* chunksOf(bytes: Uint8Array): Generator<{ start: number; bytes: Uint8Array }> {
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES)
    yield { start, bytes: bytes.subarray(start, start + CHUNK_BYTES) };
}

/** SHA-256, in hex. */
export async function digestOf(bytes: Uint8Array): Promise<string> {
  const [hash, giveWay] = [createHash("sha256"), createTimeSlicer()];
  for (const chunk of chunksOf(bytes)) {
    await giveWay();
    hash.update(chunk.bytes);
  }
  return hash.digest("hex");
}

/** Gives the digest, which the same transaction must store. No scope has this table, so nothing is dropped meanwhile. */
export async function storeBlob(tx: Db, bytes: Uint8Array): Promise<string> {
  const digest = await digestOf(bytes);
  const isStored = await tx
    .selectFrom("blobs")
    .select("start")
    .where("digest", "=", digest)
    .limit(1)
    .executeTakeFirst();
  for (const chunk of isStored ? [] : chunksOf(bytes))
    await tx
      .insertInto("blobs")
      .values({ digest, ...chunk })
      .execute();
  return digest;
}

export interface Blob {
  digest: string;
  size: number;
}

/** Needs no transaction, so a slow reader holds nothing up. */
export async function* readBlob(db: Db, { digest, size }: Blob): AsyncGenerator<Uint8Array> {
  for (let start = 0; start < size; ) {
    const { bytes } = await db
      .selectFrom("blobs")
      .select("bytes")
      .where((row) => row.and({ digest, start }))
      .executeTakeFirstOrThrow(() => new TandemError("not_found", "The file has been deleted."));
    start += bytes.length;
    yield bytes;
  }
}

export async function loadBlob(db: Db, blob: Blob): Promise<Buffer> {
  const whole = Buffer.alloc(blob.size);
  let filled = 0;
  for await (const chunk of readBlob(db, blob)) {
    whole.set(chunk, filled);
    filled += chunk.length;
  }
  return whole;
}

/** Erases the blobs of these deleted files, apart from those that another file has. */
export async function releaseBlobs(tx: Db, deleted: { digest: string | null }[]): Promise<void> {
  for (const digest of new Set(deleted.flatMap((file) => file.digest ?? []))) {
    const holders = (table: "files" | "stored_files") =>
      tx.selectFrom(table).select("digest").where("digest", "=", digest);
    const unused = await tx
      .selectFrom("blobs")
      .select("start")
      .where("digest", "=", digest)
      .where(({ not, exists }) =>
        not(exists(holders("files").unionAll(holders("stored_files").$narrowType<{ digest: string }>()))),
      )
      .execute();
    for (const { start } of unused)
      await tx
        .deleteFrom("blobs")
        .where((row) => row.and({ digest, start }))
        .execute();
  }
}
