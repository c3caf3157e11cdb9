import { setTimeout as sleep } from "node:timers/promises";

/** Runs `step` now, and a second after each run, until `signal` aborts or a run throws. */
export async function everySecond(signal: AbortSignal, step: () => Promise<void>): Promise<void> {
  while (!signal.aborted) {
    await step();
    await sleep(1000, undefined, { signal }).catch(() => {});
  }
}
