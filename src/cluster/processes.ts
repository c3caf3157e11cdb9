import { widenedFields } from "../agents/reach.ts";
import { findAgentById } from "../agents/roster.ts";
import { busyThreads } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { EVERYONE } from "../core/audience.ts";
import type { Cluster } from "../core/ports/cluster.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import { transact } from "../db/database.ts";
import { listMarks, saveMark, takeMark } from "../db/settings.ts";
import type { Basics } from "../queue/lanes.ts";
import type { LocalTerminals } from "../terminals/terminals.ts";
import type { Background } from "../turns/background.ts";
import type { ClusterPlacement } from "./placement.ts";

/** Starts the name of a mark for each deleted thread whose files this node may still have. */
const toForgetOn = (nodeId: string) => `forget:${nodeId}:`;

/** A runner that also has the other nodes end what it is told to end. */
export function runnerOfCluster(runner: TurnRunner, cluster: Cluster, { db, bus }: Basics<"db" | "bus">): TurnRunner {
  return {
    ...runner,
    retire(whose) {
      bus.publish("review", "", null);
      return runner.retire(whose);
    },
    async forget(threadId) {
      for (const { id } of cluster.members())
        if (id !== cluster.self.id) await saveMark(db, toForgetOn(id) + threadId, threadId);
      bus.publish("review", "", null);
      await runner.forget(threadId);
    },
  };
}

interface ReviewDeps extends Basics<"db" | "bus" | "log"> {
  cluster: Cluster;
  /** This node's own. */
  runner: TurnRunner;
  terminals: LocalTerminals;
  background: Background;
  placement: ClusterPlacement;
}

/**
 * Keeps this node's processes in step with what other nodes have stored, and clears up after those that have gone.
 * It goes by the database and not by what it is told, so lost news cannot leave a process with a reach that was withdrawn.
 */
export function watchCluster({ db, bus, log, cluster, runner, terminals, background, placement }: ReviewDeps) {
  const current = (started: Agent) => findAgentById(db, started.definitionId);

  async function reviewProcesses(): Promise<void> {
    // Whatever has changed, a spare is cheap to start again.
    await runner.retire({ isSpare: true });
    const processes = runner.processes();
    if (processes.length === 0) return;
    // A transaction waits for this node's earlier ones, which may be about to store that a task has begun.
    const busy = new Set((await transact(db, (tx) => busyThreads(tx, { audiences: EVERYONE }))).map(({ id }) => id));
    for (const { threadId, agent, hasBackground } of processes) {
      const now = await current(agent);
      if (!now || widenedFields(agent, now).length > 0 || (hasBackground && !busy.has(threadId)))
        await runner.retire({ threadId });
    }
  }

  async function forgetDeleted(): Promise<void> {
    const prefix = toForgetOn(cluster.self.id);
    for (const threadId of await listMarks(db, prefix)) {
      await runner.forget(threadId);
      await takeMark(db, prefix + threadId);
    }
  }

  const aside = (...work: Promise<void>[]) =>
    void Promise.all(work).catch((err) => log.warn({ err }, "this node's processes could not be reviewed"));
  const review = () => aside(reviewProcesses(), terminals.review(), forgetDeleted());
  bus.subscribe("review", "", review);
  // A node that was only frozen must end the background work that has been reported as lost.
  const sweepBackground = () =>
    background
      .sweep(async (tx, id) => Boolean(await placement.liveNodeOf(tx, id)))
      .then(() => bus.publish("review", "", null));
  bus.subscribe("gap", "", () => aside(sweepBackground(), terminals.sweep()));
  return { review };
}
