import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { isWithin, type Place } from "../model/sandbox.ts";
import { refusal } from "../sandbox/access.ts";
import { isBelow, realHost, trace } from "../sandbox/host.ts";
import { kindOf } from "./files.ts";
import { inRepository, userConfigFiles } from "./git/host-git.ts";
import { gitDirOf, type Repository, readRepository } from "./git/repository.ts";
import { runByClaudeSettings, runByRepository } from "./protected-paths.ts";
import { isInstalled, settingsIn, survey } from "./survey.ts";
import { findRepairs } from "./sweep/clean-git-folder.ts";
import { holdFolder } from "./sweep/held-folder.ts";
import type { Tools } from "./tools.ts";

/** An empty file in each git folder that an agent made. */
export const AGENT_MARK = "made-by-agent";

/** Each takes a mount or more in every sandbox. */
const MAX_REPOSITORIES = 200;
const MAX_READ_ONLY = 1000;

/** What was the owner's in a sandbox's writable folders when it began its work. All of it is JSON. */
export interface Baseline {
  places: Place[];
  /** The agent's private workspace, if it works there. Nothing in that is the owner's. */
  privatePlaces: Place[];
  /** The folders in `places` that it cannot write. */
  except: string[];
  /** What the owner's tools run or take commands from, as they spell it. */
  readOnly: string[];
  /** The real paths of those, and of the links on the way to them. */
  kept: string[];
  /** What they would run if it were there. */
  absent: string[];
}

export const isKept = ({ kept }: Baseline, path: string) => kept.some((folder) => isWithin(path, folder));

/**
 * Finds what has to be protected in some folders, and the repositories in which the agent gets a git folder of its own.
 * `atWork` are the baselines of sandboxes that may be writing now: what is new to one of them may be an agent's work.
 */
export async function takeBaseline(
  tools: Tools,
  { places, except }: Pick<Baseline, "places" | "except">,
  atWork: () => Baseline[],
): Promise<{ baseline: Baseline; repositories: Repository[]; warnings: string[] }> {
  const roots = places.map(({ source }) => source);
  const found = await survey(tools.find(), { roots, except, entersDotGit: false });
  if (found.misnamed[0])
    throw refusal(`The path ${found.misnamed[0]} is not UTF-8, so it cannot be protected. Rename it.`);

  const others = atWork();
  const isWritable = (path: string) => canWrite({ places, except }, path);
  const isSuspect = (path: string) => others.some((other) => canWrite(other, path) && !isKept(other, path));

  const entries = [...found.dotGits, ...found.gitFolders].filter((entry) => !isSuspect(entry));
  const { owners, untouchable } = await sortRepositories(tools, entries, roots);
  const around = await Array.fromAsync(roots.flatMap(enclosingDotGit), (entry) => readRepository(tools.parse, entry));
  const known = [...owners, ...around.filter((one) => one !== undefined)];
  const user = known.length > 0 ? await tools.userConfiguration() : { settings: [], files: userConfigFiles(homedir()) };
  const claudeSettings = found.claudeFolders
    .flatMap(settingsIn)
    .filter((file) => !isSuspect(trace(realHost, file).real) && !isSuspect(file));

  const programs = [
    ...user.files,
    ...(await Array.fromAsync(known, (repository) => runByRepository(tools.parse, repository, user))).flat(),
    ...claudeSettings.flatMap(runByClaudeSettings),
  ].filter((path) => !isInstalled(path, roots));
  const paths = [...owners.flatMap(({ entry, gitDir, commonDir }) => [entry, gitDir, commonDir]), ...untouchable];
  const traced = [...new Set([...paths, ...claudeSettings, ...programs])].sort().map((path) => {
    const { real, kind, links } = trace(realHost, path);
    const isAbsent = kind === "missing" || others.some(({ absent }) => absent.includes(real));
    return { path, real, isAbsent, held: [...links, ...(isAbsent ? [] : [real])].filter(isWritable) };
  });

  const outermost = traced.filter(({ held }) =>
    held.some(
      (path) => !traced.some((other) => !other.isAbsent && isBelow(path, other.real) && isWritable(other.real)),
    ),
  );
  const baseline: Baseline = {
    ...{ places, privatePlaces: [], except },
    readOnly: outermost.map(({ path }) => path),
    kept: [...new Set(outermost.flatMap(({ held }) => held))],
    absent: traced.flatMap(({ real, isAbsent }) => (isAbsent && isWritable(real) ? [real] : [])),
  };
  if (owners.length > MAX_REPOSITORIES || baseline.kept.length > MAX_READ_ONLY) {
    throw refusal(
      `${roots.join(" and ")} has too much to protect: the limits are ${MAX_REPOSITORIES} repositories and ` +
        `${MAX_READ_ONLY} paths that git or Claude Code runs. Give the agent a narrower folder.`,
    );
  }

  // Objects are shown to the agent only on the word of a git folder that it has been given, or that names the work tree.
  const { usable = [], others: foreign = [] } = Object.groupBy(owners, ({ isMutual, commonDir }) =>
    (isMutual || isWritable(commonDir)) && kindOf(join(commonDir, "objects")) === "folder" ? "usable" : "others",
  );
  const warnings = foreign.map(
    ({ entry, commonDir }) =>
      `git does not work in ${dirname(entry)}, since it keeps its objects elsewhere. Add ${commonDir} to "mounts", with mode rw.`,
  );
  return { baseline, repositories: usable, warnings };
}

function canWrite({ places, except }: Pick<Baseline, "places" | "except">, path: string): boolean {
  return places.some(
    ({ source }) =>
      isWithin(path, source) && !except.some((folder) => isWithin(path, folder) && isWithin(folder, source)),
  );
}

/** The repository that a folder lies in, whose hooks may lie in that folder. */
function enclosingDotGit(folder: string): string[] {
  const dotGit = join(folder, ".git");
  if (kindOf(dotGit) !== "missing") return [dotGit];
  return folder === "/" ? [] : enclosingDotGit(dirname(folder));
}

/**
 * Decides whose each repository is. One that an agent made stays the agent's, to change or remove, until it is at the
 * top of a grant, is tracked by one of the owner's, or has gained something that a sweep would take out.
 */
async function sortRepositories(tools: Tools, entries: string[], roots: string[]) {
  const owners: Repository[] = [];
  /** The owner's, but not for git to work in. */
  const untouchable: string[] = [];
  const agents: string[] = [];
  const isDotGit = (entry: string) => entry.endsWith("/.git");
  const topOf = (entry: string) => (isDotGit(entry) ? dirname(entry) : entry);

  async function isTracked(path: string): Promise<boolean> {
    const outer = owners.findLast(({ workTree }) => workTree && isBelow(path, workTree));
    if (!outer?.workTree) return false;
    const git = inRepository(tools.git, outer.gitDir);
    const listing = ["--literal-pathspecs", "ls-files", "--", relative(outer.workTree, path)];
    return (await git(listing).catch(() => "")) !== "";
  }

  async function isAgents({ entry, commonDir }: Repository): Promise<boolean> {
    if (agents.some((folder) => isWithin(commonDir, folder))) return true;
    if (roots.includes(topOf(entry)) || roots.includes(entry) || kindOf(join(commonDir, AGENT_MARK)) !== "file")
      return false;
    if (owners.some((one) => isWithin(commonDir, one.commonDir)) || (await isTracked(topOf(entry)))) return false;
    await using folder = await holdFolder(commonDir);
    return (await findRepairs(folder, { parse: tools.parse, isUnswept: () => false })).length === 0;
  }

  // Git folders come before the files that point to them, and outer repositories before those inside them.
  const rank = (entry: string) => (kindOf(entry) === "folder" ? 0 : 2 ** 16) + topOf(entry).length;
  for (const entry of entries.toSorted((a, b) => rank(a) - rank(b))) {
    const gitDir = gitDirOf(entry);
    if (!gitDir || kindOf(gitDir) === "missing") continue;
    if (
      !isDotGit(entry) &&
      [...agents, ...untouchable, ...owners.map((one) => one.gitDir)].some((folder) => isWithin(entry, folder))
    )
      continue;
    const repository = await readRepository(tools.parse, entry);
    if (!repository) {
      if (kindOf(join(gitDir, AGENT_MARK)) !== "file") untouchable.push(entry);
    } else if (await isAgents(repository)) agents.push(repository.commonDir);
    // A bare repository among the tracked files is test data, and has to look as it was committed.
    else if (!isDotGit(entry) && (await isTracked(entry))) untouchable.push(entry);
    else owners.push(repository);
  }
  return { owners, untouchable };
}
