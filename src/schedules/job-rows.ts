import { sql } from "kysely";
import { latestReplyTo } from "../conversations/replies.ts";
import type { TurnEvent } from "../core/events.ts";
import type { JobSpec } from "../core/job.ts";
import { describeReason } from "../core/reasons.ts";
import { oneLine } from "../core/text.ts";
import { type Db, type Row, startsWith } from "../db/database.ts";
import { senderOf } from "./job-message.ts";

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

/** A job's latest runs, each with its answer. One whose `when` found nothing has left no message, and is not among them. */
export async function listRuns(db: Db, job: Job, limit: number) {
  const runs = await db
    .selectFrom("messages")
    .select(["id", "channel", "thread_id", "state", "reason_json", "created_at"])
    // SQLite uses a partial index only for a literal.
    .where("source", "=", sql.lit("job"))
    .where((row) => row.and({ sender: senderOf(job), audience: job.audience }))
    .where("created_at", ">=", job.createdAt)
    .orderBy("seq", "desc")
    .limit(limit)
    .execute();
  return Array.fromAsync(runs, async ({ id, channel, thread_id, state, reason_json, created_at }) => {
    const reply = await latestReplyTo(db, id);
    const answer = reply && { id: reply.id, channel: reply.channel, preview: oneLine(reply.text, 140) };
    return {
      id,
      channel,
      threadId: thread_id,
      ts: created_at,
      state: state ?? undefined,
      ...describeReason(reason_json),
      answer,
      undelivered: await whyUndelivered(db, id),
    };
  });
}

export const notDelivered = (channel: string, why: string) => `The answer did not reach ${channel}. ${why}`;

/** Why the latest message about a run did not reach its chat. Undefined if it did. */
async function whyUndelivered(db: Db, runId: string): Promise<string | undefined> {
  const rows = await db
    .selectFrom("events")
    .select("event_json")
    .where("message_id", "=", runId)
    .where(startsWith("event_json", '{"kind":"delivery"'))
    .orderBy("seq")
    .execute();
  const last = rows
    .map(({ event_json }): Extract<TurnEvent, { kind: "delivery" }> => JSON.parse(event_json))
    .findLast(({ target }) => !target.startsWith("vault:"));
  return last?.error && notDelivered(last.target, last.error);
}
