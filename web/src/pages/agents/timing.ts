import type { Job } from "../../../../src/http/api/shapes.ts";

type Schedule = Job["schedule"];

export const REPEATS = {
  daily: "Every day",
  weekdays: "Monday to Friday",
  weekly: "Once a week",
  hourly: "Every hour",
  once: "Just once",
  custom: "A cron pattern",
};

export const WEEKDAYS = {
  1: "Monday",
  2: "Tuesday",
  3: "Wednesday",
  4: "Thursday",
  5: "Friday",
  6: "Saturday",
  7: "Sunday",
};

/** A schedule as the form holds it. */
export interface Timing {
  repeat: keyof typeof REPEATS;
  time: string;
  weekday: string;
  at: string;
  cron: string;
  tz: string;
}

export function timingOf({ cron = "", at = "", tz = "" }: Schedule): Timing {
  const timing = { time: "09:00", weekday: "1", at, cron, tz };
  if (at) return { ...timing, repeat: "once" };
  if (cron === "0 * * * *") return { ...timing, repeat: "hourly" };
  const [, minute, hour, days] = /^(\d\d?) (\d\d?) \* \* (\*|1-5|[1-7])$/.exec(cron) ?? [];
  if (!minute || !hour || !days) return { ...timing, repeat: "custom" };
  const time = `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
  if (days === "*" || days === "1-5") return { ...timing, time, repeat: days === "*" ? "daily" : "weekdays" };
  return { ...timing, time, weekday: days, repeat: "weekly" };
}

export function scheduleOf({ repeat, time, weekday, at, cron, tz }: Timing): Schedule {
  const zone = tz.trim() || undefined;
  if (repeat === "once") return { at, tz: zone };
  const clock = time.split(":").map(Number).reverse().join(" ");
  const patterns = {
    daily: `${clock} * * *`,
    weekdays: `${clock} * * 1-5`,
    weekly: `${clock} * * ${weekday}`,
    hourly: "0 * * * *",
    custom: cron.trim(),
  };
  return { cron: patterns[repeat], tz: zone };
}
