import Database from "better-sqlite3";
import pLimit, { type LimitFunction } from "p-limit";
import { hasCode } from "../core/errors.ts";
import type { Exclusively } from "../core/ports/cluster.ts";

/** Long enough for a daemon that has just been killed to be gone. */
const WAIT_MS = 1500;

/** Locks `file` until the result is disposed or this process dies, however it dies. Nothing if another has it. */
export function takeLock(file: string): Disposable | undefined {
  const database = new Database(file, { timeout: WAIT_MS });
  try {
    database.pragma("journal_mode = MEMORY");
    database.exec("begin exclusive");
    return { [Symbol.dispose]: () => database.close() };
  } catch (error) {
    database.close();
    if (hasCode(error, "SQLITE_BUSY")) return undefined;
    throw error;
  }
}

/** Named locks within this process. The names are a fixed few. */
export function createLocalLocks(): Exclusively {
  const locks = new Map<string, LimitFunction>();
  return (name, work) => {
    const lock = locks.get(name) ?? pLimit(1);
    locks.set(name, lock);
    return lock(work);
  };
}
