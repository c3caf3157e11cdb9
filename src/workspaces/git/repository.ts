import { basename, dirname, join } from "node:path";
import { realPathOf } from "../../sandbox/host.ts";
import { follow, kindOf, readText } from "../files.ts";
import { type Parse, type Setting, valuesOf } from "./config.ts";

/** One of the owner's repositories, or one work tree of it. */
export interface Repository {
  /** The `.git`, or the bare repository, by which it was found. */
  entry: string;
  gitDir: string;
  /** The git folder that has the objects, refs and configuration. It differs from `gitDir` in a linked work tree. */
  commonDir: string;
  workTree?: string;
  isBare: boolean;
  /** Whether the git folder names this work tree in return. If not, anyone could have written the `.git` file. */
  isMutual: boolean;
  /** Its own configuration, with no include followed. */
  config: Setting[];
}

/** The git folder that a `.git`, or a bare repository, leads to. It need not exist. */
export function gitDirOf(entry: string): string | undefined {
  const real = realPathOf(entry);
  if (kindOf(real) === "folder") return real;
  const path = pointedTo(readText(real) ?? "");
  return path && follow(dirname(entry), path);
}

/** The path in the text of a `.git` file. */
export const pointedTo = (text: string) => /^gitdir: (.+?)[\r\n]*$/s.exec(text)?.[1];

export function commonDirOf(gitDir: string): string {
  return pathIn(gitDir, "commondir") ?? gitDir;
}

/** Whether a git folder is that of a linked work tree, in the place where git puts those. */
export const isLinkedWorkTree = (gitDir: string) => dirname(gitDir) === join(commonDirOf(gitDir), "worktrees");

/** Undefined if `entry` leads to no repository of the shape that git makes. */
export async function readRepository(parse: Parse, entry: string): Promise<Repository | undefined> {
  const gitDir = gitDirOf(entry);
  if (!gitDir || kindOf(join(gitDir, "HEAD")) === "missing") return undefined;
  const commonDir = commonDirOf(gitDir);
  const isLinked = commonDir !== gitDir;
  if (isLinked && !isLinkedWorkTree(gitDir)) return undefined;

  const files = [join(commonDir, "config"), join(gitDir, "config.worktree")];
  const config = await parse(files.map((file) => readText(file) ?? "").join("\n"));
  if (!config) return undefined;
  const isBare = !isLinked && valuesOf(config, "core.bare").at(-1) === "true";
  const workTree = basename(entry) === ".git" && !isBare ? dirname(entry) : undefined;
  const isMutual =
    gitDir === entry ||
    pathIn(gitDir, "gitdir") === entry ||
    valuesOf(config, "core.worktree").some((path) => follow(gitDir, path) === workTree);
  return { entry, gitDir, commonDir, workTree, isBare, isMutual, config };
}

function pathIn(gitDir: string, file: string): string | undefined {
  const path = readText(join(gitDir, file))?.replace(/[\r\n]+$/, "");
  return path && follow(gitDir, path);
}

/** The `.git` that git would find from a folder. */
export function enclosingDotGit(folder: string): string | undefined {
  const dotGit = join(folder, ".git");
  if (kindOf(dotGit) !== "missing") return dotGit;
  return folder === "/" ? undefined : enclosingDotGit(dirname(folder));
}
