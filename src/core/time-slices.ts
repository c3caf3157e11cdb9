import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE_MS = 20;

/**
 * Gives a function to await between the steps of a long job. It lets the event loop turn once the job has kept it for
 * a slice, and costs next to nothing otherwise. Awaiting a promise that is already settled lets nothing else run.
 */
export function createTimeSlicer(): () => Promise<void> | undefined {
  let startedAt: number | undefined;

  function startSlice(): undefined {
    if (startedAt !== undefined) return;
    startedAt = performance.now();
    setImmediate(() => {
      startedAt = undefined;
    });
  }

  return () =>
    startedAt !== undefined && performance.now() - startedAt > SLICE_MS ? nextTurn().then(startSlice) : startSlice();
}
