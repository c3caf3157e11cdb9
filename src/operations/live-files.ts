import { type FileHandle, lstat, open, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { WriteEntry } from "tar";
import { hasCode } from "../core/errors.ts";
import { insideHeld } from "../core/held-folder.ts";

const CHUNK_BYTES = 2 ** 20;
const MAX_DEPTH = 200;

interface Walk {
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
export async function* entriesIn(folder: FileHandle, walk: Walk, parents: string[] = []): AsyncGenerator<WriteEntry> {
  const inside = insideHeld(folder, join(walk.root, ...parents));
  for (const name of (await readdir(inside.path)).sort()) {
    const [path, onDisk] = [[...parents, name].join("/"), `${inside.path}/${name}`];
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
export function* fileEntry(file: FileHandle, header: { path: string; mode: number; mtime: Date; size: number }) {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for (let start = 0; start < header.size; start += CHUNK_BYTES) {
      const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, header.size - start));
      await file.read(chunk, 0, chunk.length, start);
      yield chunk;
    }
  }
  yield new WriteEntry(header, chunks());
}
