/** Object ids by the full names of refs. */
export type Refs = Map<string, string>;

/** What one side's git folder holds. */
export interface View {
  refs: Refs;
  /** The full name of a branch, or a commit's id if it is detached. */
  head: string;
  /** The index, as a tree. Absent while it has conflicts, and where there is no work tree. */
  tree?: string;
  /** Whether a merge, a rebase or the like has stopped halfway. */
  isHalfway: boolean;
  /** The branches that another work tree has checked out. */
  elsewhere: Set<string>;
}

export const BRANCHES = "refs/heads/";
export const TAGS = "refs/tags/";
export const REMOTES = "refs/remotes/";

/** The files in a git folder that show an operation to be under way. */
export const HALFWAY_SIGNS = [
  "MERGE_HEAD",
  "CHERRY_PICK_HEAD",
  "REVERT_HEAD",
  "BISECT_LOG",
  "rebase-merge",
  "rebase-apply",
];

export const REF_FORMAT = "%(objectname) %(refname) %(if)%(worktreepath)%(then)checked-out%(end) %(symref)";

export const isObjectId = (text: string) => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);

/** Reads a list of refs in `REF_FORMAT`. */
export function parseRefs(listing: string) {
  const refs: Refs = new Map();
  const symbolic = new Map<string, string>();
  const checkedOut = new Set<string>();
  for (const line of listing.split("\n")) {
    const [id = "", name = "", isCheckedOut, target] = line.split(" ");
    // A name that is not UTF-8 could not be handed back to git.
    if (!isObjectId(id) || !/^refs\/(heads|tags|remotes)\/[^\0\uFFFD]+$/.test(name)) continue;
    if (target) symbolic.set(name, target);
    else refs.set(name, id);
    if (isCheckedOut) checkedOut.add(name);
  }
  return { refs, symbolic, checkedOut };
}

/** The commit that a head stands for. A new branch has none. */
export const commitOf = (head: string, refs: Refs) => (isObjectId(head) ? head : refs.get(head));

/** A ref's move. An absent end is the ref's absence. */
export interface RefChange {
  ref: string;
  from?: string;
  to?: string;
}

/** Inputs for `git update-ref --stdin`. Deletions go first and alone, since they may free a name for the rest. */
export function transactionsFor(changes: RefChange[]): string[] {
  const line = ({ ref, from, to }: RefChange) =>
    to === undefined
      ? `delete ${ref} ${from}\n`
      : from === undefined
        ? `create ${ref} ${to}\n`
        : `update ${ref} ${to} ${from}\n`;
  const { deletions = [], others = [] } = Object.groupBy(changes, ({ to }) => (to ? "others" : "deletions"));
  return [deletions, others].map((group) => group.map(line).join("")).filter(Boolean);
}
