import { isUtf8 } from "node:buffer";
import { basename, dirname, join } from "node:path";
import { hasCode } from "../../core/errors.ts";
import { GIT_FOLDERS, isWithin } from "../../core/ports/sandbox.ts";
import { pathInside } from "../../sandbox/host.ts";
import { isKept } from "../baseline.ts";
import { followUntrusted, kindOf, readText } from "../files.ts";
import { commonDirOf, isLinkedWorkTree, pointedTo, type Repository, readRepository } from "../git/repository.ts";
import { markAsMadeByAgent } from "../ownership.ts";
import { findAll, type Survey } from "../survey.ts";
import { findRebaseRepairs, findRepairs, splitConfig } from "./clean-git-folder.ts";
import { DISABLED, holdFolder } from "./held-folder.ts";
import type { Sweeper } from "./sweeper.ts";

/** Git reads and writes through a link in a git folder, wherever that leads, and waits for ever at a pipe. */
const LINKS_AND_PIPES = ["(", "-type", "l", "-o", "-type", "p", ")", "!", "-name", `*${DISABLED}`, "-print0"];

/** Makes each new git folder and `.git` harmless. Gives the work trees among them that the owner has added. */
export async function sweepRepositories(sweeper: Sweeper, found: Survey): Promise<Repository[]> {
  const { tools, isNew, disableAll, attempt } = sweeper;
  const dotGits = Map.groupBy(found.dotGits.filter(isNew), kindOf);
  const gitDirs = new Set([...(dotGits.get("folder") ?? []), ...found.gitFolders.filter(isNew)]);
  // A linked work tree takes its configuration from the folder above, whether or not that has a HEAD.
  for (const common of [...gitDirs].filter(isLinkedWorkTree).map(commonDirOf).filter(isNew)) gitDirs.add(common);

  const special = (await findAll(tools, [...gitDirs], LINKS_AND_PIPES)).filter((path) => isUtf8(path)).map(String);
  await disableAll([...(dotGits.get("link") ?? []), ...special.filter(isNew)]);
  for (const gitDir of gitDirs) {
    await clean(sweeper, gitDir).catch(async (error) => {
      if (hasCode(error, "ENOENT")) return;
      gitDirs.delete(gitDir);
      await disableAll([basename(gitDir) === ".git" ? gitDir : join(gitDir, "HEAD")]);
    });
  }

  const added: Repository[] = [];
  for (const dotGit of dotGits.get("file") ?? []) {
    await attempt(async () => {
      const verdict = await judgePointer(sweeper, dotGit, gitDirs);
      if (verdict === "unsafe") await disableAll([dotGit]);
      else if (verdict !== "harmless") added.push(verdict);
    });
  }
  return added;
}

async function clean(sweeper: Sweeper, gitDir: string): Promise<void> {
  const { tools, binds, isFinal, isUnswept, willDetach, disableAll, swept } = sweeper;
  await using folder = await holdFolder(gitDir);
  const repairs = await findRepairs(folder, { parse: tools.parse, isUnswept });
  for (const repair of [...repairs, ...(isFinal ? await findRebaseRepairs(gitDir) : [])]) {
    if (repair.kind === "disable") {
      await disableAll([repair.path]);
      continue;
    }
    const bind = binds.find(({ source }) => isWithin(gitDir, source));
    await splitConfig(folder, bind ? pathInside(bind, gitDir) : gitDir, repair);
    swept.confined.set(join(gitDir, repair.file), [...new Set(repair.others.map(([key]) => key))]);
  }
  const borrowsFromAgent = readText(join(gitDir, "objects/info/alternates"))?.includes(`${GIT_FOLDERS}/`);
  if (borrowsFromAgent && willDetach?.(gitDir)) swept.dependent.push(gitDir);
  if (isFinal) await markAsMadeByAgent(folder);
}

/** Judges a new `.git` file by where it leads. A repository is a work tree that the owner has added. */
async function judgePointer(
  { tools, baseline, isUnswept, willDetach, swept }: Sweeper,
  dotGit: string,
  cleaned: Set<string>,
): Promise<"harmless" | "unsafe" | Repository> {
  await using folder = await holdFolder(dirname(dotGit));
  const text = await folder.read(".git");
  if (text === undefined) return "unsafe";
  const path = pointedTo(text);
  if (path === undefined) return "harmless";
  const gitDir = followUntrusted(folder.path, path);
  if (!gitDir || isUnswept(gitDir)) return "unsafe";
  if (cleaned.has(gitDir)) return "harmless";

  // No agent can write the git folder that names this work tree in return.
  const isKnown = baseline.repositories.some((one) => commonDirOf(one.gitDir) === commonDirOf(gitDir));
  const added = isKnown && isLinkedWorkTree(gitDir) ? await readRepository(tools.parse, dotGit) : undefined;
  if (added?.isMutual) return added;

  // A path in the agent's own git folder leads to nothing on the host, or to a submodule of the owner's.
  const isSubmodule = /\/modules\/(?!.*\/worktrees\/)/.test(path) && willDetach?.(folder.path);
  if (isSubmodule) swept.dependent.push(folder.path);
  return kindOf(gitDir) === "missing" || (isSubmodule && isKept(baseline, gitDir)) ? "harmless" : "unsafe";
}
