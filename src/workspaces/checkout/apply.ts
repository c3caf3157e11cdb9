import { TandemError } from "../../core/errors.ts";
import type { Applied, Commit } from "../../core/ports/changes.ts";
import { isWithin, NO_REACH } from "../../core/ports/sandbox.ts";
import { oneLine } from "../../core/text.ts";
import { ProgramFailed } from "../../sandbox/child.ts";
import { takeBaseline } from "../baseline.ts";
import { historyOf, isAncestor } from "../git/history.ts";
import type { Git } from "../git/host-git.ts";
import { readPosition } from "../git/position.ts";
import { editsBetween, splitAtNuls, trimmed } from "../git/store.ts";
import { BRANCHES, isObjectId } from "../git/views.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { updateCheckout } from "./checkout.ts";
import { fastForward } from "./fast-forward.ts";
import type { CheckoutState } from "./state.ts";

const MAX_NAMED = 10;
/** Git's exit code for an option that it does not know. */
const BAD_USAGE = 129;

/** Merges a checkout's work into the owner's branch and folder, or throws and changes neither. */
export async function applyWork(
  deps: WorkspaceDeps,
  state: CheckoutState,
  options: Commit & { force?: boolean },
): Promise<Applied> {
  const { checkout, git, ownersHead } = state;
  const { workspace } = checkout;
  const overlaps = ({ source }: { source: string }) => isWithin(workspace, source) || isWithin(source, workspace);
  if (deps.atWork().some(({ binds }) => binds.some(overlaps)))
    throw new TandemError(
      "conflict",
      `Another agent is at work in ${workspace}. Apply when it has finished, or stop it.`,
    );

  const position = readPosition(state.repository);
  if (position && (position.isHalfway || isObjectId(position.head))) {
    const [cause, fix] = position.isHalfway
      ? ["is in the middle of a merge, rebase or bisect", "Finish that"]
      : ["is on no branch", "Switch to one"];
    throw new TandemError(
      "conflict",
      `${workspace} ${cause}, where the changes could get lost. ${fix}, and apply again.`,
    );
  }
  const branch = await ownersBranch(state.owner);

  const commit = await state.commitAll(options);
  const merged = await merge(state, commit, options.message, branch);
  if (!options.force) await refuseProtected(deps, state, merged);
  await state.handOver(merged);
  const { refusal } = (await fastForward(deps, state, merged)) ?? {};
  if (refusal !== undefined) throw explain(workspace, refusal);

  // The owner has the changes now, whatever state the agent's git folder is in. A later apply finds them there.
  await state
    .advance(commit, merged)
    .then(() => updateCheckout(checkout, { base: commit }))
    .catch((err) => deps.log.warn({ err }, "A checkout still shows the changes that have been applied"));
  await updateCheckout(checkout, { appliedAt: Date.now() });
  const files = (await editsBetween(git, ownersHead, merged)).length;
  return { folder: workspace, branch, commit: merged, files };
}

export const ownersBranch = async (owner: Git) =>
  (await trimmed(owner(["symbolic-ref", "HEAD"]))).slice(BRANCHES.length);

/** A commit that follows the owner's HEAD, and has the thread's changes too. */
async function merge(state: CheckoutState, commit: string, message: string, branch: string): Promise<string> {
  const { git, ownersHead, base, checkout, commitTree, treeOf } = state;
  if (base === ownersHead && (await isAncestor(git, base, commit))) return commit;
  // Git finds a merge's base by itself, so both sides are made to descend from the thread's.
  const sides = [
    await commitTree(await treeOf(ownersHead), [base], "Ours"),
    await commitTree(state.tree, [base], "Theirs"),
  ];
  const output = await git(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ...sides]).catch(
    async (error) => {
      if (!(error instanceof ProgramFailed)) throw error;
      if (error.exitCode === BAD_USAGE)
        throw new TandemError(
          "conflict",
          `${checkout.workspace} has new commits, and merging with them takes git 2.38 or later. Update git, or ask the agent to rebase on your branch.`,
        );
      if (error.exitCode !== 1) throw error;
      throw conflictIn(
        splitAtNuls(error.stdout).slice(1),
        "You and this thread have both changed",
        "Ask the agent to merge your branch and resolve that.",
        { mergeWith: branch },
      );
    },
  );
  const [tree = ""] = splitAtNuls(output);
  // The owner has these changes already, as after a squashed pull request.
  if (tree === (await treeOf(ownersHead))) return ownersHead;
  // On a branch that lacks the thread's base, a merge would bring in all that led up to that too.
  if (!(await isAncestor(git, base, ownersHead))) return commitTree(tree, [ownersHead], message);
  return commitTree(tree, [ownersHead, commit], `Merge branch '${checkout.branch}'\n\n${message}`);
}

async function refuseProtected(
  { tools, sandbox, atWork }: WorkspaceDeps,
  state: CheckoutState,
  merged: string,
): Promise<void> {
  const { git, repository, checkout, ownersHead } = state;
  const { baseline } = await takeBaseline(
    tools,
    sandbox.writable({ ...NO_REACH, workspace: checkout.workspace }),
    atWork,
  );
  const paths = await historyOf(git, repository, baseline).allProtected(ownersHead, merged);
  if (paths.length === 0) return;
  throw new TandemError(
    "conflict",
    `This thread changes ${named(paths)}, which could make git or Claude Code run a program outside the sandbox. Nothing was applied. Read those changes, and apply with force to accept them.`,
    { protected: paths },
  );
}

/** Git lists the files that are in its way, each after a tab. */
function explain(workspace: string, said: string): TandemError {
  const paths = [...said.matchAll(/^\t(.+)$/gm)].map(([, path = ""]) => path);
  if (paths.length > 0)
    return conflictIn(paths, "You have uncommitted changes to", "Commit or stash them, and apply again.");
  return new TandemError(
    "conflict",
    `Git could not merge in ${workspace}, so nothing was applied: ${oneLine(said, 400)}`,
  );
}

function conflictIn(paths: string[], cause: string, fix: string, details = {}): TandemError {
  const conflicts = [...new Set(paths)];
  return new TandemError("conflict", `${cause} ${named(conflicts)}. Nothing was applied. ${fix}`, {
    conflicts,
    ...details,
  });
}

function named(paths: string[]): string {
  const more = paths.length > MAX_NAMED ? ` and ${paths.length - MAX_NAMED} more` : "";
  return `${paths
    .slice(0, MAX_NAMED)
    .map((path) => oneLine(path, 200))
    .join(", ")}${more}`;
}
