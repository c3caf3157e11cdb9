import { hash } from "node:crypto";
import { cp, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { GitFolder } from "../../model/sandbox.ts";
import { identify } from "../../sandbox/host.ts";
import type { Baseline } from "../baseline.ts";
import { kindOf, realPathOf } from "../files.ts";
import { ProgramFailed } from "../run.ts";
import type { Scripts } from "../scripts.ts";
import type { Tools } from "../tools.ts";
import {
  BROKEN,
  copyOwnersFiles,
  createGitFolder,
  parseAgentView,
  readScript,
  sharedSettings,
  updateScript,
} from "./agent-side.ts";
import { type Setting, valuesOf } from "./config.ts";
import { asLines } from "./history.ts";
import { type OwnerSide, ownerSide } from "./owner-side.ts";
import { type History, type Plan, planExchange, type Sides } from "./plan.ts";
import { readRecord, takeStamps, writeRecord } from "./record.ts";
import { type Repository, readRepository } from "./repository.ts";
import { BRANCHES, commitOf, REMOTES } from "./views.ts";

/** Each takes several runs of git. */
const MAX_MOVED_BRANCHES = 200;

/** One of the owner's repositories, and the agent's git folder for it. */
export interface Pair {
  repository: Repository;
  folder: GitFolder;
}

export interface Exchanged {
  setAside: Plan["setAside"];
  /** The refs at which the owner finds the agent's new stashes. */
  stashes: string[];
  /** Whether the agent has just left a merge, a rebase or the like unfinished. */
  hasStoppedHalfway?: boolean;
  /** Where the agent's git folder is now, if it had to be given a new one. */
  retired?: string;
}

export interface ExchangeDeps {
  tools: Tools;
  scripts: Scripts;
}

/** `gitRoot` is a real path. */
export function pairUp(repository: Repository, gitRoot: string): Pair {
  const key = hash("sha256", repository.entry).slice(0, 12);
  const objects = join(repository.commonDir, "objects");
  return {
    repository,
    folder: { key, own: join(gitRoot, key, "own"), objects, replaces: realPathOf(repository.entry) },
  };
}

const recordFile = ({ own }: GitFolder) => join(dirname(own), "exchange.json");

/**
 * Gives each side the other's new commits, after making the agent's git folder if there is none. A crash at any point
 * leaves the next exchange to finish the job.
 */
export async function exchange(
  deps: ExchangeDeps,
  pair: Pair,
  agentName: string,
  baseline: Baseline,
): Promise<Exchanged> {
  const { tools, scripts } = deps;
  const { folder } = pair;
  const nothing = { setAside: [], stashes: [] };
  // Taken first, so that a change during the exchange shows at the next.
  const stamps = await takeStamps(pair.repository, folder.own);
  const record = await readRecord(recordFile(folder));
  const isKnown = record && record.identity === identify(pair.repository.gitDir) && kindOf(folder.own) === "folder";
  if (isKnown && isDeepStrictEqual(stamps, record.stamps)) return nothing;

  const repository = await readRepository(tools.parse, pair.repository.entry);
  if (repository?.commonDir !== pair.repository.commonDir) throw new Error("it is no longer there");
  await using scratch = await scripts.scratch();
  const owner = ownerSide(tools.git, repository, scratch.home);
  const [view, settings] = await Promise.all([owner.read(), sharedSettings(tools.parse, repository)]);

  async function startOver(): Promise<Exchanged> {
    const retired = kindOf(folder.own) === "folder" ? `${folder.own}-${Date.now()}` : undefined;
    await rm(recordFile(folder), { force: true });
    await rm(`${folder.own}.new`, { recursive: true, force: true });
    if (retired) await rename(folder.own, retired);
    await createGitFolder(folder, pair.repository, { view, settings, index: owner.indexCopy });
    const { refs, head, tree } = view;
    await writeRecord(recordFile(folder), {
      ...{ identity: identify(pair.repository.gitDir), settings, stashes: [], wasBusy: false },
      last: { owner: refs, agent: refs, head, tree, agentsOwn: new Set() },
      stamps: { ...stamps, agent: (await takeStamps(pair.repository, folder.own)).agent },
    });
    return { ...nothing, retired: isKnown ? retired : undefined };
  }

  if (!isKnown) return await startOver();
  const agent = await readAgent(scripts, pair, owner, [...view.refs.values()]);
  if (!agent) return await startOver();
  const moved = [...agent.refs].filter(([ref, id]) => ref.startsWith(BRANCHES) && id !== record.last.agent.get(ref));
  if (moved.length > MAX_MOVED_BRANCHES)
    throw new Error(`the agent has moved over ${MAX_MOVED_BRANCHES} branches at once`);

  const history = owner.history(baseline);
  const plan = await giveToOwner(owner, { owner: view, agent, last: record.last, agentName }, history);
  const stashes = await shareStashes(owner, history, `refs/tandem/${agentName}`, record.stashes, agent.stashes);

  // Conflicts of the agent's own are in its index alone.
  const keepsIndex = agent.isBusy || (agent.tree === undefined && record.last.tree !== undefined);
  const tree = plan.index ? await owner.readIndex() : view.tree;
  await using inputs = await scripts.scratch();
  const update = {
    seen: agent,
    refs: plan.toAgent,
    head: agent.isBusy || plan.head === agent.head ? undefined : plan.head,
    hasIndex: !keepsIndex && tree !== agent.tree && kindOf(owner.indexCopy) === "file",
    hasCopies: stamps.copied !== record.stamps.copied,
    settings: changedSettings(record.settings, settings),
  };
  if (update.hasIndex) await cp(owner.indexCopy, join(inputs.inbox, "index"), { preserveTimestamps: true });
  if (update.hasCopies)
    await copyOwnersFiles(repository, (await mkdir(join(inputs.inbox, "copies"), { recursive: true })) ?? "");
  const script = updateScript(folder, update);
  if (script)
    await scripts.run(script, inputs, {
      protection: { readOnly: [], gitFolders: [{ ...folder, replaces: undefined }] },
    });

  const takenIn = keepsIndex ? (plan.index?.[1] ?? record.last.tree) : tree;
  await writeRecord(recordFile(folder), {
    ...record,
    last: { ...plan.next, tree: takenIn },
    settings,
    stashes: agent.stashes,
    wasBusy: agent.isBusy,
    stamps,
  });
  return { setAside: plan.setAside, stashes, hasStoppedHalfway: agent.isBusy && !record.wasBusy };
}

/** The agent's view, with all its objects in the owner's repository. Undefined if it has ruined its git folder. */
async function readAgent(scripts: Scripts, { repository, folder }: Pair, owner: OwnerSide, known: string[]) {
  await using scratch = await scripts.scratch();
  await writeFile(join(scratch.inbox, "known"), asLines(known));
  const protection = { readOnly: [], gitFolders: [{ ...folder, replaces: undefined }] };
  const output = await scripts.run(readScript(folder), scratch, { protection }).catch((error) => {
    if (error instanceof ProgramFailed && error.exitCode === BROKEN) return undefined;
    throw error;
  });
  if (output === undefined) return undefined;
  const view = parseAgentView(output, repository.workTree !== undefined);
  const tips = [...view.refs].flatMap(([ref, id]) => (ref.startsWith(REMOTES) ? [] : id));
  const others = [commitOf(view.head, view.refs), view.tree].filter((id) => id !== undefined);
  await owner.receive(join(scratch.session, "pack"), [...tips, ...others, ...view.stashes]);
  return view;
}

async function giveToOwner(owner: OwnerSide, sides: Sides, history: History): Promise<Plan> {
  const plan = await planExchange(sides, history);
  if (plan.index && !(await owner.moveIndex(plan.index))) {
    // With the owner's branch counted as in use, the plan leaves it and the index alone.
    return giveToOwner(owner, { ...sides, owner: { ...sides.owner, isBusy: true, tree: undefined } }, history);
  }
  const reason = `tandem: by the agent ${sides.agentName}`;
  await owner.moveRefs(plan.toOwner, reason);
  if (plan.head !== sides.owner.head) await owner.moveHead(plan.head, reason);
  return plan;
}

/** A stash takes changes out of the work tree that both share, so the owner must be able to get them back. */
async function shareStashes(owner: OwnerSide, history: History, prefix: string, before: string[], now: string[]) {
  const refOf = (id: string) => `${prefix}/stash-${id.slice(0, 8)}`;
  const added = now.filter((id) => !before.includes(id));
  const shown = added.length > 0 && (await history.protectedChange(added)) ? [] : added;
  const changes = [
    ...shown.map((id) => ({ ref: refOf(id), to: id })),
    ...before.filter((id) => !now.includes(id)).map((id) => ({ ref: refOf(id), from: id })),
  ];
  // The owner may have removed one, and an exchange that was cut off may have made one.
  for (const change of changes) await owner.moveRefs([change], "tandem: stash").catch(() => {});
  return shown.map(refOf);
}

function changedSettings(before: Setting[], now: Setting[]): Map<string, string[]> {
  const keys = [...new Set([...before, ...now].map(([key]) => key))];
  const changed = keys.filter((key) => !isDeepStrictEqual(valuesOf(before, key), valuesOf(now, key)));
  return new Map(changed.map((key) => [key, valuesOf(now, key)]));
}
