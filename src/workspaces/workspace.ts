import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { messageOf } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import { isWithin, NO_REACH, type Protected, type Protection, type Sandbox } from "../core/ports/sandbox.ts";
import type { Workspace, WorkspaceRequest } from "../core/ports/workspace.ts";
import { refusal } from "../sandbox/access.ts";
import { pathInside, realPathOf } from "../sandbox/host.ts";
import { SCRIPTS } from "../sandbox/scripts.ts";
import { type Baseline, takeBaseline } from "./baseline.ts";
import {
  type Checkout,
  followOwner,
  forSnapshots,
  gitFolderOf,
  isSetUp,
  markSetUp,
  repositoryOf,
} from "./checkout/checkout.ts";
import { kindOf } from "./files.ts";
import { type ExchangeDeps, exchange } from "./git/exchange.ts";
import { type Pair, pairUp } from "./git/pairs.ts";
import {
  exchangeFailedNotice,
  exchangeNotices,
  queueNotice,
  redirectNotice,
  sweepNotices,
  takeQueuedNotices,
  uncheckedNotice,
} from "./notices.ts";
import { writableFolders } from "./snapshots/folders.ts";
import { sweep } from "./sweep/sweep.ts";
import { watchFolders } from "./watcher.ts";

/** Any more go to the log. */
const MAX_NOTICES_PER_TURN = 20;

export interface WorkspaceDeps extends ExchangeDeps {
  sandbox: Pick<Sandbox, "writable">;
  log: Log;
  /** The baselines of the sandboxes that may be writing now. */
  atWork(): Baseline[];
  /** Adds one to those, until the returned function is called. */
  beginWork(baseline: Baseline, agentFolder: string): Promise<() => Promise<void>>;
  /** Runs work on one repository, store or thread after all earlier work on it. */
  inOrder<T>(key: string, work: () => Promise<T>): Promise<T>;
}

/**
 * A workspace is either watched or at rest. It is watched from the start of a turn until nothing of the agent's runs
 * any more, and what appears in that time counts as the agent's. What appears while it rests is the owner's.
 */
export async function openWorkspace(
  deps: WorkspaceDeps,
  request: WorkspaceRequest,
  checkout?: Checkout,
): Promise<Workspace> {
  const { tools, scripts, log } = deps;
  const { agent, folders, listener } = request;
  const agentFolder = realPathOf(dirname(folders.home));
  const gitRoot = join(agentFolder, "git");
  const agentName = agent.name.replace(/[^\w-]/g, "-");
  const origin =
    checkout && (await repositoryOf(deps, checkout).catch((error) => Promise.reject(refusal(messageOf(error)))));
  const ownGitFolder = checkout && origin && gitFolderOf(checkout, origin);
  const oneAtATime = pLimit(1);
  const tried = new Set<string>();
  let running: { sandbox: Protected; isBusy(): boolean } | undefined;
  let stopWatching: (() => Promise<void>) | undefined;
  let isInTurn = true;
  let noticesInTurn = 0;
  const faultsInTurn = new Set<string>();

  function tell(notice: string): void {
    const onNotice = listener?.();
    if (++noticesInTurn > MAX_NOTICES_PER_TURN) log.warn({}, notice);
    else if (onNotice) onNotice(notice);
    else queueNotice(agentFolder, notice);
  }

  /** A fault lasts over many looks, and is told once a turn. */
  function tellFault(notice: string): void {
    if (!faultsInTurn.has(notice)) tell(notice);
    faultsInTurn.add(notice);
  }

  async function inspect() {
    const { baseline, readOnly, disabled, repositories, warnings } = await takeBaseline(
      tools,
      deps.sandbox.writable(agent, checkout?.files),
      deps.atWork,
    );
    disabled.map(redirectNotice).forEach(tell);
    // All that is in a checkout is the agent's own.
    const pairs = pairUp(
      repositories.filter(({ entry }) => !checkout || !isWithin(entry, checkout.files)),
      gitRoot,
    );
    const protection: Protection = {
      readOnly,
      gitFolders: [ownGitFolder ?? [], pairs.map(({ folder }) => folder)].flat(),
      workspaceCopy: checkout?.files,
    };
    return { baseline, pairs, protection, warnings };
  }

  async function exchangeWith(pair: Pair): Promise<void> {
    const { repository } = pair;
    const once = () => deps.inOrder(repository.commonDir, () => exchange(deps, pair, agentName, baseline));
    try {
      // Either side may move a branch in the middle of an exchange.
      exchangeNotices(repository, await once().catch(once)).forEach(tell);
    } catch (err) {
      log.warn({ err, repository: repository.entry }, "Commits could not be exchanged");
      tellFault(exchangeFailedNotice(repository, err));
    }
  }

  async function exchangeAll(): Promise<void> {
    await pLimit(4).map(pairs, exchangeWith);
  }

  /** The agent's branches are its own to mend, so a fault here keeps no turn from running. */
  async function bringOwnersBranches(): Promise<void> {
    if (!checkout || !origin) return;
    await followOwner(deps, checkout, origin).catch((err) =>
      log.warn({ err }, "A checkout did not get the owner's branches"),
    );
  }

  async function sweepOnce(isFinal: boolean): Promise<string[]> {
    await running?.sandbox.protectReplaced();
    // A protected path that the owner has removed is free for the agent to make.
    const removed = baseline.kept.filter((path) => kindOf(path) === "missing");
    baseline.kept = baseline.kept.filter((path) => !removed.includes(path));
    baseline.absent.push(...removed.filter((path) => !path.endsWith("/.git")));
    const swept = await sweep(tools, baseline, { isFinal, willDetach: (path) => !tried.has(path) });
    sweepNotices(swept).forEach(tell);
    if (swept.faults.length > 0) tellFault(uncheckedNotice(swept.faults[0]));
    return swept.dependent;
  }

  async function detach(clones: string[]): Promise<void> {
    const inside = clones.flatMap((path) =>
      baseline.binds.filter(({ source }) => isWithin(path, source)).map((bind) => pathInside(bind, path)),
    );
    const innermostFirst = inside.toSorted((a, b) => b.length - a.length);
    for (const path of clones) tried.add(path);
    await using scratch = await scripts.scratch();
    const confinement = { ...NO_REACH, workspace: agent.workspace, mounts: agent.mounts };
    await scripts
      .run({ text: SCRIPTS.gitDetach, args: innermostFirst }, scratch, { confinement, protection })
      .catch((err) => log.warn({ err }, "A clone was not made to stand alone"));
  }

  /** The sweep comes first, since a commit can make the owner's git enter a repository that the agent made. */
  async function finishWork(): Promise<void> {
    const isQuiet = !running || !(running.isBusy() || running.sandbox.hasOtherProcesses());
    const clones = await sweepOnce(true);
    if (clones.length > 0) await detach(clones).finally(() => sweepOnce(true));
    await exchangeAll();
    if (isQuiet) await stopWatching?.();
  }

  const whileWatched = (work: () => Promise<unknown>) =>
    oneAtATime(async () => {
      if (stopWatching) await work().catch((error) => tellFault(uncheckedNotice(error)));
    });

  async function startWatching(): Promise<void> {
    const endWork = await deps.beginWork(baseline, agentFolder);
    const watcher = watchFolders(baseline, () =>
      whileWatched(() => (isInTurn || running?.isBusy() ? sweepOnce(false) : finishWork())),
    );
    await stopWatching?.();
    stopWatching = async () => {
      stopWatching = undefined;
      watcher[Symbol.dispose]();
      await endWork();
    };
  }

  async function resume(): Promise<boolean> {
    noticesInTurn = 0;
    faultsInTurn.clear();
    tried.clear();
    const now = await inspect();
    if (!isDeepStrictEqual(now.protection, protection)) return false;
    baseline = { ...now.baseline, privateBinds: baseline.privateBinds };
    isInTurn = true;
    await startWatching();
    await exchangeAll();
    await bringOwnersBranches();
    return true;
  }

  const first = await inspect();
  const { pairs } = first;
  let { baseline } = first;
  if (pairs.length > 0) await mkdir(gitRoot, { recursive: true, mode: 0o700 });
  await exchangeAll();
  await bringOwnersBranches();
  // Without a git folder of its own, the agent has the owner's to read.
  const protection = {
    ...first.protection,
    gitFolders: first.protection.gitFolders.filter(({ own }) => kindOf(own) === "folder"),
  };
  await startWatching();

  return {
    protection,
    warnings: first.warnings,
    writable: writableFolders(
      baseline,
      pairs.map(({ repository }) => repository),
      request,
      checkout && origin && forSnapshots(checkout, origin),
    ),
    markSetUp: checkout && !isSetUp(checkout) ? () => markSetUp(checkout) : undefined,

    watch(sandbox, isBusy) {
      running = { sandbox, isBusy };
      if (!agent.workspace)
        baseline.privateBinds = [{ source: realPathOf(folders.workspace), target: sandbox.inside.cwd }];
    },

    // After a fault, the next `open` meets the same one and reports it.
    beginTurn: () => oneAtATime(resume).catch(() => false),

    endTurn({ usedTools }) {
      isInTurn = false;
      return whileWatched(async () => {
        if (listener?.()) takeQueuedNotices(agentFolder).forEach(tell);
        // A plain answer from a private workspace need not wait for the sweep, which the next look makes.
        if (usedTools || baseline.binds.length > 0) await finishWork();
      });
    },

    async [Symbol.asyncDispose]() {
      running = undefined;
      await whileWatched(finishWork);
      await stopWatching?.();
    },
  };
}
