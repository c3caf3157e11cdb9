import { PgBoss } from "pg-boss";
import type { Log } from "../core/log.ts";
import type { Db } from "../db/database.ts";
import { Client } from "../db/postgres/client.ts";

/** pg-boss counts a node as gone once it has missed three of these. */
export const NODE_BEAT_SECONDS = 3;

/** pg-boss does the cluster's claiming, heartbeats and failover. It is registered under the node's id. */
export function createBoss({ url, nodeId, log }: { url: string; nodeId: string; log: Log }): PgBoss {
  const boss = new PgBoss({
    // It hands these to its pool.
    ...{ Client, application_name: "tandem" },
    connectionString: url,
    max: 2,
    instanceName: nodeId,
    instanceHeartbeatSeconds: NODE_BEAT_SECONDS,
    superviseIntervalSeconds: 2,
    monitorIntervalSeconds: 2,
    // Its schedules and flows are not used.
    schedule: false,
    flowIntervalSeconds: 3600,
    openTelemetry: { enabled: false },
  });
  // An error carries its connection's settings, so only its message is logged. The bus reports an outage once.
  boss.on("error", (error: { message: string; code?: string }) => {
    // A worker's error is a plain object.
    if (error.code !== "ECONNREFUSED") log.warn({ cause: error.message }, "pg-boss failed");
  });
  boss.on("warning", ({ message }) => log.warn({ cause: message }, "pg-boss warns"));
  return boss;
}

/** The names of the nodes that are at work, for a command that is no node itself. */
export async function runningNodes(db: Db, url: string): Promise<string[]> {
  const nodes = await db.selectFrom("nodes").select(["id", "name"]).where("state", "!=", "stopped").execute();
  if (nodes.length === 0) return [];
  const boss = new PgBoss({ ...{ Client }, connectionString: url, max: 1, supervise: false, schedule: false });
  await using _stopped = { [Symbol.asyncDispose]: () => boss.stop({ graceful: false }) };
  await boss.start();
  const heard = (await boss.getInstances({ limit: 10_000 })).filter(({ live }) => live);
  return nodes.filter(({ id }) => heard.some(({ name }) => name === id)).map(({ name }) => name);
}

/** pg-boss gives a job to another node when it has had no heartbeat for this long, the least that it allows. */
export const HEARTBEAT_SECONDS = 10;
const BEAT_MS = 2000;

/**
 * Keeps up a job's heartbeat until disposed of. `lost` aborts when `beat` says that the job is no longer ours, or
 * shortly before it could pass to another node because no beat has got through.
 */
export function keepClaim(beat: () => Promise<boolean>): { lost: AbortSignal } & Disposable {
  const lost = new AbortController();
  const timers = new DisposableStack();
  const expiry = timers.use(setTimeout(() => lost.abort(), HEARTBEAT_SECONDS * 1000 - BEAT_MS));
  const renew = (isOurs: boolean) => void (isOurs ? expiry.refresh() : lost.abort());
  timers.use(setInterval(() => beat().then(renew, () => {}), BEAT_MS));
  return { lost: lost.signal, [Symbol.dispose]: () => timers.dispose() };
}
