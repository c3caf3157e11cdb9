import { lstat, readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Reverted, WritableFolder } from "../../core/ports/changes.ts";
import { realHost } from "../../sandbox/host.ts";
import { emptyTree } from "../git/history.ts";
import { type Edit, editsBetween, isSameEntry } from "../git/store.ts";
import { attribute, type FileTimes, type ToolTimes } from "./attribution.ts";
import type { Skipped } from "./scan.ts";
import type { Snapshot, SnapshotStore } from "./store.ts";

const REASONS: Record<Skipped["why"] | "other" | "moved", string> = {
  ignored: "Git ignores it, so no copy is kept.",
  large: "It is over 25 MB, so no copy is kept.",
  unreadable: "It cannot be read, or its name is not UTF-8.",
  other: "It changed while none of the agent's tools was running.",
  moved: "It was moved here from a place of which no copy is kept.",
};

export interface RecordedEdit extends Edit {
  isIgnored?: boolean;
  /** Those of `from`, if it was not for all to read. */
  permissions?: number;
}

/** What one attempt, or one undo, has changed in one folder. It is a file in the folder's store. */
export interface TurnRecord {
  at: number;
  /** None for an undo. */
  messageIds: string[];
  folder: WritableFolder;
  edits: RecordedEdit[];
  /** What has changed too, and cannot be taken back. */
  left: Reverted["left"];
}

/** Holds a folder for each thread that has worked in the store's folder, with its records. */
export const threadsIn = (store: string) => join(store, "threads");

/** The files of a thread's records in a store, the oldest first. Each is named by its time. */
export function recordFiles(store: string, threadId: string): string[] {
  const folder = join(threadsIn(store), threadId);
  const names = realHost.list(folder).filter((name) => name.endsWith(".json"));
  return names.sort().map((name) => join(folder, name));
}

export const readRecord = async (file: string): Promise<TurnRecord> => JSON.parse(await readFile(file, "utf8"));

/** Sorts the difference between two snapshots into the agent's edits, and what cannot be taken back. */
export async function compareSnapshots(store: SnapshotStore, before: Snapshot, after: Snapshot, times: ToolTimes) {
  const { git, folder } = store;
  const [skippedBefore, skippedAfter] = [new Map(before.skipped), new Map(after.skipped)];
  const skipped = new Map([...skippedBefore, ...skippedAfter]);
  const left = [...skipped]
    .filter(([path]) => skippedBefore.get(path)?.stamp !== skippedAfter.get(path)?.stamp)
    .map(([path, { why }]) => ({ path, reason: REASONS[why] }));

  // What was ignored before looks new once its .gitignore is gone, and undoing that would delete it.
  const isSkipped = (path: string): boolean => path !== "." && (skipped.has(path) || isSkipped(dirname(path)));
  const all = after.tree ? await editsBetween(git, before.tree ?? (await emptyTree(git)), after.tree) : [];
  const earlier = new Set(all.map(({ from }) => from?.id));
  const permissions = new Map(before.privateFiles);
  const edits: RecordedEdit[] = [];
  for (const { path, from, to } of all.filter((edit) => !isSkipped(edit.path))) {
    const isCopy = earlier.has(to?.id);
    const whose = attribute(
      !to ? "deleted" : from || isCopy ? "modified" : "added",
      await timesOf(join(folder.source, path)),
      times,
    );
    if (whose === "agent") edits.push({ path, from, to, permissions: permissions.get(path) });
    else left.push({ path, reason: REASONS[whose] });
  }
  const ignored = edits.length > 0 ? await store.ignoredAmong(edits.map(({ path }) => path)) : new Set();
  return { edits: edits.map((edit) => ({ ...edit, isIgnored: ignored.has(edit.path) || undefined })), left };
}

async function timesOf(path: string): Promise<FileTimes> {
  const stats = await lstat(path).catch(() => undefined);
  return stats ? { changedAt: stats.ctimeMs, madeAt: stats.birthtimeMs || stats.mtimeMs } : timesOf(dirname(path));
}

/** Each path's change over several records, from before the first to after the last. */
export function netEdits(records: TurnRecord[]): RecordedEdit[] {
  const byPath = new Map<string, RecordedEdit>();
  for (const edit of records.flatMap(({ edits }) => edits))
    byPath.set(edit.path, { ...(byPath.get(edit.path) ?? edit), to: edit.to });
  return [...byPath.values()].filter(({ from, to }) => !isSameEntry(from, to));
}
