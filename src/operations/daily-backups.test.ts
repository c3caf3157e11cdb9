import { expect, test } from "vitest";
import { isBackupDue, surplusBackups } from "./daily-backups.ts";

const DAY = 24 * 3600_000;
const at = (day) => (1000 + day) * DAY;

/** The days of the backups that are left after a look on each of these days, when three are kept. */
function keptAfter(days) {
  let kept = [];
  for (const day of days) {
    if (!isBackupDue(kept.map(at), at(day))) continue;
    const surplus = surplusBackups([...kept, day].map(at), 3);
    kept = [...kept, day].filter((_, place) => !surplus.includes(place));
  }
  return kept;
}

test.each([
  ["one a day", [1, 1.5, 2, 3, 3.9, 4], [2, 3, 4]],
  ["a clock that is ahead", [1, 2, 3, 400], [1, 2, 3, 400]],
  ["one that was ahead", [1, 2, 3, 400, 3.5, 4], [1, 2, 3, 4]],
  ["one that was behind", [1, 2, 3, -400, 3.5, 4], [1, 2, 3, 4]],
  ["one that jumps again and again", [1, 2, 3, 400, 3.1, 400.1, 3.2, 400.2], [1, 2, 3, 400]],
  ["one that is ahead twice, by different amounts", [1, 2, 3, 400, 3.1, 200], [1, 2, 3, 200]],
  ["the days after a jump", [1, 2, 3, 400, 4, 5], [3, 4, 5]],
  ["one that stays set back", [401, 402, 403, 1, 2, 3], [1, 2, 3]],
  ["a machine that runs once a week", [7, 14, 21, 28, 35, 42], [21, 28, 35, 42]],
])("the backups that stay with %s", (_, days, kept) => {
  expect(keptAfter(days)).toEqual(kept);
});
