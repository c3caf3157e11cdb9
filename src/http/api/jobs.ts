import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { only } from "../../core/audience.ts";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { Line } from "../../core/message.ts";
import { audiencesOf, type Principal, personOf } from "../../core/principal.ts";
import { createTimeSlicer } from "../../core/time-slices.ts";
import { checkJobLimits } from "../../schedules/job-limits.ts";
import type { Job as StoredJob } from "../../schedules/job-rows.ts";
import { jobIdFor } from "../../schedules/jobs.ts";
import { checkSchedule, explainSchedule } from "../../schedules/schedule.ts";
import { writerOf } from "../../vault/callers.ts";
import { count, ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { Job, JobDraft, JobRun, ScheduleInWords } from "./shapes.ts";

const Changes = JobDraft.omit({ id: true, person: true })
  .extend({
    enabled: z.boolean(),
    name: Line.nullable(),
    subject: z.string().nullable(),
    deliverTo: slug.nullable(),
    when: z.string().nullable(),
  })
  .partial()
  .strict();

async function describe({ person: _, ...job }: StoredJob): Promise<Job> {
  const { words, nextRuns } = await explainSchedule(job.schedule);
  return { ...job, words, nextRuns: job.enabled ? nextRuns : [] };
}

export function jobRoutes({ jobs, chatAccess, people }: Uses<"jobs" | "chatAccess" | "people">): Route[] {
  const find = (principal: Principal, id: string) => jobs.get(id, audiencesOf(principal));

  async function save(principal: Principal, job: Parameters<typeof jobs.save>[0]) {
    if (job.enabled || principal.isMember) await chatAccess.requireWritable(job.audience, job);
    if (principal.isMember && job.enabled)
      checkJobLimits("A member", await jobs.list(only(job.audience)), { ...job, id: jobIdFor(job.audience, job.id) });
    return { ok: true, job: await describe(await jobs.save(job, writerOf(principal))) };
  }

  return [
    route("GET /api/jobs", {
      summary: "List jobs",
      memberScope: "agent:read",
      answer: z.object({ jobs: z.array(Job) }),
      async handle({ principal }) {
        const giveWay = createTimeSlicer();
        const described = [];
        for (const job of await jobs.list(audiencesOf(principal))) {
          await giveWay();
          described.push(await describe(job));
        }
        return { jobs: described };
      },
    }),
    route("GET /api/jobs/:id", {
      summary: "Describe a job, or say why it is not in service",
      memberScope: "agent:read",
      answer: z.object({ job: Job }),
      handle: async ({ params: { id }, principal }) => ({ job: await describe(await find(principal, id)) }),
    }),
    route("GET /api/jobs/:id/runs", {
      summary: "List a job's latest runs, each with its answer",
      memberScope: "agent:read",
      query: z.object({ limit: count(20, 100) }),
      answer: z.object({ runs: z.array(JobRun) }),
      handle: async ({ params: { id }, query, principal }) => ({
        runs: await jobs.runsOf(await find(principal, id), query.limit),
      }),
    }),

    route("POST /api/jobs", {
      summary: "Write a job note, or rewrite the one with this id",
      memberScope: "agent:send",
      body: JobDraft,
      answer: ok({ job: Job }),
      async handle({ body: { person, ...job }, principal }) {
        if (person !== undefined && principal.isMember)
          throw new TandemError("forbidden", `Only an owner can set "person". Leave it out.`);
        const audience = person === undefined ? personOf(principal) : (await people.require(person)).id;
        return save(principal, { ...job, audience, hops: 0 });
      },
    }),
    route("PATCH /api/jobs/:id", {
      summary: "Change or pause a job. It goes on answering where it did, and null removes a field",
      memberScope: "agent:send",
      body: Changes,
      answer: ok({ job: Job }),
      async handle({ params: { id }, body, principal }) {
        const old = await find(principal, id);
        const { name, subject, deliverTo, when, ...job } = { ...old, ...body };
        const threadId = job.channel === old.channel ? old.threadId : undefined;
        return save(principal, {
          ...job,
          threadId,
          name: name ?? undefined,
          subject: subject ?? undefined,
          deliverTo: deliverTo ?? undefined,
          when: when ?? undefined,
        });
      },
    }),
    route("POST /api/schedule-previews", {
      summary: "Put a schedule into words, with its next runs, or say what is wrong with it",
      memberScope: "agent:send",
      body: JobDraft.shape.schedule,
      answer: ScheduleInWords.partial().extend({ problem: z.string().optional() }),
      async handle({ body }) {
        try {
          checkSchedule(body);
        } catch (error) {
          if (!hasCode(error, "invalid_schedule")) throw error;
          return { problem: messageOf(error) };
        }
        return explainSchedule(body);
      },
    }),
    route("POST /api/jobs/:id/run", {
      summary: "Run a job now. Its `when` is waited for, and there is no message unless that succeeds",
      memberScope: "agent:send",
      answer: ok({ id: z.string(), status: z.string().optional(), messageId: z.string().optional() }),
      async handle({ params: { id }, principal }) {
        const messageId = await jobs.runNow(await find(principal, id));
        const status = messageId ? "ok" : (await find(principal, id)).lastStatus;
        return { ok: !status?.startsWith("error"), id, status, messageId };
      },
    }),
    route("DELETE /api/jobs/:id", {
      summary: "Delete a job and its note",
      memberScope: "agent:send",
      answer: ok({ id: z.string(), removed: z.boolean() }),
      async handle({ params: { id }, principal }) {
        await jobs.remove(await find(principal, id));
        return { ok: true, id, removed: true };
      },
    }),
  ];
}
