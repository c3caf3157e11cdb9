import { expect, test } from "vitest";
import { checkSchedule, isLinedUpTooLate, nextSlot, slotAfterSetBack } from "./schedule.ts";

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

const at = (time) => time && new Date(`2027-${time}Z`);
const [DAILY, ONCE] = [{ cron: "0 9 * * *", tz: "UTC" }, { at: "2027-03-05T09:00Z" }];

test.each([
  ["a daily job comes back from the future", DAILY, "12-01T09:00", { byMs: 1e10 }, "03-05T09:00"],
  ["one that is overdue stays so", DAILY, "03-04T09:00", { byMs: 1e10 }, "03-04T09:00"],
  ["one that has just run is not repeated for a small step", DAILY, "03-06T09:00", { byMs: 120_000 }, "03-06T09:00"],
  ["a one-off that ran early runs at its time", ONCE, undefined, { byMs: 1e10 }, "03-05T09:00"],
  ["one that ran at its true time is not repeated", ONCE, undefined, { byMs: 1e10, isBehind: true }, undefined],
  ["one that waits goes on waiting", ONCE, "03-05T09:00", { byMs: 1e10, isBehind: true }, "03-05T09:00"],
])("after the clock is set back, %s", (_, schedule, linedUp, setBack, slot) => {
  const job = { schedule, nextRunAt: at(linedUp)?.toISOString() };
  expect(slotAfterSetBack(job, at("03-05T08:59"), setBack)).toEqual(at(slot));
});

test.each([
  ["12-01T09:00", true],
  ["03-06T09:00", false],
  ["03-01T09:00", false],
])("a minute before its slot, a daily job that waits for %s is lined up too late: %s", (linedUp, isTooLate) => {
  expect(isLinedUpTooLate({ schedule: DAILY, nextRunAt: at(linedUp).toISOString() }, at("03-05T08:59"))).toBe(
    isTooLate,
  );
});
