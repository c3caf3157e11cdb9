import type { Log } from "../core/log.ts";
import type { Tx } from "../db/database.ts";
import type { Place, Places } from "./places.ts";

/** The part of a lane's name before its first `:`, which picks the worker. */
export const kindOf = (lane: string) => lane.split(":")[0] ?? "";

/**
 * Works on what is due in a lane, and says when the lane next needs attention, if ever.
 * `lost` aborts when the lane may be about to be drained elsewhere.
 */
export type Drain = (lane: string, lost: AbortSignal, place: Place) => Promise<Date | undefined>;

/** Decides where and when lanes are drained. The work itself is rows in our own tables. */
export interface Engine {
  /** `places` has the kinds of lane that are served here, each with the places that its lanes are drained in. */
  start(drain: Drain, places: Record<string, Places>): Promise<void>;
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

/** The lanes of one kind that are due, in order of arrival. */
interface Queue {
  places: Places;
  due: Map<string, LaneState>;
  isFilling?: boolean;
}

/** The engine of one machine: timers in this process. It needs no leases, since only one daemon can hold the state. */
export function createLocalEngine({ log }: { log: Log }): Engine {
  const lanes = new Map<string, LaneState>();
  const queues = new Map<string, Queue>();
  let drain: Drain | undefined;

  function schedule(lane: string, at: number): void {
    const state = lanes.get(lane) ?? { dueAt: Infinity };
    state.dueAt = Math.min(state.dueAt, at);
    lanes.set(lane, state);
    advance(lane, state);
  }

  function advance(lane: string, state: LaneState): void {
    const queue = queues.get(kindOf(lane));
    if (!drain || !queue || state.draining) return;
    clearTimeout(state.timer);
    const wait = state.dueAt - Date.now();
    if (wait === Infinity) {
      lanes.delete(lane);
    } else if (wait > 0) {
      state.timer = setTimeout(advance, Math.min(wait, LONGEST_STEP_MS), lane, state);
    } else {
      queue.due.set(lane, state);
      void fill(queue);
    }
  }

  async function fill(queue: Queue): Promise<void> {
    const { places, due } = queue;
    if (queue.isFilling) return;
    queue.isFilling = true;
    while (drain && due.size > 0 && places.room() > 0) {
      const chosen = places.hasLine && due.size > places.room() ? await places.next() : undefined;
      const [lane = ""] = chosen && due.has(chosen) ? [chosen] : due.keys();
      const state = due.get(lane);
      if (state && drain && places.room() > 0) begin(drain, queue, lane, state);
    }
    queue.isFilling = false;
    places.setWaiting(drain !== undefined && due.size > 0);
  }

  function begin(run: Drain, { places, due }: Queue, lane: string, state: LaneState): void {
    due.delete(lane);
    state.dueAt = Infinity;
    const place = places.occupy(lane);
    state.draining = drainOnce(run, lane, place).then((next) => {
      // The lane's next work joins the line before the place comes free, so that it has its chance at it.
      using _ = place;
      state.draining = undefined;
      schedule(lane, next);
    });
  }

  async function drainOnce(run: Drain, lane: string, place: Place): Promise<number> {
    try {
      return (await run(lane, new AbortController().signal, place))?.getTime() ?? Infinity;
    } catch (err) {
      log.error({ err, lane }, "lane could not be drained");
      return Date.now() + RETRY_MS;
    }
  }

  return {
    async start(run, served) {
      drain = run;
      for (const [kind, places] of Object.entries(served)) {
        const queue = { places, due: new Map<string, LaneState>() };
        queues.set(kind, queue);
        places.onFree(() => void fill(queue));
      }
      for (const [lane, state] of lanes) advance(lane, state);
    },
    async wake(tx, lane, at) {
      tx.afterCommit(() => schedule(lane, at.getTime()));
    },
    async stop() {
      drain = undefined;
      for (const { places } of queues.values()) places.setWaiting(false);
      for (const { timer } of lanes.values()) clearTimeout(timer);
      await Promise.all([...lanes.values()].map((state) => state.draining));
    },
  };
}
