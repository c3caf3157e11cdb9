import type { JobSpec } from "../core/job.ts";
import type { Db, Row } from "../db/database.ts";

export interface Job extends JobSpec {
  noteId: string;
  audience: string;
  nextRunAt?: string;
  lastRunAt?: string;
  lastStatus?: string;
}

export const selectJobs = (db: Db) => db.selectFrom("jobs").selectAll();

export const findJobRow = (db: Db, noteId: string) => selectJobs(db).where("note_id", "=", noteId).executeTakeFirst();

export function describeJobRow(row: Row<"jobs">): Job {
  return {
    ...JSON.parse(row.spec_json),
    noteId: row.note_id,
    audience: row.audience,
    nextRunAt: row.next_run_at ?? undefined,
    lastRunAt: row.last_run_at ?? undefined,
    lastStatus: row.last_status ?? undefined,
  };
}

export const specOf = ({ noteId, audience, nextRunAt, lastRunAt, lastStatus, ...spec }: Job): JobSpec => spec;
