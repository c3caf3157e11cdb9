import { dirname } from "node:path";
import { isWithin } from "../../core/ports/sandbox.ts";
import { realHost, trace } from "../../sandbox/host.ts";
import { runByClaudeSettings, settingsIn } from "../claude-settings.ts";
import { isCommitted } from "../committed.ts";
import { kindOf } from "../files.ts";
import type { Repository } from "../git/repository.ts";
import { runByRepository, runBySettings } from "../git/run-by-git.ts";
import { isInstalled, type Survey } from "../survey.ts";
import type { Sweeper } from "./sweeper.ts";

/** Disables each protected path that has appeared, unless it is as the owner has committed it. */
export async function sweepPrograms(sweeper: Sweeper, found: Survey, addedWorkTrees: Repository[]): Promise<void> {
  const { tools, baseline, roots, isNew, disableAll } = sweeper;
  const claudeSettings = found.claudeFolders
    .filter((folder) => baseline.places.some(({ source }) => isWithin(folder, source)))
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
