import { lstat } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { isWithin } from "../../core/ports/sandbox.ts";
import { foldersAbove } from "../files.ts";
import type { Git } from "../git/host-git.ts";
import { splitAtNuls, withNuls } from "../git/store.ts";

const MAX_FILE_BYTES = 25 * 2 ** 20;
/** An ignored file such as .env is kept too, since nothing else has a copy. Larger ones are mostly built. */
const MAX_IGNORED_BYTES = 2 ** 20;
const MAX_NEW = { files: 100_000, bytes: 2 ** 30 };

export class TooMuchToKeep extends Error {
  override readonly message = "it has over 100,000 files or 1 GB that git does not ignore";
}

/** Why a path is in no snapshot, and what tells whether it has changed all the same. */
export interface Skipped {
  why: "ignored" | "large" | "unreadable";
  stamp: string;
}

export interface Scan {
  changed: string[];
  removed: string[];
  skipped: Map<string, Skipped>;
  /** The permissions of each changed file, and of the folders that it is in. */
  permissions: Map<string, number>;
}

/** Finds what differs between a folder and its last snapshot. It takes names and sizes from the folder, and no contents. */
export async function scanFolder(git: Git, source: string, except: string[]): Promise<Scan> {
  const isCovered = (path: string) => !except.some((other) => isWithin(path, other));
  const found = await listDifferences(git, isCovered);
  if (found.length > MAX_NEW.files) throw new TooMuchToKeep();

  const scan: Scan = { changed: [], removed: [], skipped: new Map(), permissions: new Map() };
  let bytes = 0;
  await pLimit(16).map(found, async ({ state, path }) => {
    if (state === "D") return void scan.removed.push(path);
    if (bytes > MAX_NEW.bytes) return;
    // A name that is not UTF-8 is not found again.
    const stats = await lstat(join(source, path)).catch(() => undefined);
    const isTooLarge = (stats?.size ?? 0) > (state === "!" ? MAX_IGNORED_BYTES : MAX_FILE_BYTES);
    if (stats && !stats.isDirectory() && !isTooLarge) {
      bytes += stats.size;
      scan.changed.push(path);
      if (stats.isFile()) scan.permissions.set(path, stats.mode & 0o777);
      return;
    }
    const why = state === "!" ? "ignored" : isTooLarge ? "large" : "unreadable";
    scan.skipped.set(path, { why, stamp: `${stats?.ino} ${stats?.size} ${stats?.mtimeMs}` });
    if (state === "M" || state === "T") scan.removed.push(path);
  });
  if (bytes > MAX_NEW.bytes) throw new TooMuchToKeep();
  for (const folder of new Set(scan.changed.flatMap(foldersAbove))) {
    const stats = await lstat(join(source, folder)).catch(() => undefined);
    if (stats) scan.permissions.set(folder, stats.mode & 0o777);
  }
  return scan;
}

/** Git enters a repository inside the folder only if the index has a file there, so each gets one for the moment. */
async function listDifferences(git: Git, isCovered: (path: string) => boolean, entered: string[] = []) {
  const status = await git([
    "status",
    "--porcelain",
    "-z",
    "--untracked-files=all",
    "--ignored=matching",
    "--no-renames",
  ]);
  const found = splitAtNuls(status)
    .filter((line) => line[1] !== " ")
    .map((line) => ({ state: line[1], path: line.slice(3).replace(/\/$/, ""), isFolder: line.endsWith("/") }))
    .filter(({ path }) => isCovered(path));
  const placeholders = found
    .filter(({ state, isFolder }) => state === "?" && isFolder)
    .map(({ path }) => `${path}/.tandem-placeholder`)
    .filter((path) => !entered.includes(path));
  if (placeholders.length === 0) return found.filter(({ path }) => !entered.includes(path));

  const id = (await git(["hash-object", "--stdin"])).trimEnd();
  await git(["update-index", "-z", "--index-info"], {
    input: withNuls(placeholders.map((path) => `100644 ${id}\t${path}`)),
  });
  try {
    const all: typeof found = await listDifferences(git, isCovered, [...entered, ...placeholders]);
    return all;
  } finally {
    await git(["update-index", "-z", "--force-remove", "--stdin"], { input: withNuls(placeholders) });
  }
}
