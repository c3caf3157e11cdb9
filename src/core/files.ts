import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { chmod, type FileHandle, readdir, rm } from "node:fs/promises";
import { extname, join } from "node:path";
import { type AnyStream, getStreamAsArrayBuffer, MaxBufferError } from "get-stream";
import { ignoring, TandemError } from "./errors.ts";

/** Names a file on Linux without opening it for reading. Node has no constant for it. */
export const O_PATH = 0o10000000;
const MACOS_O_NOFOLLOW_ANY = 0x2000_0000;

/** The longest name that file systems hold. */
const MAX_NAME_BYTES = 255;
/** A longer ending is part of the name. */
const MAX_EXTENSION_BYTES = 32;

/** All of a stream. Undefined as soon as that passes `maxBytes`. */
export async function readAtMost(stream: AnyStream | null | undefined, maxBytes: number) {
  try {
    return Buffer.from(stream ? await getStreamAsArrayBuffer(stream, { maxBuffer: maxBytes }) : new ArrayBuffer(0));
  } catch (error) {
    if (error instanceof MaxBufferError) return undefined;
    // The library adds what it has read, which must not reach the log.
    Reflect.deleteProperty(Object(error), "bufferedData");
    throw error;
  }
}

/** The bytes of a regular file of at most `maxMib`. Anything else is refused, also a named pipe, on which a read would hang. */
export function readSmallFile(path: string, maxMib: number, flags = 0): Buffer {
  using opened = new DisposableStack();
  const fd = opened.adopt(openSync(path, flags | constants.O_NONBLOCK), closeSync);
  const stats = fstatSync(fd);
  if (stats.isFile() && stats.size <= maxMib * 2 ** 20) return readFileSync(fd);
  throw new TandemError("too_large", `It is not a regular file of at most ${maxMib} MB.`);
}

/**
 * How to reach what is in a folder that an agent can write. It can put a link anywhere on the path, so the folder is
 * held open, and `flags` follow no link. They do not block either, or a FIFO in a file's place would hang the open.
 */
export function insideHeld(folder: Pick<FileHandle, "fd">, realPath: string): { path: string; flags: number } {
  return process.platform === "darwin"
    ? { path: realPath, flags: MACOS_O_NOFOLLOW_ANY | constants.O_NONBLOCK }
    : { path: `/proc/self/fd/${folder.fd}`, flags: constants.O_NOFOLLOW | constants.O_NONBLOCK };
}

/** A file's own name, changed only in what a file system cannot hold. */
export function storableName(given: string): string {
  const name = given
    .toWellFormed()
    .replace(/[/\p{Cc}]/gu, "_")
    .replace(/^\.{0,2}$/, "_$&");
  const extension = Buffer.byteLength(extname(name)) <= MAX_EXTENSION_BYTES ? extname(name) : "";
  const stem = name.slice(0, name.length - extension.length);
  const { read } = new TextEncoder().encodeInto(stem, new Uint8Array(MAX_NAME_BYTES - Buffer.byteLength(extension)));
  return stem.slice(0, read) + extension;
}

/** A working agent's files come and go, and it may have made some unreadable. */
export const unlessGone = ignoring("ENOENT", "ENOTDIR", "EACCES", "ENAMETOOLONG");

export async function entriesOf(folder: string) {
  return (await readdir(folder, { withFileTypes: true }).catch(unlessGone)) ?? [];
}

/** Removes a folder that an agent has filled, and no longer writes. Go's module cache, for one, is made of read-only folders. */
export async function removeAgentsFolder(folder: string): Promise<void> {
  async function makeWritable(path: string): Promise<void> {
    await chmod(path, 0o700).catch(unlessGone);
    for (const entry of await entriesOf(path)) if (entry.isDirectory()) await makeWritable(join(path, entry.name));
  }
  await makeWritable(folder);
  await rm(folder, { recursive: true, force: true });
}

/** In a thread's inbox, a file's folder is named by this much of its digest. */
export const INBOX_FOLDER_LENGTH = 12;
export const INBOX_FOLDER = `[\\da-f]{${INBOX_FOLDER_LENGTH}}`;

/** Whether an entry of a thread's inbox is a copy of what the database has. Release 0.1.0 left files of other names there. */
export const isInboxCopy = (name: string) => new RegExp(`^${INBOX_FOLDER}$`).test(name);
