import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";

/** Only ends a wait that would never end: a busy machine must not fail a correct test. */
const TIMEOUT_MS = 90_000;

/** As `expect.poll`, which cannot be used where tests run at once. */
export function poll(read, isNegated = false) {
  const check =
    (matcher) =>
    (...expected) =>
      retry(async () => {
        const assertion = expect(await read());
        (isNegated ? assertion.not : assertion)[matcher](...expected);
      });
  return new Proxy({}, { get: (_, name) => (name === "not" ? poll(read, true) : check(name)) });
}

/** Looks less often the longer it has waited, since each look takes processor time from what it waits for. */
async function retry(attempt) {
  const start = performance.now();
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      const waitedMs = performance.now() - start;
      if (waitedMs > TIMEOUT_MS) throw error;
      await sleep(Math.min(Math.max(waitedMs / 2, 100), 1000));
    }
  }
}
