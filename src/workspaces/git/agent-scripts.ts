import { join } from "node:path";
import { type GitFolder, gitFolderInside } from "../../core/ports/sandbox.ts";
import { quote } from "../../sandbox/entry.ts";
import { COPIED } from "./agent-folder.ts";
import { RUNS_NOTHING } from "./host-git.ts";
import { LARGE_FILES } from "./large-files.ts";
import {
  BRANCHES,
  HALFWAY_SIGNS,
  isObjectId,
  LIST_REFS,
  moveHead,
  parseRefs,
  REMOTES,
  type RefChange,
  transactionsFor,
  type View,
} from "./views.ts";

// An agent may have written anything in its git folder, so the host makes it and never reads it.
// From then on only these scripts touch it, in a sandbox. In them, $1 is their inbox and $2 a folder for their results.

/** The exit code of a script whose git folder is beyond use. */
export const BROKEN = 90;

function scriptFor(folder: GitFolder, body: string): string {
  return `set -euo pipefail
export GIT_DIR=${quote(gitFolderInside(folder).own)} GIT_WORK_TREE=$PWD
git() { command git ${quote(...RUNS_NOTHING)} -c core.bare=false "$@"; }
head_now() { git symbolic-ref -q HEAD || git rev-parse --verify HEAD; }
tree_now() (
  export GIT_INDEX_FILE=$HOME/index
  if [ -f "$GIT_DIR/index" ]; then cp "$GIT_DIR/index" "$GIT_INDEX_FILE"; fi
  git write-tree 2>/dev/null || true
)
${body}`;
}

/**
 * Prints the agent's view, and packs the objects and large files of what it has changed. In its inbox, `unchanged` has a line of id and
 * name for all that it had the last time, and `limits` tells `git pack-objects` what the owner has.
 */
export function readScript(folder: GitFolder): string {
  return scriptFor(
    folder,
    `git --version >/dev/null
head=$(head_now) && refs=$(git ${quote(...LIST_REFS)}) || exit ${BROKEN}
tree=$(tree_now)
stashes=$(git rev-list -g refs/stash -- 2>/dev/null || true)
state=
if [ -n "$(git ls-files --unmerged 2>/dev/null)" ]; then state=conflicts; fi
for name in ${HALFWAY_SIGNS.join(" ")}; do [ ! -e "$GIT_DIR/$name" ] || state=halfway; done
{
  printf '%s\\n' "$refs" "$head HEAD" "$tree index"
  printf '%s stash\\n' $stashes
} | awk 'NR == FNR { old[$0]; next } $1 ~ /^[0-9a-f]+$/ && NF > 1 && $2 !~ "^${REMOTES}" && !(($1 " " $2) in old) { print $1 }' "$1/unchanged" - >"$2/changed"
git rev-list --quiet --stdin < <(cat "$2/changed"; grep -v ^- "$1/limits") || exit ${BROKEN}
cat "$1/limits" "$2/changed" | git pack-objects --revs --local --stdout -q >"$2/pack"
mkdir "$2/large-files"
(cd "$GIT_DIR/${LARGE_FILES}" 2>/dev/null || exit 0; find . -type f | while read -r file; do
  [ -e ${quote(join(gitFolderInside(folder).objects, "..", LARGE_FILES))}"/$file" ] || cp "$file" "$2/large-files"
done)
printf '%s\\n' "$head" "$tree" "$state" "$(echo $stashes)" "$refs"`,
  );
}

/** Reads what `readScript` has printed, believing none of it. */
export function parseAgentView(
  output: string,
  hasWorkTree: boolean,
): View & { stashes: string[]; hasConflicts: boolean } {
  const [head = "", tree = "", state, stashes = "", ...listing] = output.split("\n");
  if (!isObjectId(head) && !(head.startsWith(BRANCHES) && /^[^\s\0\uFFFD]+$/.test(head)))
    throw new Error("its HEAD names no branch");
  const { refs, checkedOut: elsewhere } = parseRefs(listing.join("\n"));
  elsewhere.delete(head);
  return {
    ...{ refs, head, elsewhere, isHalfway: state === "halfway", hasConflicts: state === "conflicts" },
    tree: hasWorkTree && isObjectId(tree) ? tree : undefined,
    stashes: stashes.split(" ").filter(isObjectId),
  };
}

export interface Update {
  /** What the agent had when this was planned. What another of its threads has changed since is left alone. */
  seen: View;
  refs: RefChange[];
  head?: string;
  /** Whether the inbox has the owner's index. */
  hasIndex: boolean;
  /** Whether it has the files of `COPIED`. */
  hasCopies: boolean;
  /** Each changed key, with all its values. */
  settings: Map<string, string[]>;
}

/** Brings the owner's changes into the agent's git folder. Undefined if there are none. */
export function updateScript(folder: GitFolder, { seen, refs, head, hasIndex, hasCopies, settings }: Update) {
  const REASON = "tandem: as the owner has it";
  const { remotes = [], others = [] } = Object.groupBy(refs, ({ ref }) =>
    ref.startsWith(REMOTES) ? "remotes" : "others",
  );
  const updateRefs = (input: string) =>
    `printf %s ${quote(input)} | git update-ref --no-deref -m ${quote(REASON)} --stdin`;
  const steps = [
    ...transactionsFor(others).map(updateRefs),
    // The agent may have fetched these itself.
    ...transactionsFor(remotes).map((input) => `${updateRefs(input)} || true`),
    head && `[ "$(head_now)" != ${quote(seen.head)} ] || git ${quote(...moveHead(head, REASON))}`,
    hasIndex &&
      `[ "$(tree_now)" != ${quote(seen.tree ?? "")} ] || { cp -p "$1/index" "$GIT_DIR/index.new"; mv "$GIT_DIR/index.new" "$GIT_DIR/index"; }`,
    hasCopies &&
      `for name in ${COPIED.join(" ")}; do rm -rf "$GIT_DIR/$name"; done
find "$GIT_DIR/modules" -type l -delete 2>/dev/null || true
cp -RPn "$1/copies/." "$GIT_DIR" || true`,
    ...[...settings].flatMap(([key, values]) => [
      `git config --local --unset-all -- ${quote(key)} || true`,
      ...values.map((value) => `git config --local --add -- ${quote(key, value)}`),
    ]),
  ].filter(Boolean);
  return steps.length > 0 ? scriptFor(folder, steps.join("\n")) : undefined;
}

/**
 * What the agent has cloned can depend on its own git folder, where the owner's git cannot follow: a submodule has its
 * git folder there, and a clone of the workspace borrows objects through it. This makes each stand alone. The arguments
 * are work trees or git folders, as the agent sees them.
 */
export function detachScript(folders: string[]): string {
  const innermostFirst = folders.toSorted((a, b) => b.length - a.length);
  return `for top in ${quote(...innermostFirst)}; do
  own=$(git -C "$top" rev-parse --absolute-git-dir) || continue
  if [[ -f $top/.git && $own == */modules/* && ! -e $own/commondir ]]; then
    mv "$own" "$top/.git.moving" || continue
    git config --file "$top/.git.moving/config" --unset core.worktree
    rm "$top/.git" && mv "$top/.git.moving" "$top/.git"
  elif [[ $own == "$top" ]]; then
    git -C "$top" repack -adq && rm "$top/objects/info/alternates"
  fi
done`;
}
