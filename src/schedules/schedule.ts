import { Cron } from "croner";
import { z } from "zod";
import { messageOf, TandemError } from "../core/errors.ts";
import type { Schedule, SetBack } from "../core/job.ts";
import { localZone } from "../core/text.ts";

type LinedUp = { schedule: Schedule; nextRunAt?: string };

/** After a smaller step back, the slots that come again have just run. */
const CORRECTION_MS = 10 * 60_000;

const IsoTime = z.iso.datetime({ offset: true, local: true });

/** Throws `invalid_schedule`, with the reason, unless the schedule names a time. */
export function checkSchedule({ cron, at, tz }: Schedule): void {
  if ((cron === undefined) === (at === undefined))
    throw invalid(`A schedule needs either "cron" or "at", and not both.`);
  try {
    new Intl.DateTimeFormat("en", { timeZone: tz });
  } catch {
    throw invalid(`"tz" is ${tz}, which is not a time zone. Use a name such as Europe/Berlin.`);
  }
  if (at !== undefined) return void onceAt(at, tz);
  if (!nextSlot({ cron, tz }, new Date())) throw invalid(`"cron" is ${cron}, which names no day that will ever come.`);
}

/** The first slot after `after`, if there is one. */
export function nextSlot({ cron, at, tz }: Schedule, after: Date): Date | undefined {
  if (cron === undefined) {
    const slot = onceAt(at ?? "", tz);
    return slot > after ? slot : undefined;
  }
  try {
    if (!/^(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|\S+(\s+\S+){4})$/i.test(cron))
      throw new Error("it needs five fields: minute, hour, day, month and weekday, or a word such as @daily");
    return new Cron(cron.replace(/\s+/g, " "), { timezone: tz, mode: "5-part" }).nextRun(after) ?? undefined;
  } catch (error) {
    const problem = messageOf(error).replace(/^\w+: |\.$/g, "");
    throw invalid(`"cron" is ${cron}, which cannot be read: ${problem}. An example is "0 9 * * mon-fri".`);
  }
}

/**
 * A job's next slot once the clock has been set back to `now`. A slot that the clock comes to again runs again, except
 * that of a one-off when the clock is behind: it ran at its true time.
 */
export function slotAfterSetBack(
  { schedule, nextRunAt }: LinedUp,
  now: Date,
  { byMs, isBehind }: SetBack,
): Date | undefined {
  const linedUp = nextRunAt === undefined ? undefined : new Date(nextRunAt);
  if (byMs < CORRECTION_MS) return linedUp;
  const byClock = schedule.at && isBehind ? undefined : nextSlot(schedule, now);
  return linedUp && !(byClock && byClock < linedUp) ? linedUp : byClock;
}

/** Whether a job would pass over a slot on the way to the one that it has lined up. */
export function isLinedUpTooLate({ schedule, nextRunAt }: LinedUp, now: Date): boolean {
  const slot = nextSlot(schedule, new Date(now.getTime() + CORRECTION_MS));
  return slot !== undefined && nextRunAt !== undefined && slot < new Date(nextRunAt);
}

/** The least time between two runs, judged from the next hundred. */
export function shortestGapMs(schedule: Schedule): number {
  checkSchedule(schedule);
  let shortest = Infinity;
  let slot = nextSlot(schedule, new Date());
  for (let runs = 0; slot && runs < 100; runs++) {
    const next = nextSlot(schedule, slot);
    shortest = Math.min(shortest, (next?.getTime() ?? Infinity) - slot.getTime());
    slot = next;
  }
  return shortest;
}

function onceAt(at: string, tz: string | undefined): Date {
  const iso = at.replace(" ", "T").replace(/(T\d\d:\d\d)(?!:)/, "$1:00");
  if (!IsoTime.safeParse(iso).success) {
    throw invalid(`"at" is ${at}, which is not a time. Write it as 2027-03-05T09:00, with or without an offset.`);
  }
  const hasOffset = /(Z|[+-]\d\d:\d\d)$/.test(iso);
  return (hasOffset ? undefined : new Cron(iso, { timezone: tz }).getOnce()) ?? new Date(iso);
}

function invalid(message: string): TandemError {
  return new TandemError("invalid_schedule", message);
}

const RUNS_SHOWN = 3;

/** A valid schedule in words, with its next few runs. */
export async function explainSchedule(schedule: Schedule): Promise<{ words: string; nextRuns: string[] }> {
  const nextRuns: string[] = [];
  let slot = nextSlot(schedule, new Date());
  for (; slot && nextRuns.length < RUNS_SHOWN; slot = nextSlot(schedule, slot)) nextRuns.push(slot.toISOString());
  const timeZone = new Intl.DateTimeFormat("en", { timeZone: schedule.tz }).resolvedOptions().timeZone ?? localZone();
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
