/** Works through what is due in a lane, and says when the lane next needs attention, if ever. */
export type Drain = (lane: string) => Promise<Date | undefined>;

/** Decides where and when lanes are drained. The work itself is rows in our own tables. */
export interface Engine<Tx> {
  start(drain: Drain): Promise<void>;
  /**
   * If `tx` commits: drain this lane soon after `at`, never in two places at once, and again if the drain fails.
   * A drain may also come earlier.
   */
  wake(tx: Tx, lane: string, at: Date): Promise<void>;
  /** Begins no more drains, and resolves when those under way have ended. */
  stop(): Promise<void>;
}
