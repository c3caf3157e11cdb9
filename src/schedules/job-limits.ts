import { TandemError } from "../core/errors.ts";
import type { Job } from "./job-rows.ts";
import { shortestGapMs } from "./schedule.ts";

const MAX_JOBS = 20;
const MIN_GAP_MINUTES = 5;

/** Throws unless an agent or a member, who has the jobs `own`, may also have this one. An owner has no such limits. */
export function checkJobLimits(
  who: "An agent" | "A member",
  own: Job[],
  { id, schedule }: Pick<Job, "id" | "schedule">,
): void {
  if (own.filter((job) => job.nextRunAt && job.id !== id).length >= MAX_JOBS)
    throw new TandemError("limit_reached", `${who} may have ${MAX_JOBS} jobs waiting. Cancel one first.`);
  if (shortestGapMs(schedule) < MIN_GAP_MINUTES * 60_000)
    throw new TandemError("limit_reached", `${who}'s own job may repeat every ${MIN_GAP_MINUTES} minutes at most.`);
}
