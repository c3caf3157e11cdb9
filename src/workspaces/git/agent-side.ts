import { cp, mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type GitFolder, gitFolderInside } from "../../model/sandbox.ts";
import { quote } from "../../sandbox/entry.ts";
import { kindOf, readText } from "../files.ts";
import { includesSandboxPart, sandboxPartOf } from "../sweep/clean-git-folder.ts";
import { formatConfig, type Parse, type Setting, valuesOf } from "./config.ts";
import { RUNS_NOTHING } from "./host-git.ts";
import type { Repository } from "./repository.ts";
import {
  BRANCHES,
  BUSY_SIGNS,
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

/** What the agent's git folder gets a copy of, and again whenever the owner changes it. */
export const COPIED = ["hooks", "info", "shallow"];
/** These describe how one git folder is laid out. */
const LAYOUT = /^(core\.(bare|worktree|repositoryformatversion|splitindex)|extensions\..*)$/;
/** The exit code of a script whose git folder is none any more. */
export const BROKEN = 90;

/** The owner's settings that the agent starts with. */
export async function sharedSettings(parse: Parse, { config, commonDir }: Repository): Promise<Setting[]> {
  const sandboxPart = (await parse(readText(join(commonDir, sandboxPartOf("config"))) ?? "")) ?? [];
  return config
    .flatMap((setting) => (includesSandboxPart(setting) ? sandboxPart : [setting]))
    .filter(([key]) => !LAYOUT.test(key));
}

export async function copyOwnersFiles({ commonDir }: Repository, to: string): Promise<void> {
  for (const name of COPIED.filter((name) => kindOf(join(commonDir, name)) !== "missing"))
    await cp(join(commonDir, name), join(to, name), {
      recursive: true,
      verbatimSymlinks: true,
      filter: (path) => kindOf(path) !== "special",
    });
}

/** Makes the agent's git folder look like the owner's, without a copy of any object. */
export async function createGitFolder(
  folder: GitFolder,
  repository: Repository,
  { view, settings, index }: { view: View & { symbolic: Map<string, string> }; settings: Setting[]; index: string },
): Promise<void> {
  const draft = `${folder.own}.new`;
  const write = async (name: string, text: string) => {
    await mkdir(join(draft, name, ".."), { recursive: true });
    await writeFile(join(draft, name), text);
  };
  const format = valuesOf(repository.config, "extensions.objectformat").at(-1);
  const layout: Setting[] = [
    ["core.repositoryformatversion", format ? "1" : "0"],
    ["core.bare", `${!repository.workTree}`],
    ...(format ? [["extensions.objectformat", format] satisfies Setting] : []),
  ];
  for (const name of ["refs/heads", "refs/tags", "objects/pack"]) await mkdir(join(draft, name), { recursive: true });
  await write("config", formatConfig([...layout, ...settings]));
  await write("HEAD", isObjectId(view.head) ? `${view.head}\n` : `ref: ${view.head}\n`);
  await write("packed-refs", [...view.refs].map(([ref, id]) => `${id} ${ref}\n`).join(""));
  for (const [ref, target] of view.symbolic) await write(ref, `ref: ${target}\n`);
  await write("objects/info/alternates", `${gitFolderInside(folder).objects}\n`);
  if (kindOf(index) === "file") await cp(index, join(draft, "index"), { preserveTimestamps: true });
  await copyOwnersFiles(repository, draft);
  await rename(draft, folder.own);
}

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

/** Prints the agent's view, and packs every object that the owner lacks. Its inbox has the ids of the owner's tips in `known`. */
export function readScript(folder: GitFolder): string {
  return scriptFor(
    folder,
    `git --version >/dev/null
head=$(head_now) && refs=$(git ${quote(...LIST_REFS)}) || exit ${BROKEN}
tree=$(tree_now)
stashes=$(git rev-list -g refs/stash -- 2>/dev/null || true)
busy=; for name in ${BUSY_SIGNS.join(" ")}; do [ ! -e "$GIT_DIR/$name" ] || busy=busy; done
{
  git rev-parse -q --verify HEAD || true
  printf '%s\\n' $tree $stashes
  awk '$2 !~ "^${REMOTES}" { print $1 }' <<<"$refs"
  sed 's/^/^/' "$1/known"
} | sed '/^$/d' | git pack-objects --revs --local --stdout -q >"$2/pack"
printf '%s\\n' "$head" "$tree" "$busy" "$(echo $stashes)" "$refs"`,
  );
}

/** Reads what `readScript` has printed, believing none of it. */
export function parseAgentView(output: string, hasWorkTree: boolean): View & { stashes: string[] } {
  const [head = "", tree = "", busy, stashes = "", ...listing] = output.split("\n");
  if (!isObjectId(head) && !(head.startsWith(BRANCHES) && /^[^\s\0\uFFFD]+$/.test(head)))
    throw new Error("its HEAD names no branch");
  const { refs, checkedOut: elsewhere } = parseRefs(listing.join("\n"));
  elsewhere.delete(head);
  return {
    ...{ refs, head, elsewhere, isBusy: busy === "busy" },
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
    hasCopies && `for name in ${COPIED.join(" ")}; do rm -rf "$GIT_DIR/$name"; done; cp -RP "$1/copies/." "$GIT_DIR"`,
    ...[...settings].flatMap(([key, values]) => [
      `git config --local --unset-all -- ${quote(key)} || true`,
      ...values.map((value) => `git config --local --add -- ${quote(key, value)}`),
    ]),
  ].filter(Boolean);
  return steps.length > 0 ? scriptFor(folder, steps.join("\n")) : undefined;
}

/**
 * A submodule that the agent has cloned has its git folder inside the agent's own, where the owner's git cannot follow.
 * This moves it into the submodule, which git accepts just as well. The arguments are work trees, as the agent sees them.
 */
export function embedScript(submodules: string[]): string {
  const innermostFirst = submodules.toSorted((a, b) => b.length - a.length);
  return `for top in ${quote(...innermostFirst)}; do
  own=$(git -C "$top" rev-parse --absolute-git-dir) && [[ $own == */modules/* && ! -e $own/commondir ]] || continue
  mv "$own" "$top/.git.moving" || continue
  git config --file "$top/.git.moving/config" --unset core.worktree
  rm "$top/.git" && mv "$top/.git.moving" "$top/.git"
done`;
}
