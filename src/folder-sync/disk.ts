import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, mkdir, open, opendir, readlink, rename, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import pLimit from "p-limit";
import { hasCode, ignoring } from "../core/errors.ts";
import { type HeldFolder, holdFolder } from "../workspaces/sweep/held-folder.ts";
import type { Entry, Tree } from "./plan.ts";

// An agent may be writing in these folders at any moment. So each is held open while it is used, no link is followed,
// and an entry is changed only if it is still as it was seen.

export const LIMIT = { bytes: 100 * 2 ** 20, entries: 10_000, pathLength: 1000 };
export const CHUNK_BYTES = 2 ** 20;
export const FILES_AT_ONCE = 8;
/** A file's time comes from a coarse clock, so one this fresh could change again and keep it. */
const SETTLED_MS = 50;

/** The agent has moved, locked or replaced something meanwhile. */
export const IN_THE_WAY = ["ENOENT", "ENOTDIR", "ELOOP", "EACCES", "EPERM", "EISDIR", "EEXIST", "ENOTEMPTY", "ENXIO"];

export interface Seen extends Entry {
  /** Changes whenever the entry does. */
  stamp?: string;
  /** Whether the same stamp will mean the same content, so that the file need not be read again. */
  isSettled?: boolean;
}

export interface Scan {
  tree: Tree<Seen>;
  /** What is there and cannot be copied. It is left alone, with all that is below it. */
  unread: string[];
}

/** `ctime` comes last, since it also moves when another name of the file is removed. */
const stampOf = (stats: Stats) =>
  stats.isDirectory() ? "folder" : `${[stats.ino, stats.size, stats.mode, stats.mtimeMs]} ${stats.ctimeMs}`;
const withoutCtime = (stamp?: string) => stamp?.split(" ")[0];

export const isWithinLimit = (entries: number, bytes: number) => entries <= LIMIT.entries && bytes <= LIMIT.bytes;

/**
 * Lists and hashes all that is below the real path `root`, in the top-level names that `includes` accepts. Stops and
 * gives undefined once the count or the size no longer `fits`.
 */
export async function scan(root: string, includes: (name: string) => boolean, known: Tree<Seen>, fits = isWithinLimit) {
  const found = new Map<string, Stats>();
  const unread: string[] = [];
  let [entries, bytes] = [0, 0];

  const folders = [""];
  for (const parent of folders) {
    try {
      await using folder = await holdFolder(join(root, parent));
      const names: string[] = [];
      for await (const { name } of await opendir(folder.at(""), { bufferSize: 256 })) {
        if (!parent && !includes(name)) continue;
        if (!fits(++entries, bytes)) return undefined;
        names.push(name);
      }
      const all = await Promise.all(names.map((name) => lstat(folder.at(name)).catch(ignoring("ENOENT"))));
      for (const [at, stats] of all.entries()) {
        const path = posix.join(parent, names[at] ?? "");
        // A name that is not UTF-8 is listed with this character, and then not found.
        if (stats ? path.length > LIMIT.pathLength : path.includes("\uFFFD")) unread.push(path);
        // Pipes and sockets hold nothing.
        else if (stats?.isFile() || stats?.isDirectory() || stats?.isSymbolicLink()) found.set(path, stats);
        if (found.get(path)?.isDirectory()) folders.push(path);
        if (found.get(path)?.isFile()) bytes += stats?.size ?? 0;
      }
    } catch (error) {
      if (!parent || !hasCode(error, ...IN_THE_WAY, "ENAMETOOLONG")) throw error;
      found.delete(parent);
      unread.push(parent);
    }
    if (!fits(entries, bytes)) return undefined;
  }

  const namesOf = Map.groupBy(found.values(), ({ ino }) => ino);
  const tree: Tree<Seen> = new Map();
  // A file with a hard link outside this tree may be one that the agent cannot read itself, so it is not copied.
  const isOwn = (stats: Stats) => !stats.isFile() || namesOf.get(stats.ino)?.length === stats.nlink;
  const seen = await pLimit(FILES_AT_ONCE).map(found, ([path, stats]) =>
    isOwn(stats) ? describe(root, path, stats, known.get(path)).catch(ignoring(...IN_THE_WAY, "EINVAL")) : undefined,
  );
  for (const [at, path] of [...found.keys()].entries()) {
    const entry = seen[at];
    if (entry) tree.set(path, entry);
    else unread.push(path);
  }
  return { tree, unread: unread.sort() } satisfies Scan;
}

async function describe(root: string, path: string, stats: Stats, known?: Seen): Promise<Seen> {
  const stamp = stampOf(stats);
  if (known?.isSettled && known.stamp === stamp) return known;
  const seen = { stamp, isSettled: Date.now() - stats.ctimeMs > SETTLED_MS, mtimeMs: stats.mtimeMs, mode: 0, size: 0 };
  if (stats.isDirectory()) return { ...seen, kind: "folder", content: "", isSettled: true };
  if (stats.isSymbolicLink()) {
    await using folder = await holdFolder(dirname(join(root, path)));
    return { ...seen, kind: "link", content: await readlink(folder.at(basename(path)), "latin1") };
  }
  const file: Seen = { ...seen, kind: "file", content: "", mode: stats.mode & 0o777, size: stats.size };
  const digest = createHash("sha256");
  for await (const chunk of read(root, path, file)) digest.update(chunk);
  return { ...file, content: digest.digest("base64url") };
}

const hasChanged = (path: string) => Object.assign(new Error(`${path} has changed`), { code: "ENOENT" });

/** A file's bytes. Throws one of `IN_THE_WAY` unless it is as it was seen, from start to end. */
export async function* read(root: string, path: string, { stamp, size }: Seen): AsyncGenerator<Buffer> {
  await using folder = await holdFolder(dirname(join(root, path)));
  await using file = await open(folder.at(basename(path)), folder.flags);
  async function check(): Promise<void> {
    if (stampOf(await file.stat()) !== stamp) throw hasChanged(path);
  }
  await check();
  for (let position = 0; position < size; position += CHUNK_BYTES) {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(CHUNK_BYTES, size - position)), { position });
    if (bytesRead < buffer.length) throw hasChanged(path);
    yield buffer;
  }
  await check();
}

/** Runs `change` on a path that is still as `seen`, or still absent. Throws one of `IN_THE_WAY` otherwise. */
async function ifUnchanged(
  root: string,
  path: string,
  seen: Seen | undefined,
  change: (at: string, folder: HeldFolder) => Promise<unknown>,
): Promise<void> {
  await using folder = await holdFolder(dirname(join(root, path)));
  await folder.makeWritable();
  const at = folder.at(basename(path));
  const now = await lstat(at).catch(ignoring("ENOENT"));
  if (withoutCtime(now && stampOf(now)) !== withoutCtime(seen?.stamp)) throw hasChanged(path);
  await change(at, folder);
}

/** A folder goes only if it is empty. */
export const remove = (root: string, path: string, seen: Seen) =>
  ifUnchanged(root, path, seen, seen.kind === "folder" ? (at) => rmdir(at) : unlink);

/** Gives an entry another name in its folder. */
export const setAside = (root: string, path: string, seen: Seen, to: string) =>
  ifUnchanged(root, path, seen, (at, folder) => rename(at, folder.at(basename(to))));

interface Incoming {
  entry: Entry;
  /** The content, if the entry is a file. */
  bytes: AsyncIterable<Uint8Array>;
  /** A free path on the same disk, where no agent can write. */
  draft: string;
}

/** Puts an entry in the place of a file or link that is still as `seen`, whole or not at all. */
export async function put(root: string, path: string, seen: Seen | undefined, { entry, bytes, draft }: Incoming) {
  if (entry.kind === "folder") return ifUnchanged(root, path, seen, (at) => mkdir(at));
  if (entry.kind === "link") {
    await symlink(Buffer.from(entry.content, "latin1"), draft);
  } else {
    await using file = await open(draft, "wx", 0o600);
    for await (const chunk of bytes) await file.writeFile(chunk);
    await file.chmod(entry.mode);
    await file.utimes(new Date(), entry.mtimeMs / 1000);
    // After a power cut, an empty file would pass for the agent's own change.
    await file.sync();
  }
  await ifUnchanged(root, path, seen, (at) => rename(draft, at));
}
