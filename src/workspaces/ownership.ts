import { lstatSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { isWithin } from "../core/ports/sandbox.ts";
import { isBelow, realHost } from "../sandbox/host.ts";
import { kindOf, readText } from "./files.ts";
import { type Git, inRepository } from "./git/host-git.ts";
import { enclosingDotGit, gitDirOf, isLinkedWorkTree, type Repository, readRepository } from "./git/repository.ts";
import { findRepairs } from "./sweep/clean-git-folder.ts";
import { disable, type HeldFolder, holdFolder } from "./sweep/held-folder.ts";
import type { Tools } from "./tools.ts";

/** A file in each git folder that an agent made. It says how long the log of HEAD was when the agent left it. */
const MARK = "made-by-agent";

function markFor(gitDir: string): string {
  const log = join(gitDir, "logs/HEAD");
  return `${kindOf(log) === "file" ? lstatSync(log).size : 0}\n`;
}

export async function markAsMadeByAgent(gitDir: HeldFolder): Promise<void> {
  const mark = markFor(gitDir.path);
  if ((await gitDir.read(MARK)) !== mark) await gitDir.write(MARK, mark);
}

const isDotGit = (entry: string) => basename(entry) === ".git";
const topOf = (entry: string) => (isDotGit(entry) ? dirname(entry) : entry);

/**
 * Picks the owner's out of the `.git`s and bare repositories in `roots`, the outermost first. `untouchable` are those
 * of the owner's that git is not to work in, and `disabled` the files that had to be renamed on the way.
 *
 * A repository that an agent made stays the agent's, to change or remove. It becomes the owner's for good when it is
 * at the top of a grant, when one of the owner's tracks it, or when the owner commits there or adds a hook or setting.
 */
export async function findOwners(tools: Tools, entries: string[], roots: string[]) {
  const owners: Repository[] = [];
  const untouchable: string[] = [];
  const disabled: string[] = [];
  const ofAgents: string[] = [];

  async function isTracked(path: string): Promise<boolean> {
    const outer = owners.findLast(({ workTree }) => workTree && isBelow(path, workTree));
    if (!outer?.workTree) return false;
    const listing = ["--literal-pathspecs", "ls-files", "--", relative(outer.workTree, path)];
    return (await inRepository(tools.git, outer.gitDir)(listing).catch(() => "")) !== "";
  }

  async function belongsToAgent({ entry, commonDir }: Repository): Promise<boolean> {
    if (ofAgents.some((folder) => isWithin(commonDir, folder))) return true;
    if (readText(join(commonDir, MARK)) !== markFor(commonDir)) return false;
    if (roots.includes(topOf(entry)) || roots.includes(entry) || (await isTracked(topOf(entry)))) return false;
    await using folder = await holdFolder(commonDir);
    return (await findRepairs(folder, { parse: tools.parse, isUnswept: () => false })).length === 0;
  }

  const isInGitFolder = (path: string) =>
    [...ofAgents, ...untouchable, ...owners.map(({ gitDir }) => gitDir)].some((folder) => isWithin(path, folder));

  for (const entry of entries.toSorted((a, b) => topOf(a).length - topOf(b).length || (a < b ? -1 : 1))) {
    const gitDir = gitDirOf(entry);
    if (!gitDir || kindOf(gitDir) === "missing" || (!isDotGit(entry) && isInGitFolder(entry))) continue;
    // Git puts that file only in a linked work tree's folder. An agent of release 0.1.0 could write it anywhere.
    const isRedirected =
      isDotGit(entry) &&
      gitDir === entry &&
      kindOf(join(gitDir, "commondir")) !== "missing" &&
      !isLinkedWorkTree(gitDir);
    if (isRedirected) disabled.push(await disable(join(gitDir, "commondir")));
    const repository = await readRepository(tools.parse, entry);
    if (!repository) {
      if (kindOf(join(gitDir, MARK)) === "missing") untouchable.push(entry);
    } else if (await belongsToAgent(repository)) {
      ofAgents.push(repository.commonDir);
    } else if (!isDotGit(entry) && (await isTracked(entry))) {
      // A bare repository among the tracked files is test data, and has to look as it was committed.
      untouchable.push(entry);
    } else {
      owners.push(repository);
      if (kindOf(join(gitDir, MARK)) === "file") await rm(join(gitDir, MARK), { force: true });
    }
  }
  return { owners, untouchable, disabled };
}

/**
 * Whether a file, or each in a folder, is exactly what the owner has committed at that place: in the HEAD of a
 * repository of theirs around it. So it is after the owner switches branch, and in a work tree or clone of the agent's.
 */
export async function isCommitted(
  git: Git,
  owners: Pick<Repository, "gitDir" | "workTree">[],
  path: string,
): Promise<boolean> {
  if (kindOf(path) === "folder") {
    for (const name of realHost.list(path)) if (!(await isCommitted(git, owners, join(path, name)))) return false;
    return true;
  }
  const [text, dotGit] = [readText(path), enclosingDotGit(dirname(path))];
  // A file with a hard link could be changed through that later.
  if (text === undefined || !dotGit || lstatSync(path, { throwIfNoEntry: false })?.nlink !== 1) return false;
  const show = ["cat-file", "blob", `HEAD:${relative(dirname(dotGit), path)}`];
  for (const { gitDir } of owners.filter(({ workTree }) => workTree && isWithin(path, workTree)))
    if ((await inRepository(git, gitDir)(show).catch(() => undefined)) === text) return true;
  return false;
}
