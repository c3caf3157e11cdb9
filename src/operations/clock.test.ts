import { expect, test } from "vitest";
import { withReading } from "./clock.ts";

const HOUR = 3600_000;
const hours = (from, to) => Array.from({ length: to - from + 1 }, (_, hour) => from + hour);

test.each([
  ["the first reading, at first", hours(0, 30), 0],
  ["a reading once it has held for a day", hours(0, 50), 24],
  ["no reading of a jump ahead that lasts less", [...hours(0, 23), ...hours(9000, 9020), ...hours(44, 70)], 44],
  ["no reading of a jump back that lasts less", [...hours(0, 50), ...hours(-9000, -8980), 72], 24],
  ["a clock that stays ahead", [0, ...hours(9000, 9048)], 9023],
  ["a clock that stays behind", [9000, ...hours(0, 24)], 0],
  ["nothing new while two nodes disagree", hours(0, 99).flatMap((hour) => [hour, hour + 9000]), 0],
  ["no sooner for two nodes that agree", hours(0, 47).flatMap((hour) => [hour, hour]), 0],
])("with a reading for each hour of running, what is trusted is %s", (_, readings, trusted) => {
  const record = readings.reduce((before, hour) => withReading(before, hour * HOUR, HOUR), undefined);
  expect(record.trusted / HOUR).toBe(trusted);
});
