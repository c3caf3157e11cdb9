import { hash } from "node:crypto";
import { join } from "node:path";
import { isWithin } from "../../core/ports/sandbox.ts";
import { realHost } from "../../sandbox/host.ts";
import { type Baseline, isKept } from "../baseline.ts";
import { readText } from "../files.ts";
import { isSettingsPath } from "../started-programs.ts";
import type { Git } from "./host-git.ts";
import { type History, SET_ASIDE_PATTERN } from "./plan.ts";
import type { Repository } from "./repository.ts";

/** With this a folder can be a bare repository. Disks on macOS take any spelling for it. */
const HEAD = process.platform === "darwin" ? /(^|\/)head$/i : /(^|\/)HEAD$/;
const DIFF = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-commit-id"];
const LINK_MODE = "120000";

/** A file as a commit leaves it. */
interface Change {
  path: string;
  mode: string;
  id: string;
}

interface FullHistory extends History {
  /** Each protected path that changes between two commits, or in a commit of the agent's on the way. */
  allProtected(from: string, to: string): Promise<string[]>;
}

export const asLines = (words: string[]) => words.map((word) => `${word}\n`).join("");
export const emptyTree = async (git: Git) => (await git(["hash-object", "-t", "tree", "--stdin"])).trimEnd();

export const isAncestor = (git: Git, older: string, newer: string) =>
  git(["merge-base", "--is-ancestor", older, newer]).then(
    () => true,
    () => false,
  );

/** `git` has the owner's refs and objects, and the agent's objects too. */
export function historyOf(git: Git, { workTree, gitDir, isBare }: Repository, { kept, absent }: Baseline): FullHistory {
  const top = workTree ?? gitDir;
  const protectedPaths = [...kept, ...absent]
    .filter((path) => !path.endsWith("/.git"))
    .map((path) => path.toLowerCase());

  function isProtected({ path, mode }: Change): boolean {
    const full = join(top, path).toLowerCase();
    if (HEAD.test(path) || isSettingsPath(path)) return true;
    // A link in a parent folder's place would lead a protected path elsewhere.
    const isAbove = (one: string) => mode === LINK_MODE && isWithin(one, full);
    return isSettingsPath(`${path}/settings.json`) || protectedPaths.some((one) => isWithin(full, one) || isAbove(one));
  }

  /** `git add -A` takes in what the owner has written there, which is no change of the agent's. */
  function isOwnersVersion({ path, mode, id }: Change): boolean {
    const full = join(top, path);
    if (!isKept({ kept }, full)) return false;
    const entry = realHost.entry(full);
    if (entry.kind === "missing") return /^0+$/.test(id);
    const text = entry.kind === "link" ? entry.to : readText(full);
    if (text === undefined || (entry.kind === "link") !== (mode === LINK_MODE)) return false;
    return id === hash(id.length === 40 ? "sha1" : "sha256", `blob ${Buffer.byteLength(text)}\0${text}`);
  }

  const protectedIn = (diff: string) =>
    parseDiff(diff).flatMap((one) => (isProtected(one) && !isOwnersVersion(one) ? one.path : []));

  async function changedBy(tips: string[]): Promise<string[]> {
    // Nothing is checked out in a bare repository.
    if (isBare) return [];
    const known = ["--not", `--exclude=${SET_ASIDE_PATTERN}`, "--branches", "--remotes", "--tags"];
    const commits = await git(["rev-list", "--stdin", ...known], { input: asLines(tips) });
    return commits ? protectedIn(await git([...DIFF, "--stdin", "--root", "-c"], { input: commits })) : [];
  }

  const differingIn = async (commit: string | undefined, tree: string) =>
    protectedIn(await git([...DIFF, commit ?? (await emptyTree(git)), tree]));

  return {
    isAncestor: (older, newer) => isAncestor(git, older, newer),
    protectedChange: async (tips) => (await changedBy(tips))[0],
    protectedDifference: async (commit, tree) => (await differingIn(commit, tree))[0],
    allProtected: async (from, to) => [...new Set([...(await differingIn(from, to)), ...(await changedBy([to]))])],
  };
}

/** Each file has a line of its modes, ids and status, with the result after its parents, and then its path. */
function parseDiff(diff: string): Change[] {
  return [...diff.matchAll(/([^\0]+)\0([^\0]+)\0/g)].map(([, line = "", path = ""]) => {
    const fields = line.split(" ");
    return { path, mode: fields[(fields.length - 3) / 2] ?? "", id: fields.at(-2) ?? "" };
  });
}
