const DAY_MS = 24 * 3600_000;
/** A clock that is put right by less than this causes no second backup. */
const SLACK_MS = DAY_MS / 2;

// These take the times at which the daily backups were made, in the order of their making.

/** A backup is due unless one is dated within the past day. So a clock that is set back neither stops nor repeats them. */
export function isBackupDue(times: number[], now: number): boolean {
  return !times.some((time) => time <= now + SLACK_MS && now - time < DAY_MS);
}

/**
 * The places of the backups to remove, once a new one has been made. One that comes after an odd gap may be the work of
 * a wrong clock, so it is kept besides the others, and is the first to go if the next one shows that it was.
 */
export function surplusBackups(times: number[], keep: number): number[] {
  const [previous = Infinity, newest = 0] = times.slice(-2);
  const isUsualGap = newest >= previous && newest - previous < 2 * DAY_MS;
  const isMisdated = (place: number) => {
    const [before = 0, time = 0, after = 0] = [times[place - 1], times[place], times[place + 1]];
    return before <= after && (time < before || time > after);
  };
  const older = [...times.keys()].slice(0, -1);
  const inTurn = [...older.filter(isMisdated), ...older.filter((place) => !isMisdated(place))];
  return inTurn.slice(0, Math.max(times.length - keep - (isUsualGap ? 0 : 1), 0));
}
