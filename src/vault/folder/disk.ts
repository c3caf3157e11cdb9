import { hash, randomUUID } from "node:crypto";
import {
  type BigIntStats,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { hasCode, ignoring, messageOf, TandemError } from "../../core/errors.ts";
import { insideHeld } from "../../core/files.ts";
import { clip } from "../../core/text.ts";
import { MAX, requireAtMost } from "../capacity.ts";

// Reads and writes a folder that other programs, and perhaps agents, write at the same time. A `file` is a path
// within it. Writes are synchronous, so that nothing of Tandem's comes between a check and its change.

const MAX_NAME_BYTES = 255;

export const isNoteFile = (file: string) => /\.md$/i.test(file);
export const digestOf = (bytes: Uint8Array | string) => hash("sha256", bytes, "base64url");

/** Differs whenever a file does. Its first part stays the same when the file is renamed. */
const stampOf = (stats: BigIntStats) =>
  `${stats.ino}-${stats.birthtimeNs}:${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}`;
export const inodeIn = (stamp: string) => stamp.split(":")[0];
/** All of a stamp but the time that a rename changes. */
export const withoutChangeTime = (stamp: string) => stamp.slice(0, stamp.lastIndexOf(":"));
export const sizeIn = (stamp: string) => Number(stamp.split(":")[1]);

export interface Listing {
  /** By file. */
  stamps: Map<string, string>;
  /** With `""` for the top one. */
  folders: string[];
  /** What is passed over, and why. Whatever was known in there is kept. */
  skipped: Map<string, string>;
}

/** All in the folder, apart from what is hidden. `onFolder` is called before each folder is read. */
export async function listFolder(root: string, onFolder: (folder: string) => void): Promise<Listing> {
  const listing: Listing = { stamps: new Map(), folders: [""], skipped: new Map() };
  for (const folder of listing.folders) {
    onFolder(folder);
    const names = await readdir(join(root, folder)).catch((error) => {
      if (folder === "") throw error;
      if (!hasCode(error, "ENOENT")) listing.skipped.set(folder, `It cannot be read (${error.code}).`);
      return [];
    });
    const files = names
      .filter((name) => !name.startsWith("."))
      .sort()
      .map((name) => join(folder, name));
    const seen = await Promise.all(
      files.map((file) => lstat(join(root, file), { bigint: true }).catch(() => undefined)),
    );
    for (const [at, file] of files.entries()) {
      const stats = seen[at];
      if (stats?.isDirectory()) listing.folders.push(file);
      else if (stats?.isFile()) listing.stamps.set(file, stampOf(stats));
      else if (stats?.isSymbolicLink()) listing.skipped.set(file, LINK);
    }
  }
  return listing;
}

export const LINK = "It is a link, which Tandem does not follow.";

/** Gives `use` a path to the file that leads through no link, whatever is swapped in on the way meanwhile. */
function atFile<Result>(
  root: string,
  file: string,
  use: (path: string, flags: number) => Result,
  makesFolders = false,
): Result {
  using opened = new DisposableStack();
  const open = (path: string, flags: number) => ({
    fd: opened.adopt(openSync(path, flags | constants.O_DIRECTORY), closeSync),
  });
  let [inside, realPath] = [insideHeld(open(root, constants.O_NOFOLLOW), root), root];
  for (const name of file.split("/").slice(0, -1)) {
    const path = `${inside.path}/${name}`;
    if (makesFolders && !lstatSync(path, { throwIfNoEntry: false })) mkdirSync(path);
    realPath = join(realPath, name);
    inside = insideHeld(open(path, inside.flags), realPath);
  }
  return use(`${inside.path}/${basename(file)}`, inside.flags);
}

function unlessMissing<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    return ignoring("ENOENT", "ENOTDIR", "ELOOP")(error);
  }
}

/** The stamp of a plain file, `"other"` for a folder or a link, and undefined if nothing is there. */
export function look(root: string, file: string): string | undefined {
  const stats = unlessMissing(() => atFile(root, file, (path) => lstatSync(path, { bigint: true })));
  return stats && (stats.isFile() ? stampOf(stats) : "other");
}

/** The caller closes it. */
export const openFile = (root: string, file: string) =>
  unlessMissing(() => atFile(root, file, (path, flags) => openSync(path, flags)));

/** Undefined unless a plain file is there. Throws if it is too large for a note. */
export function readFromDisk(root: string, file: string) {
  const fd = openFile(root, file);
  if (fd === undefined) return undefined;
  using _opened = { [Symbol.dispose]: () => closeSync(fd) };
  const stats = fstatSync(fd, { bigint: true });
  if (!stats.isFile()) return undefined;
  requireAtMost(MAX.contentBytes + MAX.metadataBytes, Number(stats.size), "bytes in a note", "Split it.");
  const bytes = readFileSync(fd);
  const { mtime, birthtime } = stats;
  const created = birthtime.getTime() > 0 && birthtime < mtime ? birthtime : mtime;
  return {
    bytes,
    digest: digestOf(bytes),
    stamp: stampOf(stats),
    createdAt: created.toISOString(),
    updatedAt: mtime.toISOString(),
  };
}

/** Throws unless Tandem may make a file of this name. */
export function requireWritableName(file: string): void {
  const names = file.split("/");
  if (names.some((name) => name.startsWith(".")))
    throw new TandemError(
      "invalid_request",
      `"${file}" is hidden, or in a hidden folder, and Tandem writes none of those. Leave out the dot.`,
    );
  if (names.some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES))
    throw new TandemError(
      "invalid_request",
      `A name in "${clip(file, 80)}" is over ${MAX_NAME_BYTES} bytes, which no file can have. Shorten it.`,
    );
}

/** Writes a file whole or not at all, and only if `isAsExpected` holds at the last moment. Says whether it did. */
export function replaceFile(
  root: string,
  file: string,
  bytes: Uint8Array | string,
  isAsExpected: () => boolean,
): boolean {
  return changing(root, file, (path) => {
    const old = lstatSync(path, { throwIfNoEntry: false });
    if (old?.isFile() && !(old.mode & constants.S_IWUSR))
      throw new TandemError("forbidden", `${file} is read-only. Make it writable first.`);
    const temporary = `${path.slice(0, path.lastIndexOf("/"))}/.tandem-${randomUUID()}.tmp`;
    using cleanUp = new DisposableStack();
    const fd = cleanUp.adopt(openSync(temporary, "wx"), closeSync);
    cleanUp.defer(() => rmSync(temporary, { force: true }));
    if (old?.isFile()) fchmodSync(fd, old.mode & 0o777);
    if (old && process.getuid?.() === 0) fchownSync(fd, old.uid, old.gid);
    writeFileSync(fd, bytes);
    fsyncSync(fd);
    if (!isAsExpected()) return false;
    renameSync(temporary, path);
    return true;
  });
}

export const moveFile = (root: string, from: string, to: string) =>
  changing(root, to, (target) => atFile(root, from, (source) => renameSync(source, target)));

export const removeFile = (root: string, file: string) => changing(root, file, (path) => rmSync(path, { force: true }));

function changing<Result>(root: string, file: string, change: (path: string) => Result): Result {
  try {
    return atFile(root, file, change, true);
  } catch (error) {
    if (hasCode(error, "ENOTDIR", "ELOOP", "EISDIR", "EEXIST"))
      throw new TandemError(
        "invalid_request",
        `A link, a file or a folder is in the way of ${file}. Choose another path.`,
      );
    if (hasCode(error, "EACCES", "EPERM", "EROFS", "EINVAL", "ENAMETOOLONG"))
      throw new TandemError(
        "forbidden",
        `${file} cannot be written in ${root} (${messageOf(error).split(",")[0]}). Check its name and the folder's permissions.`,
      );
    if (hasCode(error, "ENOENT")) throw folderMissing(root);
    throw error;
  }
}

export const folderMissing = (root: string) =>
  new TandemError(
    "vault_unavailable",
    `The folder ${root} is not there. Bring it back, or name its new place with \`tandem vault add NAME --folder DIR\`.`,
  );
