import { routeChannel } from "../agents/routing.ts";
import { type Inbound, type TurnWork, turnLane } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import { type Cluster, takesTurns } from "../core/ports/cluster.ts";
import { hasHostPaths } from "../core/reach.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import type { Lanes, Work } from "../queue/lanes.ts";
import type { Background } from "../turns/background.ts";
import { type Hold, holdScope } from "../turns/holds.ts";

export interface PlacementDeps {
  db: Db;
  lanes: Lanes;
  background: Background;
  cluster?: Cluster;
}

export type Placement = ReturnType<typeof createPlacement>;

/** Which node a thread runs on: the one that its agent is pinned to, or else the one that it ran on last. */
export function createPlacement({ db, lanes, background, cluster }: PlacementDeps) {
  const placementOf = (from: Db, lane: string) =>
    from.selectFrom("placements").selectAll().where("lane", "=", lane).executeTakeFirst();

  const pinOf = (agent?: Agent) => cluster?.members().find(({ name }) => name === agent?.worker);

  async function move(tx: Tx, threadId: string, node_id: string): Promise<void> {
    const lane = turnLane(threadId);
    if ((await placementOf(tx, lane))?.node_id === node_id) return;
    await background.reportLost(tx, { id: threadId });
    await tx
      .insertInto("placements")
      .values({ lane, node_id })
      .onConflict((conflict) => conflict.column("lane").doUpdateSet({ node_id }))
      .execute();
  }

  async function channelOf(payload: TurnWork): Promise<string | undefined> {
    if ("warm" in payload) return payload.warm;
    if (!("messageId" in payload)) return undefined;
    const message = db.selectFrom("messages").select("channel").where("id", "=", payload.messageId);
    return (await message.executeTakeFirst())?.channel;
  }

  return {
    /** Places the work's lane on this node, unless its agent is pinned to another. Says whether to go on here. */
    async takeIn(work: Work<TurnWork>): Promise<boolean> {
      const channel = cluster && (await channelOf(work.payload));
      if (!cluster || !channel) return true;
      const pin = pinOf((await routeChannel(db, channel))?.agent);
      const { id } = pin ?? cluster.self;
      if ((await placementOf(db, work.lane))?.node_id !== id) await transact(db, (tx) => move(tx, work.owner, id));
      if (id === cluster.self.id) return true;
      await cluster.refresh();
      // While the pinned node is away, the preflight check here holds the message and says why.
      if (!cluster.members().some((node) => node.id === id && takesTurns(node))) return true;
      await transact(db, (tx) => lanes.defer(tx, work, new Date()));
      return false;
    },

    /**
     * If `hold` is for this node's sandbox and nothing ties the thread here, gives it to the node whose sandbox has not
     * failed, or failed longest ago. Says whether it went to one that has not.
     */
    async passOn(tx: Tx, { channel, thread_id }: Inbound, hold: Hold): Promise<boolean> {
      const agent = cluster && (await routeChannel(tx, channel))?.agent;
      if (!cluster || !agent || agent.worker || hold.scope !== holdScope.sandbox(agent, cluster.self.id)) return false;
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
      const able = cluster?.members().flatMap((node) => (takesTurns(node) ? node.id : [])) ?? [];
      const last = threadId && (await placementOf(db, turnLane(threadId)))?.node_id;
      const choices = agent.worker ? [pinOf(agent)?.id] : [last, cluster?.self.id, ...able];
      return choices.find((id) => id && able.includes(id));
    },

    /** Has the thread's lane drained here from now on. */
    async moveHere(tx: Tx, threadId: string): Promise<void> {
      if (cluster) await move(tx, threadId, cluster.self.id);
    },

    /** Whether the thread's last turn left its files on another machine. */
    async hasMoved(tx: Tx, threadId: string): Promise<boolean> {
      const last = cluster && (await placementOf(tx, turnLane(threadId)))?.files_node_id;
      return Boolean(last && last !== cluster?.self.id);
    },

    async noteTurn(tx: Tx, threadId: string): Promise<void> {
      if (!cluster) return;
      await tx
        .updateTable("placements")
        .set({ files_node_id: cluster.self.id })
        .where("lane", "=", turnLane(threadId))
        .execute();
    },
  };
}

/** Why an agent cannot run on this node, if it cannot. A host path means one machine's files and no other's. */
export function whyNotHere(agent: Agent, cluster?: Cluster): string | undefined {
  if (!cluster || agent.worker === cluster.self.name) return undefined;
  if (agent.worker)
    return `${agent.name} is pinned to the worker ${agent.worker}, which is not taking turns. Start it, or change "worker".`;
  if (!hasHostPaths(agent)) return undefined;
  return `${agent.name} has host paths, so it must be pinned. Set its "worker" to the node that has them; \`tandem nodes\` lists the names.`;
}
