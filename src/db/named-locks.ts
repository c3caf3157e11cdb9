import pLimit, { type LimitFunction } from "p-limit";
import type { Exclusively } from "../core/ports/cluster.ts";

/** Named locks within this process. The names are a fixed few. */
export function createLocalLocks(): Exclusively {
  const locks = new Map<string, LimitFunction>();
  return (name, work) => {
    const lock = locks.get(name) ?? pLimit(1);
    locks.set(name, lock);
    return lock(work);
  };
}
