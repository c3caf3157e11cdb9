import pg from "pg";
import type { Exclusively } from "../core/ports/cluster.ts";
import { createLocalLocks } from "../db/locks.ts";
import { createPool } from "../db/postgres/client.ts";
import { explain } from "../db/postgres/driver.ts";

/** Well within the silence after which the server ends a transaction, as it does a frozen node's. */
const PING_MS = 2000;

/** Named locks, each held by a transaction of its own that does nothing else. */
export function createClusterLocks(url: string) {
  const pool = createPool(url, {});
  const onThisNode = createLocalLocks();

  const exclusively: Exclusively = (name, work) =>
    onThisNode(name, async () => {
      const client = await pool.connect().catch(explain);
      await using held = new AsyncDisposableStack();
      held.defer(() => client.query("rollback").then(() => client.release(), client.release));
      await client.query(`begin; select pg_advisory_xact_lock(hashtext(${pg.escapeLiteral(name)}))`).catch(explain);
      held.use(setInterval(() => client.query("select").catch(() => {}), PING_MS));
      return await work();
    });

  return { exclusively, [Symbol.asyncDispose]: () => pool.end() };
}
