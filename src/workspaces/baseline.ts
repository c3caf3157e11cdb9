import { dirname, join } from "node:path";
import { type Bind, isWithin } from "../core/ports/sandbox.ts";
import { refusal } from "../sandbox/access.ts";
import { identify, realHost, realPathOf, trace } from "../sandbox/host.ts";
import { kindOf } from "./files.ts";
import { userConfigFiles } from "./git/host-git.ts";
import { enclosingDotGit, type Repository, readRepository } from "./git/repository.ts";
import { runByRepository } from "./git/run-by-git.ts";
import { findOwners, isCommitted } from "./ownership.ts";
import { MCP_FILE } from "./project-tools.ts";
import { runByClaudeSettings, settingsIn } from "./started-programs.ts";
import { covers, isInstalled, survey } from "./survey.ts";
import type { Tools } from "./tools.ts";

/** Each takes a mount or more in every sandbox. */
const MAX_REPOSITORIES = 200;
const MAX_READ_ONLY = 1000;

/** What was the owner's in a sandbox's writable folders when it began its work. All of it is JSON. */
export interface Baseline {
  binds: Bind[];
  /** The agent's private workspace, if it works there. Nothing in that is the owner's. */
  privateBinds: Bind[];
  /** The folders in `binds` that it cannot write. */
  except: string[];
  /** The real paths of what the owner's tools run or take commands from, and of the links on the way to that. */
  kept: string[];
  /** What they would run if it were there. */
  absent: string[];
  /** What tells each of `kept` from any other file, wherever the owner moves it. */
  identities: string[];
  repositories: Pick<Repository, "gitDir" | "workTree">[];
}

type Writable = Pick<Baseline, "binds" | "except">;

export const isKept = ({ kept }: Pick<Baseline, "kept">, path: string) => kept.some((folder) => isWithin(path, folder));

const canWrite = ({ binds, except }: Writable, path: string) =>
  covers({ roots: binds.map(({ source }) => source), except }, path);

/**
 * Finds what has to be protected in some folders, and the repositories in which the agent gets a git folder of its own.
 * `atWork` are the baselines of sandboxes that may be writing now: what is new to one of them may be an agent's work.
 */
export async function takeBaseline(tools: Tools, writable: Writable, atWork: () => Baseline[]) {
  const roots = writable.binds.map(({ source }) => source);
  const found = await survey(tools, { roots, except: writable.except, entersDotGit: false });
  const [misnamed] = found.misnamed;
  if (misnamed) throw refusal(`The path ${misnamed} is not UTF-8, so it cannot be protected. Rename it.`);

  const others = atWork();
  const isSuspect = (path: string) => others.some((other) => canWrite(other, path) && !isKept(other, path));
  const entries = [...found.dotGits, ...found.gitFolders].filter((entry) => !isSuspect(entry));
  const { owners, untouchable, disabled } = await findOwners(tools, entries, roots);
  const claudeSettings: string[] = [];
  for (const file of found.claudeFolders.flatMap(settingsIn)) {
    const dotGit = enclosingDotGit(dirname(file));
    const isInAgentsTree = dotGit && found.dotGits.includes(dotGit) && !owners.some(({ entry }) => entry === dotGit);
    // A mount on such a copy would keep the agent from removing its work tree. Each sweep checks it instead.
    const isCopy = isInAgentsTree && (await isCommitted(tools.git, owners, file));
    if (!isCopy && !isSuspect(file) && !isSuspect(realPathOf(file))) claudeSettings.push(file);
  }
  // A link is held even while there are no settings behind it.
  const behindLinks = found.claudeFolders
    .filter((folder) => kindOf(folder) === "link" && !isSuspect(folder))
    .map((link) => join(link, "settings.json"));
  const programs = [...(await runByGit(tools, owners, roots)), ...claudeSettings.flatMap(runByClaudeSettings)];

  const { readOnly, kept, absent } = sortPaths(writable, others, [
    ...owners.flatMap(({ entry, gitDir, commonDir }) => [entry, gitDir, commonDir]),
    ...[...untouchable, ...claudeSettings, ...behindLinks],
    ...roots.filter((root) => kindOf(root) === "folder").map((root) => join(root, MCP_FILE)),
    ...programs.filter((path) => !isInstalled(path, roots)),
  ]);
  if (kept.length > MAX_READ_ONLY) {
    const what = `over ${MAX_READ_ONLY} repositories and files that git or Claude Code runs`;
    throw refusal(`There are ${what} in ${roots.join(" and ")}. Give the agent a narrower folder.`);
  }
  const baseline: Baseline = {
    ...{ ...writable, privateBinds: [], kept, absent },
    identities: kept.flatMap((path) => identify(path) ?? []),
    repositories: owners.map(({ gitDir, workTree }) => ({ gitDir, workTree })),
  };
  return { baseline, readOnly, disabled, ...chooseRepositories(owners, writable) };
}

/** What git runs in these repositories, and in those that the roots lie in. */
async function runByGit(tools: Tools, owners: Repository[], roots: string[]): Promise<string[]> {
  const around = await Array.fromAsync(
    roots
      .flatMap((root) => enclosingDotGit(root) ?? [])
      .filter((dotGit) => !owners.some(({ entry }) => entry === dotGit)),
    (entry) => readRepository(tools.parse, entry),
  );
  const all = [...owners, ...around.filter((one) => one !== undefined)];
  // A host need not have git, and without it no configuration can be read.
  if (all.length === 0) return userConfigFiles();
  const user = await tools.userConfiguration();
  return [...user.files, ...(await Array.fromAsync(all, (one) => runByRepository(tools.parse, one, user))).flat()];
}

/** Sorts paths into present and absent, and drops those that the agent could not write anyway. `readOnly` keeps their spelling. */
function sortPaths(writable: Writable, others: Baseline[], paths: string[]) {
  const traced = [...new Set(paths)].sort().map((path) => {
    const { real, kind, links } = trace(realHost, path);
    return { path, real, links, isAbsent: kind === "missing" || others.some(({ absent }) => absent.includes(real)) };
  });
  const present = new Set(traced.flatMap(({ real, isAbsent }) => (!isAbsent && canWrite(writable, real) ? real : [])));
  const isCovered = (path: string): boolean => path !== "/" && (present.has(dirname(path)) || isCovered(dirname(path)));
  const isExposed = (path: string) => canWrite(writable, path) && !isCovered(path);

  const exposed = traced
    .map(({ path, real, links, isAbsent }) => ({
      path,
      kept: [...links, ...(isAbsent ? [] : [real])].filter(isExposed),
    }))
    .filter(({ kept }) => kept.length > 0);
  return {
    readOnly: exposed.map(({ path }) => path),
    kept: [...new Set(exposed.flatMap(({ kept }) => kept))],
    absent: traced.flatMap(({ real, isAbsent }) => (isAbsent && isExposed(real) ? real : [])),
  };
}

function chooseRepositories(owners: Repository[], writable: Writable) {
  // The agent is shown the objects of a git folder only if that was granted, or names the work tree in return.
  const isGranted = ({ isMutual, commonDir }: Repository) => isMutual || canWrite(writable, commonDir);
  const hasOwnObjects = ({ commonDir }: Repository) => kindOf(join(commonDir, "objects")) === "folder";
  const usable = owners.filter((one) => isGranted(one) && hasOwnObjects(one));
  const warnings = owners
    .filter((one) => !usable.includes(one))
    .map(({ entry, commonDir }) => {
      const objects = dirname(realPathOf(join(commonDir, "objects")));
      return objects === commonDir
        ? `The agent cannot use git in ${dirname(entry)}, whose git folder is ${commonDir}. Add that to "mounts", with mode rw.`
        : `The agent cannot commit in ${entry}, whose objects are behind a link. Give it a clone of its own.`;
    });
  const surplus = usable.length - MAX_REPOSITORIES;
  if (surplus > 0)
    warnings.push(
      `The agent can commit in ${MAX_REPOSITORIES} repositories, and only read ${surplus} more. Give it a narrower folder.`,
    );
  return { repositories: usable.slice(0, MAX_REPOSITORIES), warnings };
}
