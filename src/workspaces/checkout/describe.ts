import type { Changes } from "../../core/ports/changes.ts";
import { counted, oneLine } from "../../core/text.ts";
import { compareTrees } from "../changes/diff.ts";
import { branchName } from "../git/position.ts";
import { editsBetween, splitAtNuls } from "../git/store.ts";
import { BRANCHES } from "../git/views.ts";
import { ownersBranch } from "./apply.ts";
import type { CheckoutState } from "./state.ts";

const MAX_COMMITS = 50;

/** The work in a checkout that no apply takes along. */
const workAside = ({ hasOtherCommits, innerWork }: CheckoutState): string[] => [
  ...(hasOtherCommits ? ["commits in a stash, on another branch or on none"] : []),
  ...innerWork.map((path) => `work inside the repository ${oneLine(path, 200)}`),
];

/** What removing a checkout would lose, in words. Undefined if nothing. */
export async function unappliedIn(state: CheckoutState): Promise<string | undefined> {
  const { length } = await editsBetween(state.git, state.baseTree, state.tree);
  return length > 0 ? `changes to ${counted(length, "file")} that have not been applied` : workAside(state)[0];
}

export async function describeCheckout(state: CheckoutState, path?: string): Promise<Omit<Changes, "place">> {
  const { git, checkout, position, base, revision } = state;
  const [compared, log, unpushed, target] = await Promise.all([
    compareTrees(git, [state.baseTree, state.tree], { path }),
    git(["log", "-z", `--max-count=${MAX_COMMITS}`, "--format=%H %s", state.head, "--not", base]),
    git(["for-each-ref", "--count=1", "refs/remotes"]).then(
      (any) => any && git(["rev-list", "--count", base, "--not", "--remotes"]),
    ),
    ownersBranch(state.owner).catch(() => undefined),
  ]);
  const commits = splitAtNuls(log).map((line) => ({
    id: line.slice(0, base.length),
    subject: oneLine(line.slice(base.length), 200),
  }));
  const hasSwitched = position && position.head !== BRANCHES + checkout.branch && !state.isHalfway;
  const warnings = [
    ...(state.isHalfway ? ["The agent is in the middle of a merge or rebase."] : []),
    ...(hasSwitched
      ? [`The agent has switched to ${branchName(position)}, so all that is on that shows here, whoever committed it.`]
      : []),
    ...workAside(state).map((work) => `The checkout also has ${work}. That is not shown, and not applied.`),
  ];
  return { branch: checkout.branch, target, revision, commits, unpushed: Number(unpushed), ...compared, warnings };
}
