import { PgBoss } from "pg-boss";
import { hasCode, messageOf } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import { connectionOptions } from "../db/postgres-driver.ts";

/** pg-boss counts a node as gone once it has missed three of these. */
export const NODE_BEAT_SECONDS = 3;

/** pg-boss does the cluster's claiming, heartbeats and failover. It is registered under the node's id. */
export function createBoss({ url, nodeId, log }: { url: string; nodeId: string; log: Log }): PgBoss {
  const boss = new PgBoss({
    ...connectionOptions(url),
    max: 3,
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
  boss.on(
    "error",
    (error) => hasCode(error, "ECONNREFUSED") || log.warn({ cause: messageOf(error) }, "pg-boss failed"),
  );
  boss.on("warning", ({ message }) => log.warn({ cause: message }, "pg-boss warns"));
  return boss;
}
