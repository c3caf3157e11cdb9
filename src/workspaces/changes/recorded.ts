import { basename, join, relative } from "node:path";
import { messageOf, TandemError } from "../../core/errors.ts";
import type { Changes, Reverted } from "../../core/ports/changes.ts";
import { isWithin, NO_REACH } from "../../core/ports/sandbox.ts";
import { takeBaseline } from "../baseline.ts";
import { emptyTree } from "../git/history.ts";
import { editsBetween, writeTree } from "../git/store.ts";
import { netEdits, type TurnRecord } from "../snapshots/records.ts";
import { foldersAbove, planRevert } from "../snapshots/revert-plan.ts";
import type { Snapshots } from "../snapshots/snapshots.ts";
import { type SnapshotStore, storeName } from "../snapshots/store.ts";
import { sweep } from "../sweep/sweep.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { compareTrees } from "./diff.ts";

const MAX_WARNINGS = 20;

/** Some records of one folder, the oldest first. */
export interface Recorded {
  store: SnapshotStore;
  records: TurnRecord[];
}

const shown = ({ folder }: SnapshotStore, path: string) => join(folder.prefix, path);

/** What these records have changed, all told. */
export async function listRecorded(
  { tools }: WorkspaceDeps,
  recorded: Recorded[],
  { path, withHostDiffs }: { path?: string; withHostDiffs: boolean },
): Promise<Pick<Changes, "files" | "omitted" | "warnings">> {
  const found = await Array.fromAsync(recorded, async ({ store, records }) => {
    const { git, folder } = store;
    const { ignored = [], edits = [] } = Object.groupBy(netEdits(records), (edit) =>
      edit.isIgnored ? "ignored" : "edits",
    );
    const warnings = [
      ...records.flatMap(({ left }) => left).map(({ path, reason }) => `${shown(store, path)} is not shown. ${reason}`),
      ...ignored.map(({ path }) => `${shown(store, path)} has changed too. Git ignores it.`),
    ];
    if (edits.length === 0) return { files: [], omitted: 0, warnings };
    const treeOf = (side: "from" | "to") =>
      writeTree(
        git,
        store.path,
        edits.map((edit) => [edit.path, edit[side]]),
      );
    const withDiffs = withHostDiffs || tools.isPrivate(folder.source);
    const trees = await Promise.all([treeOf("from"), treeOf("to")]);
    return { ...(await compareTrees(git, trees, { prefix: folder.prefix, path, withDiffs })), warnings };
  });
  const warnings = [...new Set(found.flatMap((one) => one.warnings))];
  const more = warnings.splice(MAX_WARNINGS).length;
  return {
    files: found.flatMap(({ files }) => files),
    omitted: found.reduce((sum, { omitted }) => sum + omitted, 0),
    warnings: more > 0 ? [...warnings, `${more} more paths have changed and are not shown.`] : warnings,
  };
}

/** Puts the files back as they were before these records, and records that in turn. */
export async function revertRecorded(
  deps: WorkspaceDeps,
  snapshots: Snapshots,
  threadId: string,
  recorded: Recorded[],
) {
  const result: Reverted = { restored: [], left: [] };
  for (const { store, records } of recorded) {
    const { restored, left } = await deps.inOrder(store.path, () =>
      revertIn(deps, snapshots, threadId, { store, records }),
    );
    const all = new Map(
      [...records.flatMap((record) => record.left), ...left].map(({ path, reason }) => [path, reason]),
    );
    result.restored = result.restored.concat(restored.map((path) => shown(store, path)));
    result.left = result.left.concat([...all].map(([path, reason]) => ({ path: shown(store, path), reason })));
  }
  return result;
}

async function revertIn(
  deps: WorkspaceDeps,
  snapshots: Snapshots,
  threadId: string,
  { store, records }: Recorded,
): Promise<Reverted> {
  const { git, folder } = store;
  const edits = records.flatMap((record) => record.edits);
  if (edits.length === 0) return { restored: [], left: [] };
  if (storeName(folder) !== basename(store.path))
    return { restored: [], left: [{ path: ".", reason: `${folder.source} has been moved or replaced since.` }] };

  await using guard = await guardFolder(deps, folder.source);
  const now = await store.take().catch((error) => {
    throw new TandemError("conflict", `Nothing in ${folder.source} was put back: ${messageOf(error)}.`);
  });
  const empty = await emptyTree(git);
  const tree = now.tree ?? empty;
  const files = new Map(
    (await editsBetween(git, empty, tree)).flatMap(({ path, to }) => (to ? [[path, to] as const] : [])),
  );
  const fixed = new Set([
    ...now.skipped.map(([path]) => path),
    ...guard.kept.map((path) => relative(folder.source, path)),
  ]);
  const holdingFixed = new Set(fixed.values().flatMap(foldersAbove));
  const isFixed = (path: string) =>
    holdingFixed.has(path) || [path, ...foldersAbove(path)].some((one) => fixed.has(one));

  const { reverse, ...result } = planRevert(edits, { files, isFixed });
  if (reverse.length === 0) return result;
  const wanted = await writeTree(
    git,
    store.path,
    reverse.map(({ path, to }) => [path, to]),
    tree,
  );
  const privateFiles = reverse.flatMap(({ path, to, restores }): [string, number][] =>
    to && restores ? [[path, restores]] : [],
  );
  await store.restore(tree, wanted, privateFiles, guard.readOnly).catch((error) => {
    throw new TandemError(
      "conflict",
      `Not all in ${folder.source} could be put back (${messageOf(error)}). Mend that, and try again.`,
    );
  });
  await snapshots.save(store, threadId, { at: Date.now(), messageIds: [], folder, edits: reverse, left: [] });
  return result;
}

/** An earlier version may be an agent's too, so one of the owner's folders is protected and swept as it is for a turn. */
async function guardFolder({ tools, sandbox, atWork }: WorkspaceDeps, source: string) {
  if (tools.isPrivate(source)) return { kept: [], readOnly: [], async [Symbol.asyncDispose]() {} };
  const { baseline, readOnly } = await takeBaseline(
    tools,
    sandbox.writable({ ...NO_REACH, workspace: source }),
    atWork,
  );
  return {
    kept: baseline.kept.filter((path) => isWithin(path, source)),
    readOnly,
    [Symbol.asyncDispose]: async () => void (await sweep(tools, baseline, { isFinal: true })),
  };
}
