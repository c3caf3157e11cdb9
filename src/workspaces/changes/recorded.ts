import { join } from "node:path";
import type { Changes } from "../../core/ports/changes.ts";
import { writeTree } from "../git/store.ts";
import { netEdits, type TurnRecord } from "../snapshots/records.ts";
import type { SnapshotStore } from "../snapshots/store.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { compareTrees } from "./diff.ts";

const MAX_WARNINGS = 20;

/** Some records of one folder, the oldest first. */
export interface Recorded {
  store: SnapshotStore;
  records: TurnRecord[];
}

export const shown = ({ folder }: SnapshotStore, path: string) => join(folder.prefix, path);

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
      ...records
        .flatMap(({ left }) => left)
        .map(({ path, reason }) => `${shown(store, path)} has a change that is not shown. ${reason}`),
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
