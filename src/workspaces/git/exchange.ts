import { rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { GitFolder } from "../../core/ports/sandbox.ts";
import type { Baseline } from "../baseline.ts";
import { kindOf } from "../files.ts";
import type { Scripts } from "../scripts.ts";
import type { Tools } from "../tools.ts";
import { createGitFolder, sharedSettings } from "./agent-folder.ts";
import { readAgentView, updateAgent } from "./agent-side.ts";
import { type Setting, valuesOf } from "./config.ts";
import { asLines } from "./history.ts";
import { type OwnerSide, ownerSide } from "./owner-side.ts";
import { keyOf, type Pair, receiveLargeFiles } from "./pairs.ts";
import { type History, type Plan, planExchange, type Sides } from "./plan.ts";
import { type ExchangeRecord, readRecord, takeStamps, writeRecord } from "./record.ts";
import { readRepository } from "./repository.ts";
import { BRANCHES, isObjectId, REMOTES, type Refs } from "./views.ts";

/** Each takes several runs of git. */
const MAX_MOVED_BRANCHES = 200;

/** Begins the line in the owner's reflog for each move of an agent's. */
export const BY_AGENT = "tandem: by the agent";

/** What the person should know of an exchange. */
export interface Exchanged extends Partial<Pick<Plan, "setAside" | "withheldTags" | "notSwitched">> {
  /** The refs at which the owner finds the agent's new stashes, and a protected path that one of them changes. */
  stashes?: string[];
  stashedChange?: string;
  /** Whether the agent has just left a merge, a rebase or the like unfinished. */
  hasStoppedHalfway?: boolean;
  /** Where the agent's git folder is now, if it had to be given a new one. */
  retired?: string;
}

export interface ExchangeDeps {
  tools: Tools;
  scripts: Scripts;
}

const recordFile = ({ own }: GitFolder) => join(dirname(own), "exchange.json");

/**
 * Gives each side the other's new commits, after making the agent's git folder if there is none. A crash at any point
 * leaves the next exchange to finish the job.
 */
export async function exchange(
  { tools, scripts }: ExchangeDeps,
  pair: Pair,
  agentName: string,
  baseline: Baseline,
): Promise<Exchanged> {
  const { folder } = pair;
  // Taken first, so that a change during the exchange shows at the next.
  const stamps = await takeStamps(pair);
  const record = kindOf(folder.own) === "folder" ? await readRecord(recordFile(folder)) : undefined;
  if (isDeepStrictEqual(stamps, record?.stamps)) return {};

  const repository = await readRepository(tools.parse, pair.repository.entry);
  if (!repository || keyOf(repository) !== folder.key) throw new Error("it has been moved or removed");
  await using scratch = await scripts.scratch();
  const owner = ownerSide(tools.git, repository, scratch.home);
  const [view, settings] = await Promise.all([owner.read(), sharedSettings(tools.parse, repository)]);
  const agent = record && (await readAgent(scripts, pair, owner, view.refs, record));

  if (!record || !agent) {
    const retired = kindOf(folder.own) === "folder" ? `${folder.own}-${Date.now()}` : undefined;
    await rm(recordFile(folder), { force: true });
    if (retired) await rename(folder.own, retired);
    await createGitFolder({ ...pair, repository }, { view, settings, index: owner.indexCopy });
    const { refs, head, tree } = view;
    await writeRecord(recordFile(folder), {
      ...{ settings, stashes: [], wasHalfway: false },
      last: { owner: refs, agent: refs, head, tree, madeByAgent: new Set() },
      stamps: { ...stamps, agent: (await takeStamps(pair)).agent },
    });
    return { retired: record && retired };
  }

  const history = owner.history(baseline);
  const plan = await giveToOwner(owner, { owner: view, agent, last: record.last, agentName }, history);
  const stashed = await shareStashes(owner, history, `refs/tandem/${agentName}`, record.stashes, agent.stashes);

  // Conflicts of the agent's own are in its index alone.
  const keepsIndex = agent.isHalfway || (agent.hasConflicts && record.last.tree !== undefined);
  const tree = plan.index ? await owner.readIndex() : view.tree;
  await updateAgent(scripts, pair, {
    seen: agent,
    refs: plan.toAgent,
    head: agent.isHalfway || plan.head === agent.head ? undefined : plan.head,
    index: !keepsIndex && tree !== agent.tree && kindOf(owner.indexCopy) === "file" ? owner.indexCopy : undefined,
    hasCopies: stamps.copied !== record.stamps.copied,
    settings: changedSettings(record.settings, settings),
  });

  const last = { ...plan.next, tree: keepsIndex ? (plan.index?.[1] ?? record.last.tree) : tree };
  await writeRecord(recordFile(folder), {
    last,
    settings,
    stashes: agent.stashes,
    wasHalfway: agent.isHalfway,
    stamps,
  });
  const { setAside, withheldTags, notSwitched } = plan;
  return { setAside, withheldTags, notSwitched, ...stashed, hasStoppedHalfway: agent.isHalfway && !record.wasHalfway };
}

/**
 * The agent's view, with the objects of all that it has changed in the owner's repository. Undefined if its git folder
 * is beyond use. What it has not changed is left out, since the owner's `git gc` may have removed that.
 */
async function readAgent(
  scripts: Scripts,
  pair: Pair,
  owner: OwnerSide,
  known: Refs,
  { last, stashes }: ExchangeRecord,
) {
  await using scratch = await scripts.scratch();
  const before = [...last.agent].map(([ref, id]) => `${id} ${ref}`);
  const others = [`${last.head} HEAD`, `${last.tree} index`, ...stashes.map((id) => `${id} stash`)];
  await writeFile(join(scratch.inbox, "unchanged"), asLines([...before, ...others]));
  const limits = [...owner.shallowCommits().map((id) => `--shallow ${id}`), ...known.values().map((id) => `^${id}`)];
  await writeFile(join(scratch.inbox, "limits"), asLines(limits));
  const view = await readAgentView(scripts, scratch, pair);
  if (!view) return undefined;

  const moved = [...view.refs].filter(([ref, id]) => !ref.startsWith(REMOTES) && id !== last.agent.get(ref));
  if (moved.filter(([ref]) => ref.startsWith(BRANCHES)).length > MAX_MOVED_BRANCHES)
    throw new Error(`the agent has moved over ${MAX_MOVED_BRANCHES} branches at once`);
  await owner.receive(join(scratch.session, "pack"), [
    ...moved.map(([, id]) => id),
    ...(isObjectId(view.head) && view.head !== last.head ? [view.head] : []),
    ...(view.tree && view.tree !== last.tree ? [view.tree] : []),
    ...view.stashes.filter((id) => !stashes.includes(id)),
  ]);
  await receiveLargeFiles(join(scratch.session, "large-files"), pair.repository.commonDir);
  return view;
}

async function giveToOwner(owner: OwnerSide, sides: Sides, history: History): Promise<Plan> {
  const plan = await planExchange(sides, history);
  if (plan.index && !(await owner.moveIndex(plan.index)))
    return giveToOwner(owner, { ...sides, isIndexTaken: true }, history);
  const reason = `${BY_AGENT} ${sides.agentName}`;
  await owner.moveRefs(plan.toOwner, reason);
  if (plan.head !== sides.owner.head) await owner.moveHead(plan.head, reason);
  return plan;
}

/** A stash takes changes out of the work tree that both share, so the owner must be able to get them back. */
async function shareStashes(owner: OwnerSide, history: History, prefix: string, before: string[], now: string[]) {
  const refOf = (id: string) => `${prefix}/stash-${id.slice(0, 8)}`;
  const added = now.filter((id) => !before.includes(id));
  const changes = [
    ...added.map((id) => ({ ref: refOf(id), to: id })),
    ...before.filter((id) => !now.includes(id)).map((id) => ({ ref: refOf(id), from: id })),
  ];
  // The owner may have removed one, and an exchange that was cut off may have made one.
  for (const change of changes) await owner.moveRefs([change], "tandem: stash").catch(() => {});
  return {
    stashes: added.map(refOf),
    stashedChange: added.length > 0 ? await history.protectedChange(added) : undefined,
  };
}

function changedSettings(before: Setting[], now: Setting[]): Map<string, string[]> {
  const keys = [...new Set([...before, ...now].map(([key]) => key))];
  const changed = keys.filter((key) => !isDeepStrictEqual(valuesOf(before, key), valuesOf(now, key)));
  return new Map(changed.map((key) => [key, valuesOf(now, key)]));
}
