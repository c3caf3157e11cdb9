import { constants } from "node:fs";
import type { FileHandle } from "node:fs/promises";

/** Names a file on Linux without opening it for reading. Node has no constant for it. */
export const O_PATH = 0o10000000;
const MACOS_O_NOFOLLOW_ANY = 0x2000_0000;

/**
 * How to reach what is in a folder that an agent can write. It can put a link anywhere on the path, so the folder is
 * held open, and `flags` follow no link. They do not block either, or a FIFO in a file's place would hang the open.
 */
export function insideHeld(folder: FileHandle, realPath: string): { path: string; flags: number } {
  return process.platform === "darwin"
    ? { path: realPath, flags: MACOS_O_NOFOLLOW_ANY | constants.O_NONBLOCK }
    : { path: `/proc/self/fd/${folder.fd}`, flags: constants.O_NOFOLLOW | constants.O_NONBLOCK };
}
