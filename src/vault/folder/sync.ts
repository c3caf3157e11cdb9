import { stat } from "node:fs/promises";
import { basename } from "node:path";
import pLimit from "p-limit";
import { messageOf, TandemError } from "../../core/errors.ts";
import { transact } from "../../db/database.ts";
import type { Basics } from "../../queue/lanes.ts";
import type { Change } from "../embedded/notes.ts";
import { pathTaken } from "../patch.ts";
import { folderMissing, LINK, listFolder, look } from "./disk.ts";
import { fileRows, pathOfFile } from "./file-rows.ts";
import { type Folder, updateIndex } from "./indexing.ts";
import { createWatcher } from "./watcher.ts";
import { UnseenEdit, writeBack } from "./write-back.ts";

/** How often a write starts again, each time on what another program has meanwhile made of its files. */
const MAX_ROUNDS = 3;

/** Keeps a folder and its index in step, in both directions, one step at a time. */
export function createFolderSync({ db, log }: Basics<"db" | "log">, folder: Folder) {
  const { name, root } = folder;
  const oneAtATime = pLimit(1);
  const closing = new AbortController();
  const status: { problem?: string; skipped: Map<string, string> } = { skipped: new Map() };
  const watcher = createWatcher(root, (files) => void refresh(files));
  const row = db.selectFrom("folder_vaults").select("device").where("name", "=", name);

  async function readAll(): Promise<void> {
    const { device: before = null } = (await row.executeTakeFirst()) ?? {};
    const { stamps, skipped, device } = await watcher.during(async (onFolder) => {
      const listing = await listFolder(root, onFolder).catch(() => Promise.reject(folderMissing(root)));
      const device = String((await stat(root)).dev);
      // A drive that is not mounted leaves an empty folder in its place, which must not pass for the deletion of all notes.
      if (before !== null && device !== before && listing.stamps.size === 0) throw folderMissing(root);
      return { ...listing, device };
    });
    const unreadable = [...skipped].flatMap(([file, why]) => (why === LINK ? [] : `${file}/`));
    const known = new Map((await fileRows(db, name).execute()).map((one) => [one.file, one]));
    const fresh = new Map([...stamps].filter(([file, stamp]) => known.get(file)?.stamp !== stamp));
    const gone = [...known.values()].filter(
      ({ file }) => !stamps.has(file) && !unreadable.some((start) => file.startsWith(start)),
    );
    await updateIndex(folder, { fresh, gone, isFirst: before === null }, closing.signal);
    if (device !== before && !closing.signal.aborted)
      await db.updateTable("folder_vaults").set({ device }).where("name", "=", name).execute();
    status.skipped = skipped;
  }

  /** Reads these files whatever their stamps say, since two edits can have one time. A folder among them takes a whole reading. */
  async function readSome(files: string[]): Promise<void> {
    const looks = files.map((file) => ({ file, stamp: look(root, file) }));
    const fresh = new Map(looks.flatMap(({ file, stamp }) => (stamp && stamp !== "other" ? [[file, stamp]] : [])));
    const missing = looks.filter(({ stamp }) => !stamp).map(({ file }) => file);
    // The system reports the loss of the folder itself under its own name.
    const isAboutFolders =
      looks.some(({ stamp }) => stamp === "other") ||
      missing.some((file) => watcher.has(file) || file === basename(root) || status.skipped.has(file));
    if (isAboutFolders || status.problem) await readAll();
    const gone = await Array.fromAsync(missing, (file) =>
      fileRows(db, name).where("file", "=", file).executeTakeFirst(),
    );
    await updateIndex(folder, { fresh, gone: gone.filter((one) => one !== undefined) }, closing.signal);
  }

  /** Never rejects. A fault shows in the status, until a later reading succeeds. */
  function refresh(files?: string[]): Promise<void> {
    return oneAtATime(async () => {
      try {
        if (!closing.signal.aborted) await (files ? readSome(files) : readAll());
        status.problem = undefined;
      } catch (err) {
        if (status.problem !== messageOf(err)) log.warn({ err, vault: name }, "a folder could not be read");
        status.problem = messageOf(err);
      }
    });
  }

  /** Runs a write on the index and on the files. One that meets an edit from outside runs again, on top of that edit. */
  const commit: Change = (work) =>
    oneAtATime(async () => {
      if (status.problem) throw new TandemError("vault_unavailable", status.problem);
      for (let round = 1; ; round++) {
        try {
          return await transact(db, async (tx) => {
            const { tick } = await tx.selectFrom("vault_clock").select("tick").executeTakeFirstOrThrow();
            const result = await work(tx);
            await writeBack(tx, folder, tick);
            return result;
          });
        } catch (error) {
          if (!(error instanceof UnseenEdit)) throw error;
          // It may also have been moved, or the whole folder may be gone.
          await readAll();
          await readSome(error.files);
          if (round === MAX_ROUNDS) throw await explain(error);
        }
      }
    });

  async function explain({ files: [file = ""] }: UnseenEdit): Promise<TandemError> {
    const known = await fileRows(db, name).where("file", "=", file).executeTakeFirst();
    if (known?.problem)
      return new TandemError("conflict", `${file} cannot be read, so Tandem does not write over it. ${known.problem}`);
    return known
      ? new TandemError("conflict", `Another program keeps changing ${file}. Try again.`)
      : pathTaken(pathOfFile(file));
  }

  return {
    status,
    refresh,
    commit,

    async close(): Promise<void> {
      closing.abort();
      watcher.close();
      await oneAtATime(() => {});
    },
  };
}
