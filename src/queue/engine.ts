import type { Log } from "../core/log.ts";
import type { Tx } from "../db/database.ts";

/**
 * Works on what is due in a lane, and says when the lane next needs attention, if ever.
 * `lost` aborts when the lane may be about to be drained elsewhere.
 */
export type Drain = (lane: string, lost: AbortSignal) => Promise<Date | undefined>;

/** Decides where and when lanes are drained. The work itself is rows in our own tables. */
export interface Engine {
  /** `places` has the kinds of lane that are served here, and how many of each there is room for at once. */
  start(drain: Drain, places: Record<string, number>): Promise<void>;
  /**
   * If `tx` commits: drain this lane soon after `at`, never in two places at once, and again if the drain fails.
   * A drain may also come earlier.
   */
  wake(tx: Tx, lane: string, at: Date): Promise<void>;
  /** Begins no more drains, and resolves when those under way have ended. */
  stop(): Promise<void>;
}

/** Timers stand still while a machine sleeps, so a long wait is taken in steps, each checked against the clock. */
const LONGEST_STEP_MS = 15_000;
const RETRY_MS = 1000;

interface LaneState {
  dueAt: number;
  timer?: NodeJS.Timeout;
  draining?: Promise<void>;
}

/** The engine of one machine: timers in this process. It needs no leases, since only one daemon can hold the state. */
export function createLocalEngine({ log }: { log: Log }): Engine {
  const lanes = new Map<string, LaneState>();
  let drain: Drain | undefined;

  function schedule(lane: string, at: number): void {
    const state = lanes.get(lane) ?? { dueAt: Infinity };
    state.dueAt = Math.min(state.dueAt, at);
    lanes.set(lane, state);
    advance(lane, state);
  }

  function advance(lane: string, state: LaneState): void {
    if (!drain || state.draining) return;
    clearTimeout(state.timer);
    const wait = state.dueAt - Date.now();
    if (wait === Infinity) {
      lanes.delete(lane);
    } else if (wait > 0) {
      state.timer = setTimeout(advance, Math.min(wait, LONGEST_STEP_MS), lane, state);
    } else {
      state.dueAt = Infinity;
      state.draining = drainOnce(drain, lane).then((next) => {
        state.draining = undefined;
        schedule(lane, next);
      });
    }
  }

  async function drainOnce(run: Drain, lane: string): Promise<number> {
    try {
      return (await run(lane, new AbortController().signal))?.getTime() ?? Infinity;
    } catch (err) {
      log.error({ err, lane }, "lane could not be drained");
      return Date.now() + RETRY_MS;
    }
  }

  return {
    async start(run) {
      drain = run;
      for (const [lane, state] of lanes) advance(lane, state);
    },
    async wake(tx, lane, at) {
      tx.afterCommit(() => schedule(lane, at.getTime()));
    },
    async stop() {
      drain = undefined;
      for (const { timer } of lanes.values()) clearTimeout(timer);
      await Promise.all([...lanes.values()].map((state) => state.draining));
    },
  };
}
