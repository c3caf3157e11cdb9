import { dirname } from "node:path";
import type { Reverted } from "../../core/ports/changes.ts";
import { type Entry, isSameEntry } from "../git/store.ts";
import type { RecordedEdit } from "./records.ts";

interface Folder {
  /** Its files now, by path. */
  files: Map<string, Entry>;
  /** Whether a path has to stay as it is: something that no snapshot has is there, or it is protected. */
  isFixed(path: string): boolean;
}

/** Decides how to take back edits, which are given oldest first. A file that someone has changed since stays as it is. */
export function planRevert(edits: RecordedEdit[], { files, isFixed }: Folder) {
  const reverse: (RecordedEdit & { restores?: number })[] = [];
  const result: Reverted = { restored: [], left: [] };
  const leave = (path: string, reason: string) => void result.left.push({ path, reason });

  for (const [path, history] of Map.groupBy(edits, (edit) => edit.path)) {
    const now = files.get(path);
    let wanted = now;
    let reached: RecordedEdit | undefined;
    for (const edit of history.toReversed()) {
      if (!isSameEntry(wanted, edit.to) && !isSameEntry(wanted, edit.from)) break;
      [wanted, reached] = [edit.from, edit];
    }
    if (isFixed(path)) leave(path, "Something that Tandem does not replace is there now.");
    else if (reached !== history[0]) leave(path, "It has been edited since.");
    else if (isSameEntry(wanted, now)) result.restored.push(path);
    if (reached && !isFixed(path) && !isSameEntry(wanted, now))
      reverse.push({ path, from: now, to: wanted, isIgnored: reached.isIgnored, restores: reached.permissions });
  }

  // A file cannot come back where a folder is, nor below another file.
  const staying = new Set(files.keys());
  for (const { path } of reverse) staying.delete(path);
  const folders = new Set(staying.values().flatMap(foldersAbove));
  const isBlocked = ({ path, to }: RecordedEdit) =>
    to !== undefined && (folders.has(path) || foldersAbove(path).some((above) => staying.has(above)));
  const partly = new Set(result.left.map(({ path }) => path));
  for (const edit of reverse.filter(({ path }) => !partly.has(path))) {
    if (isBlocked(edit)) leave(edit.path, "Another file or folder is in its way.");
    else result.restored.push(edit.path);
  }
  return { ...result, reverse: reverse.filter((edit) => !isBlocked(edit)) };
}

export function foldersAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === "." ? [] : [parent, ...foldersAbove(parent)];
}
