import { PerformanceObserver } from "node:perf_hooks";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const QUIET_MS = 15_000;

/**
 * Has V8 give back the memory that it keeps for work to come, once after each spell of work. That is a sixth of an idle
 * daemon's. V8's own collections tell that there has been work, so no timer runs while there is none.
 */
export function releaseMemoryWhenIdle(isIdle: () => boolean): Disposable {
  let releasedAt = 0;
  const timer = setTimeout(() => {
    // It also drops compiled code, which a warm chat's next turn would have to wait for.
    if (!isIdle()) return void timer.refresh();
    collectAll();
    releasedAt = performance.now();
  }, QUIET_MS).unref();
  const observer = new PerformanceObserver((collections) => {
    if (collections.getEntries().some(({ startTime }) => startTime > releasedAt)) timer.refresh();
  });
  observer.observe({ type: "gc" });
  return {
    [Symbol.dispose]() {
      observer.disconnect();
      clearTimeout(timer);
    },
  };
}

function collectAll(): void {
  setFlagsFromString("--expose-gc");
  const gc: NodeJS.GCFunction = runInNewContext("gc");
  setFlagsFromString("--no-expose-gc");
  gc({ type: "major", flavor: "last-resort" });
}
