// A file does not say who changed it, only when. So a change is the agent's if one of its tools was running then.

/** A tool may begin this long before its event has been read. */
const EVENT_LAG_MS = 250;
/** The kernel stamps files by a clock that is a few ticks behind. */
const CLOCK_LAG_MS = 25;

export type Period = [from: number, to: number];

/** Keeps the periods in which some tool call is running, and not merely waiting. One that goes on has no end yet. */
export function createToolClock(onChange: (now: { isRunning: boolean; isAsking: boolean }) => void) {
  const periods: [from: number, to?: number][] = [];
  const called = new Set<string | undefined>();
  let [asking, decided] = [0, 0];
  /** Whether the latest period rests only on a call's event, so that a question about that call shows it never ran. */
  let isPresumed = false;

  function update(lagMs = CLOCK_LAG_MS): void {
    const last = periods.at(-1);
    // Calls that Claude made together run one by one, so while one waits for its verdict the others wait too.
    const isRunning = decided > 0 || (called.size > 0 && asking === 0);
    if (isRunning === (last?.length === 1)) return;
    if (isRunning) periods.push([Date.now() - lagMs]);
    else if (isPresumed) periods.pop();
    else last?.push(Date.now());
    isPresumed = lagMs === EVENT_LAG_MS;
    onChange({ isRunning, isAsking: asking > 0 });
  }

  return {
    periods,

    onCall(id: string | undefined): void {
      called.add(id);
      update(EVENT_LAG_MS);
    },

    onResult(id: string | undefined): void {
      if (!called.delete(id)) return;
      [decided, isPresumed] = [Math.min(Math.max(0, decided - 1), called.size), false];
      update();
    },

    async whileAsking<Result>(verdict: () => Promise<Result>): Promise<Result> {
      asking++;
      update();
      try {
        return await verdict();
      } finally {
        [asking, decided] = [asking - 1, decided + 1];
        update();
      }
    },
  };
}

/** The time between two snapshots. */
export interface Stretch {
  turnBeganAt: number;
  since: number;
  /** Those that reach into it. */
  periods: Period[];
}

/** When a file last changed, or for a deleted one its folder, and when it was made. */
export interface FileTimes {
  changedAt: number;
  madeAt: number;
}

/**
 * Whose change a file's is. `new` is for contents that the snapshot before did not have under any name. If such a file
 * is older than the turn, it was `moved` in from where no snapshot reaches, and may be the only copy.
 */
export function attribute(
  change: "new" | "changed" | "deleted",
  { changedAt, madeAt }: FileTimes,
  { turnBeganAt, since, periods }: Stretch,
): "agent" | "other" | "moved" {
  // A folder has the time of its last change alone.
  const covers = ([from, to]: Period) => changedAt >= from && (change === "deleted" || changedAt < to + 1);
  // A file keeps its time when its folder is renamed.
  const hasOwnTime = changedAt >= since - CLOCK_LAG_MS;
  if (periods.length === 0 || (hasOwnTime && !periods.some(covers))) return "other";
  return change === "new" && madeAt < turnBeganAt - CLOCK_LAG_MS ? "moved" : "agent";
}
