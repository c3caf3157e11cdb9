import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { poll } from "./poll.ts";

export const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;

/** The option of `startTandem` that gives the daemon clocks of its own. */
export const FAKE_CLOCK = { nodeArgs: ["--import", join(import.meta.dirname, "fake-clock.ts")] };

/** The clocks of a daemon that was started with FAKE_CLOCK. The machine's own are never touched. */
export function clockOf(tandem) {
  const offsets = { wallMs: 0, runningMs: 0 };
  const file = (name) => join(tandem.home, `clock.${name}`);

  async function move(wallMs, runningMs) {
    offsets.wallMs += wallMs;
    offsets.runningMs += runningMs;
    writeFileSync(file("draft"), JSON.stringify(offsets));
    renameSync(file("draft"), file("json"));
    if (!tandem.hasEnded()) await poll(() => readFileSync(file("applied"), "utf8")).toBe(JSON.stringify(offsets));
  }

  return {
    now: () => Date.now() + offsets.wallMs,
    /** Someone sets the clock. */
    jump: (ms) => move(ms, 0),
    /** Time passes while the daemon runs. */
    pass: (ms) => move(ms, ms),
  };
}
