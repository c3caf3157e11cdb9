import { extname } from "node:path";

/** The longest name that file systems hold. */
const MAX_NAME_BYTES = 255;
/** A longer ending is part of the name. */
const MAX_EXTENSION_BYTES = 32;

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
