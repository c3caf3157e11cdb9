import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { hasCode, messageOf } from "../../core/errors.ts";
import type { Job as StoredJob } from "../../schedules/jobs.ts";
import { checkSchedule, explainSchedule } from "../../schedules/schedule.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { Job, JobDraft, ScheduleInWords } from "./shapes.ts";

const Changes = JobDraft.omit({ id: true })
  .extend({ enabled: z.boolean(), subject: z.string().nullable(), deliverTo: slug.nullable() })
  .partial()
  .strict();

async function describe(job: StoredJob): Promise<Job> {
  const { words, nextRuns } = await explainSchedule(job.schedule);
  return { ...job, words, nextRuns: job.enabled ? nextRuns : [] };
}

export function jobRoutes({ jobs }: Uses<"jobs">): Route[] {
  return [
    route("GET /api/jobs", {
      summary: "List jobs",
      answer: z.object({ jobs: z.array(Job) }),
      handle: async () => ({
        jobs: await Promise.all((await jobs.list()).map(describe)),
      }),
    }),
    route("GET /api/jobs/:id", {
      summary: "Describe a job, or say why it is not in service",
      answer: z.object({ job: Job }),
      handle: async ({ params: { id } }) => ({ job: await describe(await jobs.get(id)) }),
    }),
    route("POST /api/jobs", {
      summary: "Write a job note, or rewrite the one with this id",
      body: JobDraft,
      answer: ok({ job: Job }),
      async handle({ body }) {
        await jobs.save({ ...body, hops: 0 }, { kind: "owner" });
        return { ok: true, job: await describe(await jobs.get(body.id)) };
      },
    }),
    route("PATCH /api/jobs/:id", {
      summary: "Change or pause a job. It goes on answering where it did, and null removes a field",
      body: Changes,
      answer: ok({ job: Job }),
      async handle({ params: { id }, body }) {
        const old = await jobs.get(id);
        const { subject, deliverTo, ...job } = { ...old, ...body };
        const threadId = job.channel === old.channel ? old.threadId : undefined;
        await jobs.save(
          { ...job, threadId, subject: subject ?? undefined, deliverTo: deliverTo ?? undefined },
          { kind: "owner" },
        );
        return { ok: true, job: await describe(await jobs.get(id)) };
      },
    }),
    route("POST /api/schedule-previews", {
      summary: "Put a schedule into words, with its next runs, or say what is wrong with it",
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
      summary: "Run a job now",
      answer: ok({ id: z.string(), status: z.string().optional(), messageId: z.string().optional() }),
      async handle({ params: { id } }) {
        const messageId = await jobs.runNow(id);
        return {
          ok: messageId !== undefined,
          id,
          status: messageId ? "ok" : (await jobs.get(id)).lastStatus,
          messageId,
        };
      },
    }),
    route("DELETE /api/jobs/:id", {
      summary: "Delete a job and its note",
      answer: ok({ id: z.string(), removed: z.boolean() }),
      async handle({ params: { id } }) {
        await jobs.remove(id);
        return { ok: true, id, removed: true };
      },
    }),
  ];
}
