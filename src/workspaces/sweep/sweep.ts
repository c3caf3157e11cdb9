import { isUtf8 } from "node:buffer";
import { dirname } from "node:path";
import { isWithin } from "../../core/ports/sandbox.ts";
import { realHost, trace } from "../../sandbox/host.ts";
import type { Baseline } from "../baseline.ts";
import { kindOf } from "../files.ts";
import type { Repository } from "../git/repository.ts";
import { runByRepository, runBySettings } from "../git/run-by-git.ts";
import { isCommitted } from "../ownership.ts";
import { runByClaudeSettings, settingsIn } from "../started-programs.ts";
import { isInstalled, type Survey, survey } from "../survey.ts";
import type { Tools } from "../tools.ts";
import { holdFolder, makeListable } from "./held-folder.ts";
import { sweepRepositories } from "./sweep-repositories.ts";
import { createSweeper, type Sweeper, type SweepOptions, type Swept } from "./sweeper.ts";

/** Each round uncovers one more level of folders that were hidden from the survey. */
const MAX_ROUNDS = 100;

/** Makes harmless all that the owner's git or Claude Code would run, and that was not there at the baseline. It deletes nothing. */
export async function sweep(tools: Tools, baseline: Baseline, options: SweepOptions): Promise<Swept> {
  const sweeper = createSweeper(tools, baseline, options);
  const found = await surveyAll(sweeper);
  sweeper.spareMoved([...found.dotGits, ...found.gitFolders]);
  const addedWorkTrees = await sweepRepositories(sweeper, found);
  await sweepPrograms(sweeper, found, addedWorkTrees);
  return sweeper.swept;
}

/** Git can enter a folder that cannot be listed, or whose name is not UTF-8, so the survey has to get into those too. */
async function surveyAll({ tools, baseline, roots, attempt, disableAll, swept }: Sweeper): Promise<Survey> {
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

/** Renames the first part of a path that is not UTF-8. */
async function disableMisnamed(path: Buffer): Promise<string> {
  const parts = path
    .toString("latin1")
    .split("/")
    .map((part) => Buffer.from(part, "latin1"));
  const at = parts.findIndex((part) => !isUtf8(part));
  await using folder = await holdFolder(parts.slice(0, at).join("/"));
  return await folder.disable(parts[at] ?? "");
}

/** Disables each protected path that has appeared, unless it is as the owner has committed it. */
async function sweepPrograms(sweeper: Sweeper, found: Survey, addedWorkTrees: Repository[]): Promise<void> {
  const { tools, baseline, roots, isNew, disableAll } = sweeper;
  const claudeSettings = found.claudeFolders
    .filter((folder) => baseline.binds.some(({ source }) => isWithin(folder, source)))
    .flatMap((folder) => (kindOf(folder) === "link" && isNew(folder) ? [folder] : settingsIn(folder)));
  const paths = new Set([
    ...baseline.absent,
    ...(await runInNewWorkTrees(sweeper, found, addedWorkTrees)),
    ...claudeSettings,
  ]);

  for (const path of paths) {
    const { links, real, kind } = trace(realHost, path);
    const planted = [...links, ...(kind === "missing" ? [] : [real])].find((one) => isNew(one) && !roots.includes(one));
    if (!planted || isInstalled(path, roots)) continue;
    if (!(await isCommitted(tools.git, baseline.repositories, planted))) await disableAll([planted]);
    else if (claudeSettings.includes(path)) for (const program of runByClaudeSettings(path)) paths.add(program);
  }
}

/** The owner's own settings, such as a relative core.hooksPath, count in a new work tree too. */
async function runInNewWorkTrees({ tools, isNew }: Sweeper, found: Survey, added: Repository[]): Promise<string[]> {
  const tops = found.dotGits.filter(isNew).map((dotGit) => dirname(dotGit));
  if (tops.length === 0) return [];
  // An alias runs only when it is asked for by name.
  const settings = (await tools.userConfiguration()).settings.filter(([key]) => !key.startsWith("alias."));
  const paths = await Array.fromAsync(tops, async (top) => {
    const owners = added.find(({ workTree }) => workTree === top);
    const run = owners
      ? await runByRepository(tools.parse, owners, { settings, files: [] })
      : runBySettings(settings, top);
    return run.filter((path) => isWithin(path, top));
  });
  return paths.flat();
}
