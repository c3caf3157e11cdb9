/**
 * Works on what is due in a lane, and says when the lane next needs attention, if ever.
 * `lost` aborts when the lane may be about to be drained elsewhere.
 */
export type Drain = (lane: string, lost: AbortSignal) => Promise<Date | undefined>;

/** Decides where and when lanes are drained. The work itself is rows in our own tables. */
export interface Engine<Tx> {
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
