import { canonical, canonicalKey, JOB_FIELDS } from "../agents/fields.ts";
import { record } from "../agents/lenient.ts";
import { channelAccess, requireChannel, requireChannelIn } from "../agents/routing.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { JobSpec } from "../core/job.ts";
import { MAX_TEXT_BYTES } from "../core/message.ts";
import { parse } from "../core/parse.ts";
import { AWAITS_OWNER, type Note } from "../core/ports/vault.ts";
import type { Db } from "../db/database.ts";
import { checkSchedule } from "./schedule.ts";

/** Reads a job note, or throws an error that names the field. Only the owner may have it run a command, or send an answer where the agent may not post. */
export async function readJob(
  db: Db,
  note: Pick<Note, "id" | "content" | "metadata" | "createdAt">,
  { vault, byOwner, audience }: { vault: string; byOwner: boolean; audience: string },
): Promise<JobSpec> {
  const known = Object.fromEntries(
    Object.entries(note.metadata).filter(([key]) => Object.hasOwn(JOB_FIELDS, canonicalKey(key))),
  );
  const { jobId, jobName, cron, at, tz, subject, deliverTo, when, madeBy, ...fields } = parse(
    record(JOB_FIELDS),
    known,
    "The job",
    "invalid_schedule",
  );
  checkSchedule({ cron, at, tz });
  if (note.content.trim() === "" || Buffer.byteLength(note.content) > MAX_TEXT_BYTES) {
    throw new TandemError("invalid_schedule", `"message" must be some text, of at most 1 MB.`);
  }
  const channel = fields.channel ?? fields.agent;
  if (!channel) throw new TandemError("invalid_schedule", `"agent" is required.`);
  const field = fields.channel ? "channel" : "agent";
  const { agent } = await requireChannel(db, channel, field);
  if (audience === FIRST_OWNER) await requireChannelIn(db, vault, channel, field);
  if (deliverTo) await requireChannel(db, deliverTo, "deliverTo");
  if (deliverTo && !byOwner && !(agent && (await channelAccess(db, agent, deliverTo)) === "write")) {
    throw new TandemError(
      "forbidden",
      `"deliverTo" is ${deliverTo}, where the agent may not post. Have the owner save this job.`,
    );
  }
  // The command runs with no model, rule or approval in its way.
  if (when && !byOwner)
    throw new TandemError("forbidden", `Only the owner can write a job that has "when". Have the owner save this one.`);
  const awaitsOwner = fields.enabled && Boolean(note.metadata[AWAITS_OWNER]);
  return {
    id: jobId ?? note.id,
    name: jobName,
    channel,
    message: note.content,
    schedule: { cron, at, tz },
    createdAt: note.createdAt,
    subject,
    deliverTo,
    when,
    madeBy,
    enabled: fields.enabled && !awaitsOwner,
    awaitsOwner: awaitsOwner || undefined,
    threadId: fields.thread,
    person: fields.person,
    originId: fields.origin,
    hops: fields.hops,
  };
}

/** Whether a job's note asks for it to run. */
export function isEnabled(metadata: Note["metadata"]): boolean {
  return JOB_FIELDS.enabled.safeParse(canonical(metadata).enabled).data !== false;
}

export function jobMetadata(job: Omit<JobSpec, "message">, agent: string): Record<string, string | null> {
  const {
    id,
    channel,
    schedule,
    enabled,
    createdAt,
    subject,
    deliverTo,
    when,
    madeBy,
    threadId,
    person,
    originId,
    hops,
  } = job;
  const { cron, at, tz } = schedule;
  const unsettable = {
    jobName: job.name,
    cron,
    at,
    tz,
    subject,
    deliverTo,
    when,
    madeBy,
    thread: threadId,
    person,
    origin: originId,
    hops: hops > 0 ? String(hops) : undefined,
  };
  return {
    jobId: id,
    agent,
    channel,
    enabled: String(enabled),
    [AWAITS_OWNER]: null,
    createdAt,
    ...Object.fromEntries(Object.entries(unsettable).map(([key, value]) => [key, value ?? null])),
  };
}
