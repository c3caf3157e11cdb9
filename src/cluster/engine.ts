import { fromKysely, type Job, type PgBoss } from "pg-boss";
import { hasCode } from "../core/errors.ts";
import { type Cluster, takesTurns } from "../core/ports/cluster.ts";
import type { Db, Tx } from "../db/database.ts";
import { transactIn } from "../db/scoped-writes.ts";
import { type Drain, type Engine, kindOf } from "../queue/engine.ts";
import { type Basics, WORK_SCOPE } from "../queue/lanes.ts";
import type { Place, Places } from "../queue/places.ts";
import { HEARTBEAT_SECONDS, keepClaim } from "./boss.ts";

/** Work that is due sooner is announced on the bus. A poll finds the rest: what was due later, and what a lost node had. */
const POLL_MS = 1000;
const RETRY_MS = 1000;
const MAX_BATCH = 50;
/** Nodes wait up to this long before they ask for a lane that is placed on none, or the nearest would get them all. */
const SPREAD_MS = 15;

/** One drain of a lane at a time, for as long as pg-boss allows, and never given up. */
const QUEUE = {
  policy: "singleton",
  heartbeatSeconds: HEARTBEAT_SECONDS,
  expireInSeconds: 14 * 86_400,
  retentionSeconds: 3650 * 86_400,
  retryLimit: 2 ** 31 - 2,
  warningQueueSize: 1_000_000,
};

type Wake = Job<{ lane: string }>;

export interface ClusterEngineDeps extends Basics<"db" | "bus" | "log"> {
  boss: PgBoss;
  cluster: Cluster;
}

/**
 * The engine of a cluster. Each kind of lane is a pg-boss queue, and a job there asks for one drain of one lane.
 * A job's group is the node that its lane is placed on: other nodes leave it alone while that node takes turns.
 */
export function createClusterEngine({ db, boss, bus, cluster, log }: ClusterEngineDeps): Engine {
  const queues = new Set<string>();
  const underWay = new Set<Promise<unknown>>();
  const running = new DisposableStack();

  function track(work: Promise<unknown>): void {
    const tracked = work.finally(() => underWay.delete(tracked));
    underWay.add(tracked);
  }

  async function makeQueue(kind: string): Promise<void> {
    if (!queues.has(kind)) await boss.createQueue(kind, QUEUE);
    queues.add(kind);
  }

  const placementOf = async (from: Db, lane: string) =>
    (await from.selectFrom("placements").select("node_id").where("lane", "=", lane).executeTakeFirst())?.node_id;

  const otherNodes = () =>
    cluster.members().flatMap((node) => (takesTurns(node) && node.id !== cluster.self.id ? node.id : []));

  async function wake(tx: Tx, lane: string, at: Date): Promise<void> {
    const kind = kindOf(lane);
    await makeQueue(kind);
    const nodeId = await placementOf(tx, lane);
    // A delay rather than a time, since the database's clock may differ from ours.
    const startAfter = Math.max(0, at.getTime() - Date.now()) / 1000;
    const group = nodeId === undefined ? undefined : { id: nodeId };
    await boss.send(kind, { lane }, { db: fromKysely(tx), singletonKey: lane, startAfter, group });
    const announce = () => bus.publish("wake", kind, { nodeId });
    if (startAfter === 0) tx.afterCommit(announce);
    else if (startAfter * 1000 < POLL_MS) tx.afterCommit(() => setTimeout(announce, startAfter * 1000).unref());
  }

  async function belongsElsewhere(lane: string): Promise<boolean> {
    const nodeId = await placementOf(db, lane);
    if (nodeId === undefined || nodeId === cluster.self.id) return false;
    await cluster.refresh();
    return otherNodes().includes(nodeId);
  }

  /** If this throws, the job's heartbeat lapses and pg-boss hands it out again. */
  async function serve(job: Wake, drain: Drain, place: Place): Promise<void> {
    const { name: kind, data } = job;
    using claim = keepClaim(async () => (await boss.touch(kind, job)).affected > 0);
    // This drain sees all that these were sent for, and says anew when the lane is next due.
    const others = (await boss.findJobs(kind, { key: data.lane, queued: true })).map(({ id }) => id);
    const next = (await belongsElsewhere(data.lane))
      ? new Date()
      : await drain(data.lane, claim.lost, place).catch((err) => {
          log.error({ err, lane: data.lane }, "lane could not be drained");
          return new Date(Date.now() + RETRY_MS);
        });
    if (!next && others.length === 0) return void (await boss.deleteJob(kind, job));
    await transactIn(db, WORK_SCOPE, async (tx) => {
      const options = { db: fromKysely(tx) };
      await boss.deleteJob(kind, job, options);
      if (others.length > 0) await boss.deleteJob(kind, others, options);
      if (next) await wake(tx, data.lane, next);
    });
  }

  /** Fills this node's places for one kind of lane. */
  function drainKind(kind: string, places: Places, drain: Drain): void {
    let mayHaveWork = false;
    let isFetching = false;
    /** Lanes may have had to wait since the line was last found empty. */
    let mayHaveLine = places.hasLine;

    /** pg-boss hands out jobs by priority, and then by age. Says whether the line had a lane to put first. */
    async function putNextFirst(): Promise<boolean> {
      const singletonKey = await places.next();
      if (singletonKey) await boss.update(kind, undefined, { singletonKey, priority: 1, match: "all" }).catch(() => {});
      return singletonKey !== undefined;
    }

    async function fetchAll(): Promise<void> {
      while (mayHaveWork && places.room() > 0 && !running.disposed) {
        mayHaveWork = false;
        mayHaveLine &&= await putNextFirst();
        const batchSize = mayHaveLine ? 1 : Math.max(1, Math.min(places.room(), MAX_BATCH));
        // An outage is reported by the bus, and the next poll tries again.
        const jobs = await boss.fetch<Wake["data"]>(kind, { batchSize, ignoreGroups: otherNodes() }).catch(() => []);
        mayHaveWork ||= jobs.length > 0;
        for (const job of jobs) track(occupy(job));
      }
      const isFull = places.room() <= 0 && !running.disposed;
      mayHaveLine ||= isFull && places.hasLine;
      places.setWaiting(isFull);
      isFetching = false;
    }

    async function occupy(job: Wake): Promise<void> {
      using place = places.occupy(job.data.lane);
      await serve(job, drain, place).catch((err) => {
        if (!hasCode(err, "database_unavailable")) log.warn({ cause: err.message, kind }, "a drain was not recorded");
      });
    }

    function look(): void {
      mayHaveWork = true;
      if (isFetching) return;
      isFetching = true;
      track(fetchAll());
    }

    running.defer(
      bus.subscribe("wake", kind, ({ nodeId }) => {
        const rivals = otherNodes();
        if (nodeId === cluster.self.id || rivals.length === 0 || places.count === Infinity) look();
        else if (!rivals.includes(nodeId ?? "")) setTimeout(look, Math.random() * SPREAD_MS);
      }),
    );
    running.use(setInterval(look, POLL_MS));
    running.defer(() => places.setWaiting(false));
    places.onFree(look);
    look();
  }

  return {
    wake,
    async start(drain, served) {
      for (const [kind, places] of Object.entries(served)) {
        await makeQueue(kind);
        drainKind(kind, places, drain);
      }
    },
    async stop() {
      running.dispose();
      while (underWay.size > 0) await Promise.all(underWay);
    },
  };
}
