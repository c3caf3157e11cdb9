import type { Schedule } from "../core/job.ts";
import { nextSlot } from "./schedule.ts";

const RUNS_SHOWN = 3;

/** A valid schedule in words, with its next few runs. */
export async function explainSchedule(schedule: Schedule): Promise<{ words: string; nextRuns: string[] }> {
  const nextRuns: string[] = [];
  let slot = nextSlot(schedule, new Date());
  for (; slot && nextRuns.length < RUNS_SHOWN; slot = nextSlot(schedule, slot)) nextRuns.push(slot.toISOString());
  const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: schedule.tz }).resolvedOptions();
  const words = schedule.cron === undefined ? onceInWords(schedule) : await cronInWords(schedule.cron);
  return { words: `${words} (${timeZone})`, nextRuns };
}

function onceInWords(schedule: Schedule): string {
  const at = nextSlot(schedule, new Date(-8.64e15));
  return `Once, on ${at?.toLocaleString("en-GB", { dateStyle: "full", timeStyle: "short", timeZone: schedule.tz })}`;
}

async function cronInWords(cron: string): Promise<string> {
  const { toString: inWords } = (await import("cronstrue")).default;
  try {
    return inWords(cron.toLowerCase(), { use24HourTimeFormat: true, verbose: true });
  } catch {
    // The scheduler reads a few patterns that have no wording.
    return `On the pattern ${cron}`;
  }
}
