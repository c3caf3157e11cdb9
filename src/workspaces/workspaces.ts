import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { createKeyedQueue } from "../core/keyed-queue.ts";
import type { Log } from "../core/log.ts";
import type { Sandbox } from "../core/ports/sandbox.ts";
import type { Workspaces } from "../core/ports/workspace.ts";
import { realPathOf } from "../sandbox/host.ts";
import type { Baseline } from "./baseline.ts";
import { createLocalChanges } from "./changes/local-changes.ts";
import { isSetUp } from "./checkout/checkout.ts";
import { createCheckouts } from "./checkout/checkouts.ts";
import { queueNotice, sweepNotices, uncheckedNotice } from "./notices.ts";
import { createScripts, type Scratch } from "./scripts.ts";
import { createSnapshots } from "./snapshots/snapshots.ts";
import { sweep } from "./sweep/sweep.ts";
import { createTools } from "./tools.ts";
import { openWorkspace, type WorkspaceDeps } from "./workspace.ts";

export interface WorkspacesOptions {
  sandbox: Sandbox;
  scratch(): Promise<Scratch>;
  /** Holds all agents' private folders. */
  privateRoot: string;
  /** Holds the baseline of each sandbox that is at work, for after a crash. */
  baselinesFolder: string;
  /** The names, in `privateRoot`, of the folders for the threads' checkouts and for the snapshots. */
  names: { checkouts: string; snapshots: string };
  log: Log;
}

/** Keeps what agents write from running on the host, and carries commits between them and the owner. */
export function createWorkspaces({
  sandbox,
  scratch,
  privateRoot,
  baselinesFolder,
  names,
  log,
}: WorkspacesOptions): Workspaces {
  const tools = createTools(sandbox, () => realPathOf(privateRoot));
  const atWork = new Set<Baseline>();

  const deps: WorkspaceDeps = {
    ...{ sandbox, tools, log, scripts: createScripts(sandbox, scratch) },
    atWork: () => [...atWork],

    async beginWork(baseline, agentFolder) {
      if (baseline.binds.length === 0) return async () => {};
      const file = join(baselinesFolder, `${randomUUID()}.json`);
      await mkdir(baselinesFolder, { recursive: true, mode: 0o700 });
      await writeFileAtomic(file, JSON.stringify({ baseline, agentFolder }), { mode: 0o600 });
      atWork.add(baseline);
      return async () => {
        atWork.delete(baseline);
        await rm(file, { force: true });
      };
    },

    inOrder: createKeyedQueue().inOrder,
  };
  const checkouts = createCheckouts(deps, () => realPathOf(join(privateRoot, names.checkouts)));
  const snapshots = createSnapshots(deps, () => realPathOf(join(privateRoot, names.snapshots)));
  const changes = createLocalChanges(deps, checkouts, snapshots);

  return {
    changes,
    async isReady(work) {
      const checkout = await checkouts.current(work);
      return checkout ? isSetUp(checkout) : work.agent.checkout !== "per-thread";
    },

    async open(request) {
      if (request.agent.checkout !== "per-thread") return openWorkspace(deps, request);
      await using opened = new AsyncDisposableStack();
      const { checkout } = opened.use(await checkouts.use(request.threadId, request.agent));
      const workspace = opened.use(await openWorkspace(deps, request, checkout));
      const kept = opened.move();
      return { ...workspace, [Symbol.asyncDispose]: () => kept.disposeAsync() };
    },

    async recover() {
      const left = await readdir(baselinesFolder).catch(() => []);
      for (const file of left.filter((name) => name.endsWith(".json")).map((name) => join(baselinesFolder, name))) {
        try {
          const { baseline, agentFolder }: { baseline: Baseline; agentFolder: string } = JSON.parse(
            await readFile(file, "utf8"),
          );
          const swept = await sweep(tools, baseline, { isFinal: true });
          for (const notice of [...sweepNotices(swept), ...swept.faults.slice(0, 1).map(uncheckedNotice)])
            queueNotice(agentFolder, notice);
          await rm(file);
        } catch (err) {
          log.error({ err }, "The folders of an agent that was cut off could not be checked");
        }
      }
      await changes.recover();
    },
  };
}
