import { existsSync, lstatSync } from "node:fs";
import {
  type FileHandle,
  lstat,
  mkdir,
  mkdtempDisposable,
  open,
  readdir,
  readlink,
  realpath,
  rm,
} from "node:fs/promises";
import { join } from "node:path";
import { create, WriteEntry } from "tar";
import { hasCode, isCorruption, messageOf, TandemError } from "../core/errors.ts";
import { insideHeld } from "../core/files.ts";
import type { Db } from "../db/database.ts";
import { copyPostgres } from "../db/postgres/copy.ts";
import { copyDatabase } from "../db/sqlite/copy.ts";
import { findDamage, lossOf } from "../db/sqlite/damage.ts";
import { hasBeenUsed, restoreAdvice } from "./backup-files.ts";
import { readKeyFile } from "./key-file.ts";
import {
  DATABASE,
  isCopiedToInbox,
  isInstalledInCheckout,
  LOCAL,
  MANIFEST,
  type Manifest,
  SCRATCH,
  SECRET_KEY,
  type SealedKey,
} from "./layout.ts";

const CHUNK_BYTES = 2 ** 20;
const MAX_DEPTH = 200;

interface BackupSource {
  dataDir: string;
  /** In a cluster. The archive holds it as a SQLite file all the same. */
  postgres?: Db;
  version: string;
  withSecretKey: boolean;
  sealedKey?: SealedKey;
}

/** The data folder as a .tar.gz, while the daemon runs or not. `manifest` is complete once all of it has been read. */
export function createBackup({ dataDir, postgres, version, withSecretKey, sealedKey }: BackupSource) {
  if (!postgres && !existsSync(join(dataDir, DATABASE))) {
    if (hasBeenUsed(dataDir)) throw notBackedUp(dataDir, "missing");
    throw new TandemError(
      "not_found",
      `${dataDir} has no database, so there is nothing to back up. Check PARACHUTE_HOME.`,
    );
  }
  const keyFile = lstatSync(join(dataDir, SECRET_KEY), { throwIfNoEntry: false });
  const hasSecretKey = withSecretKey && keyFile?.isFile() === true && readKeyFile(dataDir) !== undefined;
  const createdAt = new Date().toISOString();
  const manifest: Manifest = { format: 1, version, createdAt, hasSecretKey, sealedKey, skipped: [] };

  async function* entries(): AsyncGenerator<WriteEntry> {
    const root = await realpath(dataDir);
    yield* databaseEntry(root, postgres);
    await using folder = await open(root);
    yield* entriesIn(folder, {
      root,
      isLeftOut: (path) =>
        LOCAL.includes(path) ||
        isInstalledInCheckout(path) ||
        isCopiedToInbox(path) ||
        path.startsWith(DATABASE) ||
        (path.startsWith(SECRET_KEY) && !hasSecretKey),
      onUnreadable: (path) => manifest.skipped.push(path),
    });
    yield new WriteEntry({ path: MANIFEST, mode: 0o600, mtime: new Date() }, JSON.stringify(manifest, null, 2));
  }

  return { manifest, archive: create({ gzip: { level: 1 }, portable: true, jobs: 1 }, [entries()]) };
}

/** Copies the database, unless it is damaged: such a backup would not restore, and might take the place of one that does. */
export async function copyChecked(dataDir: string, copy: string): Promise<void> {
  const file = join(dataDir, DATABASE);
  const damage =
    lossOf(file) ??
    (await copyDatabase(file, copy).then(
      () => findDamage(copy),
      (error) => (isCorruption(error) ? `damaged (${messageOf(error)})` : Promise.reject(error)),
    ));
  for (const suffix of ["-wal", "-shm"]) await rm(copy + suffix, { force: true });
  if (damage) throw notBackedUp(dataDir, damage);
}

function notBackedUp(dataDir: string, damage: string): TandemError {
  const problem = `The database ${join(dataDir, DATABASE)} is ${damage}, so it is not backed up.`;
  return new TandemError("database_damaged", `${problem} ${restoreAdvice(dataDir)}`);
}

async function* databaseEntry(dataDir: string, postgres?: Db): AsyncGenerator<WriteEntry> {
  await mkdir(join(dataDir, SCRATCH), { recursive: true, mode: 0o700 });
  await using scratch = await mkdtempDisposable(join(dataDir, SCRATCH, "backup-"));
  const copy = join(scratch.path, DATABASE);
  await (postgres ? copyPostgres(postgres, copy) : copyChecked(dataDir, copy));
  await using file = await open(copy);
  const { size, mtime } = await file.stat();
  yield* fileEntry(file, { path: DATABASE, mode: 0o600, size, mtime });
}

/** Archive entries for one folder, under `prefix`. Throws at anything that it cannot read. */
export async function* folderEntries(path: string, prefix: string): AsyncGenerator<WriteEntry> {
  const root = await realpath(path);
  await using folder = await open(root);
  yield* entriesIn(folder, {
    root,
    prefix: `${prefix}/`,
    isLeftOut: () => false,
    onUnreadable(file) {
      throw new TandemError("conflict", `${file}, in ${root}, cannot be read. Mend its permissions.`);
    },
  });
}

interface Walk {
  prefix?: string;
  /** The real path that the entries' paths start from. */
  root: string;
  /** Given a path from `root`. */
  isLeftOut(path: string): boolean;
  onUnreadable(path: string): void;
}

/**
 * Archive entries for all in a folder, while agents go on writing there. tar's own walk goes by path, so an agent
 * could swap a folder for a link and have the owner's files copied into its workspace.
 */
async function* entriesIn(folder: FileHandle, walk: Walk, parents: string[] = []): AsyncGenerator<WriteEntry> {
  const inside = insideHeld(folder, join(walk.root, ...parents));
  for (const name of (await readdir(inside.path)).sort()) {
    const [path, onDisk] = [(walk.prefix ?? "") + [...parents, name].join("/"), `${inside.path}/${name}`];
    if (walk.isLeftOut(path)) continue;
    // What has just been deleted is no loss. A name that is not UTF-8 looks the same, and is one.
    const unreadable = (error: unknown) =>
      void ((!hasCode(error, "ENOENT") || name.includes("\uFFFD")) && walk.onUnreadable(path));

    const seen = await lstat(onDisk).catch(unreadable);
    if (seen?.isSymbolicLink() && parents.length === 0) {
      // The owner keeps this part elsewhere. The link would not hold it, and a restore refuses a link here.
      walk.onUnreadable(path);
    } else if (seen?.isSymbolicLink()) {
      const linkpath = await readlink(onDisk).catch(unreadable);
      if (linkpath) yield new WriteEntry({ path, type: "SymbolicLink", linkpath, mtime: seen.mtime });
    }
    if (!seen?.isFile() && !seen?.isDirectory()) continue;

    const handle = await open(onDisk, inside.flags).catch(unreadable);
    if (!handle) continue;
    await using held = handle;
    const stats = await held.stat();
    const header = { path, mode: stats.mode & 0o777, mtime: stats.mtime };
    if (stats.isFile()) {
      yield* fileEntry(held, { ...header, size: stats.size });
    } else if (stats.isDirectory() && parents.length < MAX_DEPTH) {
      yield new WriteEntry({ ...header, path: `${path}/`, type: "Directory" });
      yield* entriesIn(held, walk, [...parents, name]);
    } else {
      walk.onUnreadable(path);
    }
  }
}

/** The size is written first, so a file that grows meanwhile is cut there, and one that shrinks is filled with zeros. */
function* fileEntry(file: FileHandle, header: { path: string; mode: number; mtime: Date; size: number }) {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for (let start = 0; start < header.size; start += CHUNK_BYTES) {
      const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, header.size - start));
      await file.read(chunk, 0, chunk.length, start);
      yield chunk;
    }
  }
  yield new WriteEntry(header, chunks());
}
