import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { hasCode, isDiskFull } from "../core/errors.ts";
import { Cache } from "./cache.ts";
import { type Db, type Tx, transact, withEffects } from "./database.ts";
import { isPostgres } from "./dialect.ts";
import { lock, OpenScope, type Scope } from "./scope.ts";

/** PostgreSQL's code for the transaction that it ends, of two that wait for each other's rows. */
const DEADLOCK = "40P01";

const caches = new WeakMap<Db, Cache>();

/** As `transact`, but beside other nodes' transactions that have a scope. `work` runs twice if it outgrows its own. */
export async function transactIn<Result>(db: Db, scope: Scope, work: (tx: Tx) => Promise<Result>): Promise<Result> {
  const open = new OpenScope(db, scope);
  const cache = caches.get(db) ?? new Cache();
  caches.set(db, cache);
  try {
    // The access mode is all that Kysely passes on to a driver, so naming it stands for having a scope.
    return await withEffects(db.transaction().setAccessMode("read write"), async (plain, afterCommit) => {
      let entries: ReturnType<Cache["entriesFor"]> | undefined;
      const cacheEntries = () => (entries ??= cache.entriesFor(plain));
      const tx = Object.assign(plain.withPlugin(open), { afterCommit, scope: open, cacheEntries });
      if (scope.lock) await lock(tx, scope.lock);
      const result = await work(tx);
      // `work` may have caught the error with which it left its scope.
      if (open.mustRunAgain) open.leave();
      return result;
    });
  } catch (error) {
    if (open.mustRunAgain || hasCode(error, DEADLOCK)) return transact(db, work);
    throw error;
  }
}

/** As `transactIn`, but waits out an outage or a full disk until `signal` aborts. A lost answer to a commit makes `work` run twice. */
export function transactWithRetry<Result>(
  db: Db,
  signal: AbortSignal,
  scope: Scope,
  work: (tx: Tx) => Promise<Result>,
): Promise<Result> {
  const isPassing = (error: unknown) => hasCode(error, "database_unavailable") || isDiskFull(error);
  return retryWhile(
    (error) => isPassing(error) && !signal.aborted,
    () => transactIn(db, scope, work),
  );
}

/** Tries `work` again, after a short pause, for as long as its errors are `worthWaiting` out. */
export async function retryWhile<Result>(worthWaiting: (error: unknown) => boolean, work: () => Promise<Result>) {
  while (true) {
    try {
      return await work();
    } catch (error) {
      if (!worthWaiting(error)) throw error;
      await sleep(250);
    }
  }
}

/**
 * Runs one statement that has to survive a crash, and may be lost in a power cut. On SQLite it does not wait for the
 * disk, and the next commit takes it there.
 */
export function writeUnsynced<Result>(db: Db, write: (tx: Db) => Promise<Result>, scope: Scope): Promise<Result> {
  if (isPostgres(db)) return transactIn(db, scope, write);
  return db.connection().execute(async (alone) => {
    await sql`pragma synchronous = normal`.execute(alone);
    try {
      return await write(alone);
    } finally {
      await sql`pragma synchronous = full`.execute(alone);
    }
  });
}
