import type { Log } from "../core/log.ts";

/** Shorter waits are not reported, which saves their writes. */
const EXPLAIN_AFTER_MS = 500;

/** The lanes of one kind that this node is draining. One that has stepped aside is in `busy`, and not in `holders`. */
export interface Occupancy {
  count: number;
  busy: string[];
  holders: string[];
}

/** Orders the lanes that wait for a place. It is asked only while some may, so it costs nothing otherwise. */
export interface Line {
  /** The lane that is to have the next place, of those that are due and not busy. */
  next(occupancy: Occupancy): Promise<string | undefined>;
  /** All places have been taken for a while, and lanes may be waiting. */
  explain(occupancy: Occupancy): Promise<void>;
}

export interface Place {
  /**
   * Lets another lane have the place until the result is disposed of. The work then goes on at once, even if that makes
   * one too many, and nothing new begins until there is room again.
   */
  stepAside(): Disposable;
}

export type Places = ReturnType<typeof createPlaces>;

/** Counts the places in which lanes of one kind are drained on this node. An engine fills them. */
export function createPlaces({ count, line, log }: { count: number; line?: Line; log: Log }) {
  const taken = new Set<{ lane: string; absences: number }>();
  let holding = 0;
  let onFree = () => {};
  let explaining: NodeJS.Timeout | undefined;
  let explained = Promise.resolve();

  const occupancy = (): Occupancy => ({
    count,
    busy: [...taken].map(({ lane }) => lane),
    holders: [...taken].flatMap(({ lane, absences }) => (absences === 0 ? lane : [])),
  });
  const warn = (err: unknown) => void log.warn({ err }, "the lanes that wait could not be looked at");

  function free(): void {
    holding--;
    onFree();
  }

  /** One at a time, since a long line takes a while. */
  function explain(): void {
    explained = explained.then(async () => {
      if (!explaining) return;
      explaining = undefined;
      await line?.explain(occupancy()).catch(warn);
    });
  }

  return {
    count,
    hasLine: line !== undefined,
    room: () => count - holding,

    /** Sets whom to tell when a place has come free. */
    onFree(listener: () => void): void {
      onFree = listener;
    },

    /** The lane that is to go next. Undefined without a line: the oldest then goes first. */
    next: async () => line?.next(occupancy()).catch(warn),

    /** Tells whether any lane may be waiting now. */
    setWaiting(isWaiting: boolean): void {
      if (!isWaiting) clearTimeout(explaining);
      explaining = isWaiting && line ? (explaining ?? setTimeout(explain, EXPLAIN_AFTER_MS).unref()) : undefined;
    },

    /** Takes a place for one drain, until the result is disposed of. */
    occupy(lane: string): Place & Disposable {
      const place = { lane, absences: 0 };
      taken.add(place);
      holding++;
      return {
        stepAside() {
          if (place.absences++ === 0 && taken.has(place)) free();
          const absence = new DisposableStack();
          absence.defer(() => {
            if (--place.absences === 0 && taken.has(place)) holding++;
          });
          return absence;
        },
        [Symbol.dispose]() {
          if (taken.delete(place) && place.absences === 0) free();
        },
      };
    },
  };
}
