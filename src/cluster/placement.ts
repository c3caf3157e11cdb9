import { routeChannel } from "../agents/routing.ts";
import { type Inbound, type InboundHeader, type TurnWork, threadScope, turnLane } from "../conversations/rows.ts";
import { type Agent, hasHostPaths } from "../core/agent.ts";
import { type Cluster, isAlive, takesTurns } from "../core/ports/cluster.ts";
import type { Reason } from "../core/reasons.ts";
import { type Db, type Tx, upsert } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import type { Basics, Work } from "../queue/lanes.ts";
import { type Hold, holdScope } from "../turns/holds.ts";

interface PlacementDeps extends Basics<"db" | "lanes"> {
  cluster: Cluster;
  /** The thread's process stays behind. */
  onMove(tx: Tx, threadId: string): Promise<void>;
}

export type ClusterPlacement = ReturnType<typeof createPlacement>;

/** Which node a thread runs on: the one that its agent is pinned to, or else the one that it ran on last. */
export function createPlacement({ db, lanes, cluster, onMove }: PlacementDeps) {
  const liveNodeIds = () => cluster.members().flatMap((node) => (isAlive(node) ? node.id : []));
  const placementOf = (from: Db, lane: string) =>
    from.selectFrom("placements").selectAll().where("lane", "=", lane).executeTakeFirst();

  const pinOf = (agent?: Agent) => cluster.members().find(({ name }) => name === agent?.worker);

  async function move(tx: Tx, threadId: string, node_id: string): Promise<void> {
    const lane = turnLane(threadId);
    if ((await placementOf(tx, lane))?.node_id === node_id) return;
    await onMove(tx, threadId);
    await upsert(tx, "placements", { lane }, { node_id });
  }

  async function channelOf(payload: TurnWork): Promise<string | undefined> {
    if ("warm" in payload) return payload.warm;
    if (!("messageId" in payload)) return undefined;
    const message = db.selectFrom("messages").select("channel").where("id", "=", payload.messageId);
    return (await message.executeTakeFirst())?.channel;
  }

  /** The thread's node, if that is running. */
  async function liveNodeOf(tx: Tx, threadId: string): Promise<string | undefined> {
    const nodeId = (await placementOf(tx, turnLane(threadId)))?.node_id;
    return liveNodeIds().find((id) => id === nodeId);
  }

  return {
    nodeId: cluster.self.id,
    liveNodeIds,
    liveNodeOf,
    isElsewhere: async (tx: Tx, threadId: string) =>
      ((await liveNodeOf(tx, threadId)) ?? cluster.self.id) !== cluster.self.id,
    moveHere: (tx: Tx, threadId: string) => move(tx, threadId, cluster.self.id),

    isServed: () => cluster.members().some(takesTurns),

    otherNodes() {
      const others = cluster.members().filter((node) => isAlive(node) && node.id !== cluster.self.id);
      return { alive: others.map(({ id }) => id), takingTurns: others.filter(takesTurns).map(({ id }) => id) };
    },

    async letGoIfNew(tx: Tx, { channel, thread_id, commits }: InboundHeader): Promise<void> {
      const lane = turnLane(thread_id);
      const placed = await placementOf(tx, lane);
      if (placed?.node_id !== cluster.self.id || placed.files_node_id !== null || commits > 0) return;
      if ((await routeChannel(tx, channel))?.agent?.worker) return;
      await tx.deleteFrom("placements").where("lane", "=", lane).execute();
      await lanes.makeDue(tx, lane);
    },

    /** A host path means one machine's files and no other's. */
    whyNotHere(agent: Agent): Reason | undefined {
      const { name, worker } = agent;
      if (worker) return worker === cluster.self.name ? undefined : { code: "worker-away", agent: name, worker };
      return hasHostPaths(agent) ? { code: "not-pinned", agent: name } : undefined;
    },

    /** Places the work's lane on this node, unless its agent is pinned to another. Says whether to go on here. */
    async runsHere(work: Work<TurnWork>): Promise<boolean> {
      const channel = await channelOf(work.payload);
      if (!channel) return true;
      const pin = pinOf((await routeChannel(db, channel))?.agent);
      const { id } = pin ?? cluster.self;
      const scope = threadScope(work.owner);
      if ((await placementOf(db, work.lane))?.node_id !== id)
        await transactIn(db, scope, (tx) => move(tx, work.owner, id));
      if (id === cluster.self.id) return true;
      await cluster.refresh();
      // While the pinned node is away, the preflight check here holds the message and says why.
      if (!cluster.members().some((node) => node.id === id && takesTurns(node))) return true;
      await transactIn(db, scope, (tx) => lanes.defer(tx, work, new Date()));
      return false;
    },

    /**
     * If `hold` is for this node's sandbox and nothing ties the thread here, gives it to the node whose sandbox has not
     * failed, or failed longest ago. Says whether it went to one that has not.
     */
    async passOn(tx: Tx, { channel, thread_id }: Inbound, hold: Hold): Promise<boolean> {
      const agent = (await routeChannel(tx, channel))?.agent;
      if (!agent || agent.worker || hold.scope !== holdScope.sandbox(agent, cluster.self.id)) return false;
      const lane = turnLane(thread_id);
      if ((await placementOf(tx, lane))?.files_node_id === cluster.self.id) return false;

      const faults = await tx
        .selectFrom("holds")
        .selectAll()
        .where("scope", "like", `${holdScope.sandbox(agent)}%`)
        .execute();
      const [next] = cluster
        .members()
        .filter((node) => takesTurns(node) && node.id !== cluster.self.id)
        .map(({ id }) => ({
          id,
          until: faults.find(({ scope }) => scope === holdScope.sandbox(agent, id))?.until ?? "",
          lot: Math.random(),
        }))
        .sort((one, other) => one.until.localeCompare(other.until) || one.lot - other.lot);
      if (next) await move(tx, thread_id, next.id);
      return next?.until === "";
    },

    /** The node on which a thread's next turn would run, or could. Nothing if none that would do takes turns. */
    async nodeFor(agent: Agent, threadId?: string): Promise<string | undefined> {
      const able = cluster.members().flatMap((node) => (takesTurns(node) ? node.id : []));
      const last = threadId && (await placementOf(db, turnLane(threadId)))?.node_id;
      const choices = agent.worker ? [pinOf(agent)?.id] : [last, cluster.self.id, ...able];
      return choices.find((id) => id && able.includes(id));
    },

    async forget(tx: Tx, threadId: string): Promise<void> {
      await tx.deleteFrom("placements").where("lane", "=", turnLane(threadId)).execute();
    },

    async hasMoved(tx: Tx, threadId: string): Promise<boolean> {
      const last = (await placementOf(tx, turnLane(threadId)))?.files_node_id;
      return Boolean(last && last !== cluster.self.id);
    },

    async noteTurn(tx: Tx, threadId: string): Promise<void> {
      await tx
        .updateTable("placements")
        .set({ files_node_id: cluster.self.id })
        .where("lane", "=", turnLane(threadId))
        .execute();
    },
  };
}
