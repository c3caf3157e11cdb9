import { constants } from "node:fs";
import { dirname } from "node:path";
import { readSmallFile } from "../core/files.ts";
import { realHost, realPathOf, trace } from "../sandbox/host.ts";

/** What is at a path, without following a link in its last part. */
export const kindOf = (path: string) => realHost.entry(path).kind;

/** Where a path that a file of git's names leads. Unlike `join`, this takes `..` after a link as the kernel does. */
export const follow = (folder: string, path: string) => realPathOf(absolute(folder, path));

/**
 * The same for a path that an agent wrote. Undefined if git might take it elsewhere than Tandem does: it ends at a NUL,
 * may not be UTF-8, and a link such as /proc/self depends on who follows it.
 */
export function followUntrusted(folder: string, path: string): string | undefined {
  const { real, links } = trace(realHost, absolute(folder, path));
  return links.length > 0 || /[\0\uFFFD]/.test(path) ? undefined : real;
}

const absolute = (folder: string, path: string) => (path.startsWith("/") ? path : `${folder}/${path}`);

/** The text of a small regular file. Undefined for anything else, such as a link or a pipe. */
export function readText(path: string): string | undefined {
  try {
    return readSmallFile(path, 1, constants.O_NOFOLLOW).toString();
  } catch {
    return undefined;
  }
}

/** The folders on the way to a relative path, the nearest first. */
export function foldersAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === "." ? [] : [parent, ...foldersAbove(parent)];
}
