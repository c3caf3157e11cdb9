import { isUtf8 } from "node:buffer";
import { basename, dirname, join, relative } from "node:path";
import { hasCode } from "../../model/errors.ts";
import { isWithin } from "../../model/sandbox.ts";
import { realHost, trace } from "../../sandbox/host.ts";
import { type Baseline, isKept } from "../baseline.ts";
import { followUntrusted, kindOf } from "../files.ts";
import { commonDirOf, isLinkedWorkTree, pointedTo } from "../git/repository.ts";
import { markAsAgents } from "../ownership.ts";
import { runBySettings } from "../protected-paths.ts";
import { findAll, isInstalled, type Survey, settingsIn, survey } from "../survey.ts";
import type { Tools } from "../tools.ts";
import { findRebaseRepairs, findRepairs, splitConfig } from "./clean-git-folder.ts";
import { DISABLED, disable, holdFolder, makeListable } from "./held-folder.ts";

/** Each round uncovers one more level of folders that were hidden from the survey. */
const MAX_ROUNDS = 100;

export interface Swept {
  /** The new paths of what was renamed. */
  disabled: string[];
  /** The keys that now count only in the sandbox, by configuration file. */
  confined: Map<string, string[]>;
  /** Submodules whose git folders only the sandbox has, by their work trees. */
  strandedSubmodules: string[];
  faults: unknown[];
}

export interface SweepOptions {
  /** False while the agent is at work. What its running commands may still need is then left. */
  isFinal: boolean;
  /** Whether a submodule that the agent has cloned here is yet to be given its own git folder. */
  willEmbed?(workTree: string): boolean;
}

/** Makes harmless all that the owner's git or Claude Code would run, and that was not there at the baseline. It deletes nothing. */
export async function sweep(tools: Tools, baseline: Baseline, { isFinal, willEmbed }: SweepOptions): Promise<Swept> {
  const swept: Swept = { disabled: [], confined: new Map(), strandedSubmodules: [], faults: [] };
  const places = isFinal ? [...baseline.places, ...baseline.privatePlaces] : baseline.places;
  const roots = places.map(({ source }) => source);
  const isNew = (path: string) => !isKept(baseline, path);
  const isOurs = (path: string) => isNew(path) && roots.some((root) => isWithin(path, root));
  const isUnswept = (path: string) => !roots.some((root) => isWithin(path, root)) && tools.isPrivate(path);

  /** A running agent's files come and go, and one fault must not spare the rest. */
  const attempt = (step: () => Promise<unknown>) =>
    step().catch((error) => hasCode(error, "ENOENT", "ENOTDIR", "ELOOP") || swept.faults.push(error));
  const disableAll = async (paths: string[]) => {
    for (const path of new Set(paths)) await attempt(async () => swept.disabled.push(await disable(path)));
  };

  /** The first link on the way to a path, or else the path itself, if either is the agent's work. */
  function planted(path: string): string[] {
    const { links, real, kind } = trace(realHost, path);
    const found = [...links, ...(kind === "missing" ? [] : [real])];
    return found.filter((one) => isOurs(one) && !roots.includes(one)).slice(0, 1);
  }

  async function surveyAll(): Promise<Survey> {
    const except = [...baseline.except, ...baseline.kept.filter((path) => kindOf(path) === "folder")];
    for (let round = 1; ; round++) {
      const found = await survey(tools, { roots, except, entersDotGit: true });
      if (found.unlistable.length + found.misnamed.length === 0) return found;
      if (round === MAX_ROUNDS) {
        await disableAll(found.unlistable);
        return found;
      }
      for (const folder of found.unlistable) await attempt(() => makeListable(folder));
      for (const path of found.misnamed) await attempt(async () => swept.disabled.push(await disableMisnamed(path)));
    }
  }

  async function clean(gitDir: string): Promise<void> {
    await using folder = await holdFolder(gitDir);
    const repairs = await findRepairs(folder, { parse: tools.parse, isUnswept });
    for (const repair of [...repairs, ...(isFinal ? await findRebaseRepairs(gitDir) : [])]) {
      if (repair.kind === "disable") {
        await disableAll([repair.path]);
        continue;
      }
      const place = places.find(({ source }) => isWithin(gitDir, source));
      await splitConfig(folder, place ? join(place.target, relative(place.source, gitDir)) : gitDir, repair);
      swept.confined.set(join(gitDir, repair.file), [...new Set(repair.others.map(([key]) => key))]);
    }
    if (isFinal) await markAsAgents(folder);
  }

  async function checkPointer(dotGit: string, cleaned: Set<string>): Promise<void> {
    await using folder = await holdFolder(dirname(dotGit));
    const text = await folder.read(".git");
    const path = pointedTo(text ?? "");
    if (text !== undefined && path === undefined) return;
    const gitDir = path && followUntrusted(folder.path, path);
    if (!gitDir || isUnswept(gitDir)) return disableAll([dotGit]);
    if (cleaned.has(gitDir)) return;
    const isStranded = /\/modules\/(?!.*\/worktrees\/)/.test(path) && willEmbed?.(folder.path);
    if (isStranded) swept.strandedSubmodules.push(folder.path);
    // The path is one in the agent's own git folder, so on the host there is nothing, or a submodule of the owner's.
    const isHarmless = kindOf(gitDir) === "missing" || (isStranded && !isNew(gitDir));
    if (!isHarmless) await disableAll([dotGit]);
  }

  const found = await surveyAll();
  const dotGits = Map.groupBy(found.dotGits.filter(isNew), kindOf);
  const gitDirs = new Set([...(dotGits.get("folder") ?? []), ...found.gitFolders.filter(isNew)]);
  // A linked work tree takes its configuration from the folder above, whether or not that has a HEAD.
  for (const common of [...gitDirs].filter(isLinkedWorkTree).map(commonDirOf)) if (isOurs(common)) gitDirs.add(common);

  // Git reads and writes through a link in a git folder, wherever that leads, and waits for ever at a pipe.
  const isSpecial = ["(", "-type", "l", "-o", "-type", "p", ")", "!", "-name", `*${DISABLED}`, "-print0"];
  const special = (await findAll(tools, [...gitDirs], isSpecial)).filter((path) => isUtf8(path)).map(String);
  await disableAll([...(dotGits.get("link") ?? []), ...special.filter(isNew)]);
  for (const gitDir of gitDirs) {
    await clean(gitDir).catch(async (error) => {
      if (hasCode(error, "ENOENT")) return;
      gitDirs.delete(gitDir);
      await disableAll([basename(gitDir) === ".git" ? gitDir : join(gitDir, "HEAD")]);
    });
  }
  for (const dotGit of dotGits.get("file") ?? []) await attempt(() => checkPointer(dotGit, gitDirs));

  // The owner's own settings, such as a relative core.hooksPath, count in a new repository too.
  const workTrees = found.dotGits.filter(isNew).map((dotGit) => dirname(dotGit));
  const settings = workTrees.length > 0 ? (await tools.userConfiguration()).settings : [];
  const unasked = settings.filter(([key]) => !key.startsWith("alias."));
  const runByUser = workTrees.flatMap((top) => runBySettings(unasked, top).filter((path) => isWithin(path, top)));

  const isOnHost = (path: string) => baseline.places.some(({ source }) => isWithin(path, source));
  const claudeSettings = found.claudeFolders
    .filter(isOnHost)
    .flatMap((folder) => (kindOf(folder) === "link" && isNew(folder) ? [folder] : settingsIn(folder)));
  const candidates = [...baseline.absent, ...runByUser.filter((path) => !isInstalled(path, roots)), ...claudeSettings];
  await disableAll(candidates.flatMap(planted));
  return swept;
}

/** Renames the first part of a path that is not UTF-8, since nothing below it can be looked at. */
async function disableMisnamed(path: Buffer): Promise<string> {
  const parts = path
    .toString("latin1")
    .split("/")
    .map((part) => Buffer.from(part, "latin1"));
  const at = parts.findIndex((part) => !isUtf8(part));
  await using folder = await holdFolder(parts.slice(0, at).join("/"));
  return await folder.disable(parts[at] ?? "");
}
