import { basename, dirname, join } from "node:path";
import { SANDBOX_ONLY } from "../../core/ports/sandbox.ts";
import { followUntrusted, kindOf } from "../files.ts";
import { formatConfig, type Parse, type Setting } from "../git/config.ts";
import { gitDirOf, isLinkedWorkTree } from "../git/repository.ts";
import { type Surroundings, splitSettings } from "./harmless-settings.ts";
import { DISABLED, type HeldFolder, holdFolder } from "./held-folder.ts";

const CONFIG_FILES = ["config", "config.worktree"];
/** `remotes` and `branches` are old ways to give a remote its address. */
const UNWANTED_FOLDERS = ["hooks", "remotes", "branches"];
/** An agent that keeps changing a file does not put off its repair. */
const MOST_PARSES = 3;

/** One thing that keeps the owner's git from being safe in a git folder, and how to mend it. */
export type Repair =
  { kind: "disable"; path: string } | { kind: "split"; file: string; harmless: Setting[]; others: Setting[] };

export interface Inspector {
  parse: Parse;
  isUnswept(realPath: string): boolean;
}

/** Whether a setting includes the part of a configuration that counts only in a sandbox. */
export const includesSandboxPart = ([key, value]: Setting) =>
  key === "include.path" && Boolean(value?.startsWith(`${SANDBOX_ONLY}/`));

export const sandboxPartOf = (file: string) => `${file}.sandbox`;

/** What has to change in a git folder that an agent wrote, apart from its links. */
export async function findRepairs(folder: HeldFolder, { parse, isUnswept }: Inspector): Promise<Repair[]> {
  const { path } = folder;
  const repairs: Repair[] = [];
  const disable = (...names: string[]) => repairs.push({ kind: "disable", path: join(path, ...names) });

  // While `git worktree add` runs, the file is empty for a moment.
  const commonDir = await folder.read("commondir");
  const isGitsOwn = commonDir === "" || (commonDir === "../..\n" && isLinkedWorkTree(path));
  if (folder.has("commondir") && !isGitsOwn) disable("commondir");

  const top = basename(path) === ".git" ? dirname(path) : path;
  const surroundings: Surroundings = {
    isOwnWorkTree(workTree) {
      const real = followUntrusted(path, workTree);
      return real !== undefined && gitDirOf(join(real, ".git")) === path;
    },
    isUnswept(address) {
      const real = followUntrusted(top, address);
      return real === undefined || isUnswept(real);
    },
  };
  for (const file of CONFIG_FILES.filter(folder.has)) {
    const settings = await readSettings(folder, file, parse);
    if (!settings) {
      disable(file);
      continue;
    }
    const { harmless, others } = splitSettings(
      settings.filter((setting) => !includesSandboxPart(setting)),
      surroundings,
    );
    if (others.length > 0) repairs.push({ kind: "split", file, harmless, others });
  }

  for (const name of UNWANTED_FOLDERS.filter((name) => kindOf(join(path, name)) === "folder")) {
    await using inner = await holdFolder(join(path, name));
    const isInert = (entry: string) => entry.endsWith(DISABLED) || (name === "hooks" && entry.endsWith(".sample"));
    for (const entry of await inner.list()) if (!isInert(entry)) disable(name, entry);
  }
  return repairs;
}

/** The agent may add a setting while git parses the file, and a split of the older text would drop that. */
async function readSettings(folder: HeldFolder, file: string, parse: Parse): ReturnType<Parse> {
  let text = await folder.read(file);
  for (let tries = 1; text !== undefined; tries++) {
    const [parsed, settings] = [text, await parse(text)];
    text = await folder.read(file);
    if (text === parsed || tries === MOST_PARSES) return settings;
  }
  return undefined;
}

/** A rebase that has stopped keeps the commands that `git rebase --continue` will run. */
export async function findRebaseRepairs(gitDir: string): Promise<Repair[]> {
  if (kindOf(join(gitDir, "rebase-merge")) !== "folder") return [];
  await using state = await holdFolder(join(gitDir, "rebase-merge"));
  const isHarmless = {
    "git-rebase-todo": (text: string) => !/^\s*(x|exec)\s/m.test(text),
    strategy: (text: string) => /^\w*\s*$/.test(text),
  };
  const repairs: Repair[] = [];
  for (const [name, test] of Object.entries(isHarmless)) {
    const text = await state.read(name);
    if (state.has(name) && (text === undefined || !test(text)))
      repairs.push({ kind: "disable", path: join(state.path, name) });
  }
  return repairs;
}

/** Moves settings to a file that git reads only in a sandbox, where the git folder is at `inside`. */
export async function splitConfig(folder: HeldFolder, inside: string, repair: Extract<Repair, { kind: "split" }>) {
  const part = sandboxPartOf(repair.file);
  await folder.write(part, ((await folder.read(part)) ?? "") + formatConfig(repair.others));
  const include: Setting = ["include.path", join(SANDBOX_ONLY, inside, part)];
  await folder.write(repair.file, formatConfig([...repair.harmless, include]));
}
