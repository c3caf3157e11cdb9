import { lstatSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { messageOf, TandemError } from "../../core/errors.ts";
import type { Reverted } from "../../core/ports/changes.ts";
import { isWithin, NO_REACH } from "../../core/ports/sandbox.ts";
import { takeBaseline } from "../baseline.ts";
import { foldersAbove, kindOf } from "../files.ts";
import { BY_AGENT } from "../git/exchange.ts";
import { emptyTree } from "../git/history.ts";
import { inRepository } from "../git/host-git.ts";
import { ownerSide } from "../git/owner-side.ts";
import { branchName, type Position, readPosition } from "../git/position.ts";
import { readRepository } from "../git/repository.ts";
import { type Edit, editsBetween, writeTree } from "../git/store.ts";
import { saveRecord, type TurnRecord } from "../snapshots/records.ts";
import { planRevert } from "../snapshots/revert-plan.ts";
import type { Snapshots } from "../snapshots/snapshots.ts";
import { storeName } from "../snapshots/store.ts";
import { sweep } from "../sweep/sweep.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { type Recorded, shown } from "./recorded.ts";

type RevertDeps = WorkspaceDeps & Pick<Snapshots, "newCopyOf">;

/** Puts the files back as they were before these records, and records that in turn. */
export async function revertRecorded(deps: RevertDeps, threadId: string, recorded: Recorded[]): Promise<Reverted> {
  const results = await Array.fromAsync(recorded, async ({ store, records }) => {
    const {
      restored,
      left,
      copies = [],
    } = await deps.inOrder(store.path, () => revertFiles(deps, threadId, { store, records }));
    const all = [...records.flatMap((record) => record.left), ...left];
    const isUncovered = all.some(({ path }) => path === ".");
    const moved = store.folder.checkout || isUncovered ? undefined : movedBy(records);
    const inGit = moved ? await switchBack(deps, store.folder.source, moved) : [];
    const reasons = new Map([...all, ...inGit].map(({ path, reason }) => [path, reason]));
    return {
      copies,
      restored: restored.map((path) => shown(store, path)),
      left: [...reasons].map(([path, reason]) => ({ path: shown(store, path), reason })),
    };
  });
  const copies = results.flatMap((one) => one.copies);
  return {
    restored: results.flatMap(({ restored }) => restored),
    left: results.flatMap(({ left }) => left),
    ...(copies.length > 0 && { copies }),
  };
}

/** Where a repository stood before these records and after them, if they have moved it. */
export function movedBy(records: TurnRecord[]): TurnRecord["positions"] {
  const all = records.flatMap(({ positions }) => positions ?? []);
  const [before, after] = [all[0], all.at(-1)];
  return before && after && [before, after];
}

async function revertFiles(deps: RevertDeps, threadId: string, { store, records }: Recorded): Promise<Reverted> {
  const { git, folder } = store;
  const { source } = folder;
  const edits = records.flatMap((record) => record.edits);
  if (edits.length === 0) return { restored: [], left: [] };
  if (storeName(folder) !== basename(store.path))
    return { restored: [], left: [{ path: ".", reason: `${source} has been moved or replaced since.` }] };

  await using guard = await guardFolder(deps, source);
  const now = await store.take().catch((error) => {
    throw new TandemError("conflict", `Nothing in ${source} was put back: ${messageOf(error)}.`);
  });
  const empty = await emptyTree(git);
  const tree = now.tree ?? empty;
  const files = new Map(
    (await editsBetween(git, empty, tree)).flatMap(({ path, to }) => (to ? [[path, to] as const] : [])),
  );
  const staying = new Set([...now.skipped.map(([path]) => path), ...guard.kept.map((path) => relative(source, path))]);
  const around = new Set(staying.values().flatMap(foldersAbove));
  const mustStay = (path: string) => around.has(path) || [path, ...foldersAbove(path)].some((one) => staying.has(one));

  const { reverse, ...result } = planRevert(edits, { files, mustStay });
  if (reverse.length === 0) return result;
  const wanted = await writeTree(
    git,
    store.path,
    reverse.map(({ path, to }) => [path, to]),
    tree,
  );
  const copies = deps.tools.isPrivate(source) ? [] : await keepCopy(deps, store, reverse);
  await store.restore(tree, wanted, permissionsFor(source, reverse, records), guard.readOnly).catch((error) => {
    throw new TandemError(
      "conflict",
      `Not all in ${source} could be put back (${messageOf(error)}). Mend that, and try again.`,
    );
  });
  await saveRecord(store.path, threadId, {
    turn: Date.now(),
    messageIds: [],
    folder,
    edits: reverse,
    privatePaths: [],
    left: [],
  });
  return { ...result, copies };
}

/** An edit that the owner made while one of the agent's commands ran looks like the agent's. So no file goes without a copy. */
async function keepCopy(
  { newCopyOf }: RevertDeps,
  { git, path, folder }: Recorded["store"],
  reverse: Edit[],
): Promise<string[]> {
  const replaced = reverse.filter(({ from }) => from?.mode.startsWith("100"));
  if (replaced.length === 0) return [];
  const tree = await writeTree(
    git,
    path,
    replaced.map((edit) => [edit.path, edit.from]),
  );
  const file = await newCopyOf(folder);
  // A .gitattributes among the files could otherwise leave some out.
  await git(["archive", "--worktree-attributes", `--output=${file}`, tree]);
  return [file];
}

/** Git knows only whether a file is executable. So a file keeps the permissions that it has, and what was private is so again. */
function permissionsFor(source: string, reverse: Edit[], records: TurnRecord[]): [string, number][] {
  const wasPrivate = new Map(records.toReversed().flatMap(({ privatePaths }) => privatePaths));
  const written = reverse.filter(({ to }) => to?.mode.startsWith("100"));
  const ofFiles = written.map(({ path, from, to }) => {
    const now = from?.mode === to?.mode ? lstatSync(join(source, path), { throwIfNoEntry: false }) : undefined;
    return [path, wasPrivate.get(path) ?? (now && now.mode & 0o777)] as const;
  });
  const made = [...new Set(written.flatMap(({ path }) => foldersAbove(path)))].filter(
    (path) => kindOf(join(source, path)) !== "folder",
  );
  const all = [...ofFiles, ...made.map((path) => [path, wasPrivate.get(path)] as const)];
  return all.flatMap(([path, mode]) => (mode === undefined ? [] : [[path, mode]]));
}

/** What comes back may be something that an agent once left for the host to run. So the owner's folder is guarded as in a turn. */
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

/** Puts the owner's repository on the branch that the agent switched it from. Their branches never move back, so else it says what stays. */
async function switchBack(
  deps: WorkspaceDeps,
  source: string,
  [before, after]: [Position, Position],
): Promise<Reverted["left"]> {
  const repository = await readRepository(deps.tools.parse, join(source, ".git"));
  const now = repository && readPosition(repository);
  if (!repository || !now || (now.head === before.head && now.commit === before.commit)) return [];

  await using scratch = await deps.scripts.scratch();
  const owner = ownerSide(deps.tools.git, repository, scratch.home);
  const { refs, elsewhere } = await owner.read();
  const lastMove = await inRepository(
    deps.tools.git,
    repository.gitDir,
  )(["reflog", "-1", "--format=%gs"]).catch(() => "");
  const isAsAgentLeftIt =
    now.head === after.head && now.commit === after.commit && !now.isHalfway && lastMove.startsWith(BY_AGENT);
  const isFree = refs.get(before.head) === before.commit && !elsewhere.has(before.head);
  if (isAsAgentLeftIt && isFree && (await owner.moveIndex([now.commit, before.commit]))) {
    await owner.moveHead(before.head, "tandem: undo");
    return [];
  }
  const reason = `Commits stay: the repository was at ${before.commit.slice(0, 8)}, and is now on ${branchName(now)} at ${now.commit.slice(0, 8)}. So git shows the files that are back as changed.`;
  return [{ path: ".git", reason }];
}
