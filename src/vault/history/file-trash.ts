import { buffer } from "node:stream/consumers";
import { sql } from "kysely";
import { ignoring, TandemError } from "../../core/errors.ts";
import type { Vault, VaultLimits, Writer } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { oneLine } from "../../core/text.ts";
import { within } from "../../db/audience.ts";
import { type Db, transact } from "../../db/database.ts";
import { attach, findFile, readChunks, replaceBytes, untrashFile } from "../embedded/files.ts";
import { requireRef } from "../embedded/rows.ts";
import { isRef } from "../input.ts";
import { limitVault } from "../limits.ts";
import { deletedFilesIn, dropDeletedFiles } from "./edits.ts";

const FILES_PER_PURGE = 1000;
const STILL_LINKED = "A note still links to this file. Remove the link first, or restore the file.";

/** The files that are in a vault's trash by themselves: taken off their last note, or replaced by an import. */
export function createFileTrash(db: Db, vault: Vault, limits: VaultLimits) {
  const limited = limitVault(vault, limits);
  const own = deletedFilesIn(db, vault.name)
    .where(within(limits.audiences))
    .where(sql.lit(limits.access !== "read"));
  // A file that has come back with a deleted note is no longer in the trash.
  const trashed = db
    .selectFrom(own.selectAll().as("deletion"))
    .innerJoin("stored_files", "stored_files.path", "deletion.path")
    .where("trashed_at", "is not", null)
    .selectAll("deletion")
    .select(["name", "size", "mime_type", "digest"])
    .orderBy("at", "desc");
  type Deleted = Awaited<ReturnType<typeof trashed.execute>>[number];

  /** A caller who is limited to some notes sees the files of those. */
  const isVisible = async ({ note_id }: Deleted) =>
    (!limits.tags && !limits.creator) || (note_id !== null && (await limited.get(note_id)) !== undefined);

  async function list(limit = Infinity): Promise<Deleted[]> {
    const visible: Deleted[] = [];
    for (const file of await trashed.execute())
      if (visible.length < limit && (await isVisible(file))) visible.push(file);
    return visible;
  }

  async function find(path: string): Promise<Deleted> {
    const file = isRef(path) && (await trashed.where("deletion.path", "=", path).executeTakeFirst());
    if (file && (await isVisible(file))) return file;
    throw new TandemError(
      "not_found",
      `The trash has no file "${oneLine(path, 200)}". List it to see those that it has.`,
    );
  }

  const drop = (tx: Db, { path }: Deleted) =>
    dropDeletedFiles(tx, deletedFilesIn(tx, vault.name).where("path", "=", path));

  /** Gives the path that the file has now. */
  async function putInStore(tx: Db, file: Deleted, writer: Writer): Promise<string> {
    const { path, size, note_id, copy_of } = file;
    // A second request for the same file must not swap the bytes once more.
    if (!(await deletedFilesIn(tx, vault.name).select("path").where("path", "=", path).executeTakeFirst()))
      throw new TandemError("conflict", "The file has just left the trash.");
    const successor = copy_of === null ? undefined : await findFile(tx, vault.name, copy_of);
    if (successor) await replaceBytes(tx, successor.path, { digest: file.digest ?? "", size }, writer);
    else await untrashFile(tx, path);
    if (note_id !== null) await attach(tx, { vault: vault.name, seq: await requireRef(tx, vault.name, note_id) }, path);
    await drop(tx, file);
    return successor?.path ?? path;
  }

  /** A vault that has deleted the file gets it again, under a new path. */
  async function putInRemote(file: Deleted, noteId: string): Promise<string> {
    const mimeType = file.mime_type;
    const upload = async () =>
      vault.storeFile({ name: JSON.parse(file.name), mimeType, bytes: await buffer(readChunks(db, file)) });
    const { path } =
      (await vault.attach(noteId, { path: file.copy_of ?? "", mimeType }).catch(ignoring("not_found"))) ??
      (await vault.attach(noteId, await upload()));
    await transact(db, (tx) => drop(tx, file));
    return path;
  }

  /** Whoever may take a file off a note may put it back. */
  async function requireOwnNote(noteId: string, path: string): Promise<void> {
    if (!(await limited.get(noteId)))
      throw new TandemError("conflict", "The note that had this file is deleted. Restore that note first.");
    await limitVault({ ...vault, detach: async () => {} }, limits).detach(noteId, path);
  }

  return {
    /** The latest first. */
    list,

    /** Puts a file back on its note, or in the place of the one that replaced it, which goes to the trash in turn. */
    async restore(path: string, writer: Writer): Promise<{ path: string; name: string }> {
      const file = await find(path);
      const { note_id } = file;
      if (note_id !== null) await requireOwnNote(note_id, path);
      const restored =
        vault.isRemote && note_id !== null
          ? putInRemote(file, note_id)
          : transact(db, (tx) => putInStore(tx, file, writer));
      return { path: await restored, name: JSON.parse(file.name) };
    },

    async purge(path: string): Promise<void> {
      const file = await find(path);
      await transact(db, async (tx) => {
        await drop(tx, file);
        const isSpared =
          (await findFile(tx, EMBEDDED, path)) ??
          (await deletedFilesIn(tx, vault.name).select("path").where("path", "=", path).executeTakeFirst());
        if (isSpared) throw new TandemError("conflict", STILL_LINKED);
      });
    },

    async purgeAll(): Promise<void> {
      const files = await list();
      await transact(db, async (tx) => {
        while (files.length > 0) {
          const paths = files.splice(0, FILES_PER_PURGE).map(({ path }) => path);
          await dropDeletedFiles(tx, deletedFilesIn(tx, vault.name).where("path", "in", paths));
        }
      });
    },
  };
}
