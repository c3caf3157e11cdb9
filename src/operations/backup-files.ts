import { createWriteStream, existsSync, lstatSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import { localTime } from "../core/text.ts";
import { BACKUPS, SECRET_KEY, USED } from "./layout.ts";

/** Those of each day, of `tandem backup`, from before a migration, and of a database that was deleted while in use. */
const RESTORABLE = /^(daily|tandem|schema|rescued)-.*\.(tar\.gz|db)$/;

/** The backups in the data folder, the latest first. */
export function listBackups(dataDir: string): StoredBackup[] {
  const folder = join(dataDir, BACKUPS);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => RESTORABLE.test(name)) : [];
  const backups = names.flatMap((name) => {
    const file = join(folder, name);
    const stats = statSync(file, { throwIfNoEntry: false });
    return stats?.size ? { file, bytes: stats.size, createdAt: stats.mtime.toISOString() } : [];
  });
  // One that is dated ahead was made by a wrong clock, at a time that is not known.
  const soon = new Date(Date.now() + 60_000).toISOString();
  const age = ({ createdAt }: StoredBackup) => (createdAt > soon ? "" : createdAt);
  return backups.sort((one, other) => age(other).localeCompare(age(one)));
}

/** The owner may have made `backups` a link to another disk, which is not always there. */
export function requireBackupFolder(dataDir: string): string {
  const folder = join(dataDir, BACKUPS);
  if (existsSync(folder) || !lstatSync(folder, { throwIfNoEntry: false })) return folder;
  throw new TandemError(
    "not_found",
    `${folder} is a link to ${readlinkSync(folder)}, which is not there. Mount its disk, or remove the link.`,
  );
}

/** Whether a data folder has ever had a database. One of release 0.1.0 has only its key or its backups to show for it. */
export const hasBeenUsed = (dataDir: string) =>
  [USED, SECRET_KEY].some((name) => existsSync(join(dataDir, name))) || listBackups(dataDir).length > 0;

const asShellWord = (path: string) => (/^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);

/** How to get a lost or damaged database back. */
export function restoreAdvice(dataDir: string): string {
  const [latest] = listBackups(dataDir);
  return latest
    ? `The latest backup is from ${localTime(new Date(latest.createdAt))}. Bring it back with \`tandem restore ${asShellWord(latest.file)}\`.`
    : `There is no backup in ${join(dataDir, BACKUPS)}. If you keep one elsewhere, run \`tandem restore FILE\`.`;
}

interface SaveOptions {
  /** Where it is written until it is whole. */
  partial: string;
  /** May throw, to give up. */
  onProgress(bytes: number): void | Promise<void>;
  signal?: AbortSignal;
}

/** The file appears whole or not at all. */
export async function saveArchive(
  archive: ReadableStream<Uint8Array>,
  file: string,
  { partial, onProgress, signal }: SaveOptions,
): Promise<void> {
  async function* reported() {
    let bytes = 0;
    for await (const chunk of archive) {
      bytes += chunk.length;
      await onProgress(bytes);
      yield chunk;
    }
  }
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await pipeline(reported, createWriteStream(partial, { flags: "wx", mode: 0o600, flush: true }), { signal });
    await rename(partial, file);
  } finally {
    await rm(partial, { force: true }).catch(() => {});
  }
}

/** Whoever has the backup can guess at it without limit. */
export const Passphrase = z.string().min(12).max(1000);

export const StoredBackup = z.object({ file: z.string(), bytes: z.number(), createdAt: z.string() });

/** A backup in the data folder. */
export type StoredBackup = z.infer<typeof StoredBackup>;
