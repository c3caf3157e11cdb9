import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { type Route, route } from "../route.ts";
import type { Services } from "../services.ts";
import { ok } from "./shapes.ts";

const Draft = z.object({
  id: slug,
  channel: slug,
  message: z.string(),
  schedule: z.strictObject({ cron: z.string().optional(), at: z.string().optional(), tz: z.string().optional() }),
  enabled: z.boolean().default(true),
  subject: z.string().optional(),
  deliverTo: slug.optional(),
});

const Job = Draft.extend({
  noteId: z.string(),
  createdAt: z.string(),
  nextRunAt: z.string().optional(),
  lastRunAt: z.string().optional(),
  lastStatus: z.string().optional(),
});

export function jobRoutes({ jobs, settled }: Services): Route[] {
  return [
    route(
      {
        method: "get",
        path: "/api/jobs",
        summary: "List jobs",
        scope: "agent:admin",
        answer: z.object({ jobs: z.array(Job) }),
      },
      async () => ({
        jobs: await jobs.list(),
      }),
    ),
    route(
      {
        method: "post",
        path: "/api/jobs",
        summary: "Write a job note, or rewrite the one with this id",
        scope: "agent:admin",
        body: Draft,
        answer: ok({ job: Job }),
      },
      async ({ body }) => {
        await jobs.save({ ...body, hops: 0 }, { kind: "owner" });
        await settled();
        return { ok: true, job: await jobs.get(body.id) };
      },
    ),
    route(
      {
        method: "post",
        path: "/api/jobs/:id/run",
        summary: "Run a job now",
        scope: "agent:admin",
        answer: ok({ id: z.string(), status: z.string().optional(), messageId: z.string().optional() }),
      },
      async ({ params: { id } }) => {
        const messageId = await jobs.runNow(id);
        return {
          ok: messageId !== undefined,
          id,
          status: messageId ? "ok" : (await jobs.get(id)).lastStatus,
          messageId,
        };
      },
    ),
    route(
      {
        method: "delete",
        path: "/api/jobs/:id",
        summary: "Delete a job and its note",
        scope: "agent:admin",
        answer: ok({ id: z.string(), removed: z.boolean() }),
      },
      async ({ params: { id } }) => {
        await jobs.remove(id);
        await settled();
        return { ok: true, id, removed: true };
      },
    ),
  ];
}
