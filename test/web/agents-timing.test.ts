import { expect, test } from "vitest";
import { scheduleOf, timingOf } from "../../web/src/pages/agents/timing.ts";

test.for([
  [{ cron: "5 7 * * *" }, "daily"],
  [{ cron: "0 18 * * 1-5", tz: "Asia/Tokyo" }, "weekdays"],
  [{ cron: "30 0 * * 7" }, "weekly"],
  [{ cron: "0 * * * *" }, "hourly"],
  [{ cron: "*/10 9 * * mon" }, "custom"],
  [{ at: "2099-03-05T09:00" }, "once"],
])("%j goes through the form as %s, and comes back the same", ([schedule, repeat]) => {
  expect(timingOf(schedule).repeat).toBe(repeat);
  expect(scheduleOf(timingOf(schedule))).toEqual(schedule);
});
