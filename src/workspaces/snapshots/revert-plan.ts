import type { Reverted } from "../../core/ports/changes.ts";
import { foldersAbove } from "../files.ts";
import { type Entry, isSameEntry } from "../git/store.ts";
import type { RecordedEdit } from "./records.ts";

interface Folder {
  /** Its files now, by path. */
  files: Map<string, Entry>;
  /** Whether a path has to stay as it is: something that no snapshot has is there, or it is protected. */
  mustStay(path: string): boolean;
}

/** Decides how to take back edits, which are given oldest first. A file that someone has changed since stays as it is. */
export function planRevert(edits: RecordedEdit[], { files, mustStay }: Folder) {
  const reverse: RecordedEdit[] = [];
  const result: Reverted = { restored: [], left: [] };
  const leave = (path: string, reason: string) => void result.left.push({ path, reason });

  for (const [path, history] of Map.groupBy(edits, (edit) => edit.path)) {
    const now = files.get(path);
    let wanted = now;
    // Each edit must lead to the next, and the last to what is there now. One may have been taken back already.
    const isUnbroken = history.toReversed().every(({ from, to }) => {
      const follows = isSameEntry(wanted, to) || isSameEntry(wanted, from);
      wanted = from;
      return follows;
    });
    if (mustStay(path)) leave(path, "Something that Tandem does not replace is there now.");
    else if (!isUnbroken) leave(path, "It has been edited since.");
    else if (isSameEntry(wanted, now)) result.restored.push(path);
    else reverse.push({ path, from: now, to: wanted, isIgnored: history[0]?.isIgnored });
  }

  // A file cannot come back where a folder is, nor below another file.
  const staying = new Set(files.keys());
  for (const { path } of reverse) staying.delete(path);
  const folders = new Set(staying.values().flatMap(foldersAbove));
  const isBlocked = ({ path, to }: RecordedEdit) =>
    to !== undefined && (folders.has(path) || foldersAbove(path).some((above) => staying.has(above)));
  for (const edit of reverse) {
    if (isBlocked(edit)) leave(edit.path, "Another file or folder is in its way.");
    else result.restored.push(edit.path);
  }
  return { ...result, reverse: reverse.filter((edit) => !isBlocked(edit)) };
}
