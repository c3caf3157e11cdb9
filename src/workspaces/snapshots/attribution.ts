import type { ClaudeEvent } from "../../core/events.ts";

// A file does not say who changed it, only when. So a change is the agent's if one of its tools was running then.

/** A tool may begin this long before its event has been read. */
const EVENT_LAG_MS = 250;
/** The kernel stamps files by a clock that is a few ticks behind. */
const CLOCK_LAG_MS = 25;

export type Period = [from: number, to: number];

/** When a turn began, and when its tools ran. */
export interface ToolTimes {
  beganAt: number;
  periods: Period[];
}

/** Keeps the periods in which some tool call is running, and not merely waiting for a verdict. One that goes on has no end yet. */
export function createToolClock(onChange: () => void) {
  const open = new Set<string | undefined>();
  const periods: [from: number, to?: number][] = [];
  let asking = 0;

  function update(lagMs: number): void {
    const last = periods.at(-1);
    const wasRunning = last !== undefined && last[1] === undefined;
    if (wasRunning === open.size > asking) return;
    if (wasRunning) last[1] = Date.now() + 1;
    else periods.push([Date.now() - lagMs]);
    onChange();
  }

  return {
    periods,

    onEvent(event: ClaudeEvent): void {
      if (event.kind === "tool") open.add(event.id);
      if (event.kind === "tool_result") open.delete(event.id);
      update(EVENT_LAG_MS);
    },

    async whileAsking<Result>(verdict: Promise<Result>): Promise<Result> {
      asking++;
      update(CLOCK_LAG_MS);
      try {
        return await verdict;
      } finally {
        asking--;
        update(CLOCK_LAG_MS);
      }
    },
  };
}

/** When a file last changed, or for a deleted one its folder, and when it was made. */
export interface FileTimes {
  changedAt: number;
  madeAt: number;
}

/**
 * Whose change a file's is. `moved` is a file that is new to the snapshots and older than the turn: it has come from
 * somewhere that they do not cover, so removing it would not put it back.
 */
export function attribute(
  change: "added" | "modified" | "deleted",
  { changedAt, madeAt }: FileTimes,
  { beganAt, periods }: ToolTimes,
): "agent" | "other" | "moved" {
  // A folder has the time of its last change alone.
  const covers = ([from, to]: Period) => changedAt >= from && (change === "deleted" || changedAt <= to);
  // A file keeps its time when its folder is renamed.
  if (changedAt >= beganAt - CLOCK_LAG_MS && !periods.some(covers)) return "other";
  return change === "added" && madeAt < beganAt - CLOCK_LAG_MS ? "moved" : "agent";
}
