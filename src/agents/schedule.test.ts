import { expect, test } from "vitest";
import { checkSchedule, nextSlot } from "./schedule.ts";

function slots(schedule, from, count) {
  const slot = count > 0 && nextSlot(schedule, new Date(from));
  return slot ? [slot.toISOString().slice(0, 16), ...slots(schedule, slot, count - 1)] : [];
}

const tz = "America/New_York";

test("a time that comes twice when the clocks go back runs once", () => {
  expect(slots({ cron: "30 1 * * *", tz }, "2026-10-31T12:00Z", 2)).toEqual(["2026-11-01T05:30", "2026-11-02T06:30"]);
  expect(slots({ cron: "30 1 * * *", tz }, "2026-11-01T06:10Z", 1)).toEqual(["2026-11-02T06:30"]);
});

test("a time that is skipped when the clocks go forward still runs that day", () => {
  expect(slots({ cron: "30 2 * * *", tz }, "2027-03-13T12:00Z", 2)).toEqual(["2027-03-14T07:00", "2027-03-15T06:30"]);
});

test("names, nicknames and one-off times are read in the job's zone", () => {
  expect(slots({ cron: "0  9 * JAN mon-fri", tz }, "2027-01-01T20:00Z", 1)).toEqual(["2027-01-04T14:00"]);
  expect(slots({ cron: "@daily", tz }, "2027-01-01T20:00Z", 1)).toEqual(["2027-01-02T05:00"]);
  expect(slots({ at: "2027-03-05 09:00", tz }, 0, 2)).toEqual(["2027-03-05T14:00"]);
  expect(slots({ at: "2027-03-05T09:00+01:00", tz }, 0, 2)).toEqual(["2027-03-05T08:00"]);
});

test.each([
  [{ cron: "* * * * * *" }, "five fields"],
  [{ cron: "0 0 30 2 *" }, "no day"],
  [{ cron: "@reboot" }, "@daily"],
  [{ at: "2027-02-30T09:00" }, "not a time"],
  [{ at: "03/05/2027" }, "not a time"],
  [{ cron: "@daily", at: "2027-03-05T09:00" }, "not both"],
])("%j is refused with the reason", (schedule, reason) => {
  expect(() => checkSchedule(schedule)).toThrow(reason);
});
