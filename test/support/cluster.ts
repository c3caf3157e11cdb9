import { randomUUID } from "node:crypto";
import { joinCluster } from "../../src/cluster/join.ts";
import { createPostgresDatabase } from "./database.ts";
import { startModel } from "./model.ts";
import { startTandem } from "./tandem.ts";

/** A node's bus, engine and locks, without a daemon around them. */
export function joinInProcess({ db, url }, { key = Buffer.alloc(32), warn = () => {} } = {}) {
  const node = { id: randomUUID(), role: "worker", version: "0", maxTurns: 1, sharedRoot: "/" };
  return joinCluster({ db, url, key, node, log: { info() {}, warn, error() {} } });
}

/**
 * Daemons on one database and one model, each with a home of its own. `nodes` has, by name, the options of
 * `startTandem`; `server` is a PostgreSQL other than the run's. The nodes start at the same moment.
 */
export async function startCluster(nodes, { server } = {}) {
  await using owned = new AsyncDisposableStack();
  const database = owned.use(await createPostgresDatabase(server));
  const model = owned.use(await startModel());
  const started = await Promise.allSettled(
    Object.entries(nodes).map(async ([name, { env, ...options }]) => {
      const own = { TANDEM_NODE_NAME: name, TANDEM_MODEL_URL: model.url, ...env };
      return [name, Object.assign(owned.use(await startTandem({ ...options, database, env: own })), { model })];
    }),
  );
  const failed = started.find(({ status }) => status === "rejected");
  if (failed) throw failed.reason;
  const resources = owned.move();
  return {
    ...Object.fromEntries(started.map(({ value }) => value)),
    database,
    model,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

/** A node that serves requests and runs no turn. */
export const FRONT = { env: { TANDEM_MAX_TURNS: "0" } };
export const WORKER = { command: "worker" };
