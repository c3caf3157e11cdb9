import { lstatSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isWithin } from "../core/ports/sandbox.ts";
import { realHost } from "../sandbox/host.ts";
import { kindOf, readText } from "./files.ts";
import { type Git, inRepository } from "./git/host-git.ts";
import { enclosingDotGit, type Repository } from "./git/repository.ts";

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
