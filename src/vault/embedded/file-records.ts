import { posix } from "node:path";
import { type Audiences, FIRST_OWNER } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import { foldName } from "../../core/link-spans.ts";
import type { ImportOptions } from "../../core/ports/transfer.ts";
import type { StoredFile } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { within } from "../../db/audience.ts";
import { digestOf, releaseBlobs, storeBlob } from "../../db/blobs.ts";
import type { Db } from "../../db/database.ts";
import { logFileDeletion } from "../history/edits.ts";
import { isRef } from "../input.ts";
import { replaceBytes, storeFile, untrashFile } from "./files.ts";
import type { Change } from "./notes.ts";
import { UNMARKED } from "./provenance.ts";

export interface FileRecord extends Omit<StoredFile, "noteIds" | "chunks"> {
  /** It comes only with a note that has it attached. */
  isAttachment?: boolean;
  read(): Promise<Uint8Array>;
}

/** Reads and writes the embedded vault's files apart from their notes. */
export function createFileRecords(db: Db, change: Change) {
  const filesOf = (tx: Db, audiences: Audiences) =>
    tx
      .selectFrom("stored_files")
      .where("vault", "=", EMBEDDED)
      .where("trashed_at", "is", null)
      .where(within(audiences));
  const looseOf = (tx: Db, audiences: Audiences) =>
    filesOf(tx, audiences).where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom("attachments").select("id").whereRef("attachments.path", "=", "stored_files.path"))),
    );

  return {
    /** The files that came from a folder. */
    placed: (audiences: Audiences) =>
      filesOf(db, audiences)
        .select(["path", "place", "audience"])
        .where("place", "is not", null)
        .$narrowType<{ place: string }>()
        .execute(),

    /** The files that no note has attached, in the order of their paths. */
    async loose(audiences: Audiences, { after = "", limit }: { after?: string; limit?: number } = {}) {
      const all = looseOf(db, audiences)
        .select(["path", "name", "mime_type as mimeType", "size", "place"])
        .where("path", ">", after)
        .orderBy("path");
      const rows = await (limit === undefined ? all : all.limit(limit)).execute();
      return rows.map(({ name, place, ...file }) => ({
        ...file,
        name: String(JSON.parse(name)),
        place: place ?? undefined,
      }));
    },

    removeLoose: (audiences: Audiences, path: string) =>
      change(async (tx) => {
        if (!isRef(path) || !(await looseOf(tx, audiences).select("path").where("path", "=", path).executeTakeFirst()))
          throw new TandemError("not_found", "No such file is without a note. An attached file goes with its note.");
        await releaseBlobs(
          tx,
          await tx.deleteFrom("stored_files").where("path", "=", path).returning("digest").execute(),
        );
      }),

    /** One transaction. A record whose file is kept takes that file's size, by which its notes are compared. */
    restore: (files: FileRecord[], options: ImportOptions) =>
      change((tx) => Array.fromAsync(files, (file) => reconcile(tx, file, options))),
  };
}

async function reconcile(tx: Db, file: FileRecord, { dryRun, overwrite }: ImportOptions) {
  const { path } = file;
  const stored = await tx
    .selectFrom("stored_files")
    .select(["digest", "size", "trashed_at"])
    .where("path", "=", path)
    .where("vault", "=", EMBEDDED)
    .executeTakeFirst();
  const isThere = stored !== undefined && stored.trashed_at === null;
  if (!isThere && !dryRun && !file.isAttachment) await restoreFile(tx, file);
  if (!stored) return "added";

  const bytes = await file.read();
  if (stored.digest === (await digestOf(bytes))) return isThere ? "unchanged" : "added";
  if (overwrite && !dryRun)
    await replaceBytes(tx, path, { digest: await storeBlob(tx, bytes), size: bytes.length }, UNMARKED.writer);
  else file.size = stored.size;
  return overwrite ? "replaced" : "kept";
}

/** Stores a file, unless the vault or its trash has it. */
export async function restoreFile(tx: Db, file: FileRecord): Promise<void> {
  const kept = await untrashFile(tx, file.path);
  if (kept.numUpdatedRows === 0n) await storeFile(tx, { ...file, bytes: await file.read() }, file.path);
}

/** Frees the place of a note that an earlier import could keep only as a plain file. */
export async function trashPlainCopy(tx: Db, place: string): Promise<void> {
  const copies = await tx
    .selectFrom("stored_files")
    .select(["vault", "path", "audience"])
    .where("trashed_at", "is", null)
    .where((row) =>
      row.and({ vault: EMBEDDED, place_key: foldName(posix.basename(place)), place, audience: FIRST_OWNER }),
    )
    .where("path", "not in", tx.selectFrom("attachments").select("path"))
    .execute();
  for (const copy of copies) await logFileDeletion(tx, copy, UNMARKED.writer);
}
