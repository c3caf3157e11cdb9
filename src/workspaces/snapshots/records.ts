import { lstat, mkdir, readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Reverted, WritableFolder } from "../../core/ports/changes.ts";
import { realHost } from "../../sandbox/host.ts";
import { foldersAbove } from "../files.ts";
import { emptyTree } from "../git/history.ts";
import type { Position } from "../git/position.ts";
import { type Edit, editsBetween, isSameEntry } from "../git/store.ts";
import { attribute, type FileTimes, type Stretch } from "./attribution.ts";
import type { Skipped } from "./scan.ts";
import type { Snapshot, SnapshotStore } from "./store.ts";

const REASONS: Record<Skipped["why"] | "other" | "moved", string> = {
  ignored: "Git ignores it, so no copy is kept.",
  large: "It is over 25 MB, so no copy is kept.",
  unreadable: "It cannot be read, or its name is not UTF-8.",
  other: "It was changed while none of the agent's tools was running, and that change stays.",
  moved: "It was moved here from a place of which no copy is kept.",
};

export interface RecordedEdit extends Edit {
  isIgnored?: boolean;
}

/** What has changed in one folder between two snapshots of a turn, or by an undo. It is a file in the folder's store. */
export interface TurnRecord {
  /** When the turn began, which all its records share. */
  turn: number;
  /** None for an undo. */
  messageIds: string[];
  folder: WritableFolder;
  edits: RecordedEdit[];
  /** Of the edited files and their folders, as they were before. */
  privatePaths: Snapshot["privatePaths"];
  /** What has changed too, and cannot be taken back. */
  left: Reverted["left"];
  /** In a turn's last record, if the turn has moved the repository. */
  positions?: [before: Position, after: Position];
}

/** Holds a folder for each thread that has worked in the store's folder, with its records. */
export const threadsIn = (store: string) => join(store, "threads");

/** The files of a thread's records in a store, the oldest first. Each is named by its time. */
export function recordFiles(store: string, threadId: string): string[] {
  const folder = join(threadsIn(store), threadId);
  const names = realHost.list(folder).filter((name) => name.endsWith(".json"));
  return names.sort().map((name) => join(folder, name));
}

/** Stores a record, unless it is empty. */
export async function saveRecord(store: string, threadId: string, record: TurnRecord): Promise<void> {
  if (record.edits.length + record.left.length === 0 && !record.positions) return;
  const folder = join(threadsIn(store), threadId);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const last = Number.parseInt(basename(recordFiles(store, threadId).at(-1) ?? "0"), 10);
  await writeFileAtomic(join(folder, `${Math.max(Date.now(), last + 1)}.json`), JSON.stringify(record));
}

export const readRecord = async (file: string): Promise<TurnRecord> => JSON.parse(await readFile(file, "utf8"));

/** Sorts the difference between two snapshots into the agent's edits, and what cannot be taken back. */
export async function compareSnapshots(store: SnapshotStore, before: Snapshot, after: Snapshot, stretch: Stretch) {
  const { git, folder } = store;
  const [skippedBefore, skippedAfter] = [new Map(before.skipped), new Map(after.skipped)];
  const skipped = new Map([...skippedBefore, ...skippedAfter]);
  const left = [...skipped]
    .filter(([path]) => stretch.periods.length > 0 && skippedBefore.get(path)?.stamp !== skippedAfter.get(path)?.stamp)
    .map(([path, { why }]) => ({ path, reason: REASONS[why] }));

  // What was ignored before looks new once its .gitignore is gone, and undoing that would delete it.
  const isSkipped = (path: string) => [path, ...foldersAbove(path)].some((one) => skipped.has(one));
  const all = after.tree ? await editsBetween(git, before.tree ?? (await emptyTree(git)), after.tree) : [];
  const earlier = new Set(all.map(({ from }) => from?.id));
  const edits: Edit[] = [];
  for (const { path, from, to } of all.filter((edit) => !isSkipped(edit.path))) {
    const change = !to ? "deleted" : from || earlier.has(to.id) ? "changed" : "new";
    const whose = attribute(change, await timesOf(join(folder.source, path)), stretch);
    if (whose === "agent") edits.push({ path, from, to });
    else left.push({ path, reason: REASONS[whose] });
  }
  const paths = edits.map(({ path }) => path);
  const ignored = paths.length > 0 ? await store.ignoredAmong(paths) : new Set();
  const touched = new Set([...paths, ...paths.flatMap(foldersAbove)]);
  return {
    edits: edits.map((edit) => ({ ...edit, isIgnored: ignored.has(edit.path) || undefined })),
    privatePaths: before.privatePaths.filter(([path]) => touched.has(path)),
    left,
  };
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
