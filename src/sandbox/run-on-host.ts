import { basename, join, resolve } from "node:path";
import { isWithin } from "../model/sandbox.ts";
import { type Host, trace } from "./host.ts";

/** In a git folder: what git runs, and what tells it where to look for that. */
const GIT_CONTROLS = ["hooks", "config", "config.worktree", "commondir"];
const CLAUDE_SETTINGS = /^settings.*\.json$/;

/** An agent can make any number of folders in a git folder, and each costs time and mounts. */
const MAX_INNER_FOLDERS = 100;

interface Given {
  source: string;
  target: string;
  writable: boolean;
}

interface RunOnHost {
  /** Some may be missing, and some may be links. */
  paths: string[];
  warnings: string[];
}

/** The paths in writable grants whose contents the owner's own tools later run, and what stays open all the same. */
export function findRunOnHost(grants: Given[], host: Host): RunOnHost {
  const found: RunOnHost = { paths: [], warnings: [] };
  const kindOf = (...parts: string[]) => trace(host, join(...parts)).kind;
  const namesIn = (folder: string) => host.list(trace(host, folder).real);
  const has = (folder: string, name: string) => host.entry(join(trace(host, folder).real, name)).kind !== "missing";
  const writable = grants.filter((grant) => grant.writable);

  /** An agent can remove HEAD, so what it cannot remove counts as well. */
  const isGitFolder = (folder: string) =>
    basename(folder).endsWith(".git") ||
    kindOf(folder, "commondir") === "file" ||
    (kindOf(folder, "config") === "file" &&
      (kindOf(folder, "HEAD") === "file" || kindOf(folder, "hooks") === "folder"));

  /** Takes in a repository's git folder, with those of its work trees and submodules. */
  function addRepository(top: string): void {
    if (kindOf(top, "config") === "file" && !has(top, "hooks")) {
      found.warnings.push(`${top}/hooks does not exist, so the agent can make it. Create it as an empty folder.`);
    }
    const ahead = [top];
    for (const folder of ahead.values().take(MAX_INNER_FOLDERS + 1)) {
      const isWorkTree = basename(join(folder, "..")) === "worktrees" && basename(folder) !== ".git";
      // A submodule's name may have slashes, and each makes a plain folder.
      const isPlain = folder !== top && !isWorkTree && kindOf(folder, "config") !== "file";
      if (!isPlain) found.paths.push(...GIT_CONTROLS.map((name) => join(folder, name)));
      if (!isPlain && !isWorkTree && has(folder, "commondir")) {
        found.warnings.push(
          `${folder}/commondir makes git take its hooks and config from another folder, and git puts no such file there. ` +
            "Remove it before you run git in this repository.",
        );
      }
      const parents = isPlain ? [folder] : [join(folder, "worktrees"), join(folder, "modules")];
      const inner = parents.flatMap((parent) => namesIn(parent).map((name) => join(parent, name)));
      ahead.push(...inner.slice(0, MAX_INNER_FOLDERS + 1));
    }
    if (ahead.length > MAX_INNER_FOLDERS + 1) {
      found.warnings.push(
        `${top} has over ${MAX_INNER_FOLDERS} work trees and submodules, and the agent can change the hooks of the rest.`,
      );
    }
  }

  /** In a work tree or a submodule `.git` is a file. An agent may have written it, so it never grants anything. */
  function addGitFile(project: string): void {
    found.paths.push(join(project, ".git"));
    const follow = (folder: string, name: string, pattern: RegExp) => {
      const [, path] = pattern.exec(host.head(trace(host, join(folder, name)).real)) ?? [];
      return path && trace(host, resolve(folder, path)).real;
    };
    const own = follow(project, ".git", /^gitdir: (.+)/);
    if (!own || kindOf(own) !== "folder") return;
    const common = follow(own, "commondir", /^(.+)/) ?? own;
    if (writable.some(({ source, target }) => source === target && isWithin(common, source))) {
      if (isGitFolder(common)) addRepository(common);
      return;
    }
    // Only a git folder that names this project in return is one that the owner should be told to hand over.
    const isMutual =
      isWithin(own, common) &&
      (follow(own, "gitdir", /^(.+)/) === join(project, ".git") ||
        follow(own, "config", /^\s*worktree = (.+)/m) === project);
    found.warnings.push(
      `git cannot commit in ${project}, whose git folder lies outside it. ` +
        (isMutual
          ? `Add ${JSON.stringify({ hostPath: common, mode: "rw" })} to "mounts".`
          : 'If you wrote its .git file, add the folder that it names to "mounts", with mode rw.'),
    );
  }

  for (const { source } of writable) {
    const [git, claude] = [join(source, ".git"), join(source, ".claude")];
    if (isGitFolder(source)) addRepository(source);
    if (kindOf(git) === "file") addGitFile(source);
    else addRepository(git);
    const settings = namesIn(claude).filter((name) => CLAUDE_SETTINGS.test(name));
    found.paths.push(...settings.map((name) => join(claude, name)));
  }
  return found;
}
