import { z } from "zod";
import { Thread } from "../../core/message.ts";
import type { Principal } from "../../core/principal.ts";
import { count, ok, type Route, route } from "../route.ts";
import { checkChannel } from "../router.ts";
import type { Uses } from "../services.ts";

export function threadRoutes({ threads, warmUp }: Uses<"threads" | "warmUp">): Route[] {
  const checkThread = async (principal: Principal, id: string) =>
    checkChannel(principal, (await threads.get(id)).channel);

  return [
    route("POST /api/channels/:channel/warm", {
      summary: "Start the process that the next message will need, to save that message the wait",
      scope: "agent:send",
      body: z.object({ threadId: z.string().max(200).optional(), subject: z.string().max(200).optional() }),
      handle: ({ params, body }) => warmUp({ ...params, ...body }),
    }),
    route("GET /api/threads", {
      summary: "List threads, the most recently active first",
      scope: "agent:read",
      checksChannel: true,
      query: z.object({
        channel: z.string().optional(),
        limit: count(200, 1000),
        offset: z.coerce.number().int().min(0).default(0),
      }),
      answer: z.object({ threads: z.array(Thread) }),
      async handle({ principal, query: { channel = principal.channel, ...page } }) {
        checkChannel(principal, channel);
        return { threads: await threads.list({ channel, ...page }) };
      },
    }),
    route("GET /api/threads/:id", {
      summary: "Get a thread",
      scope: "agent:read",
      checksChannel: true,
      answer: z.object({ thread: Thread }),
      async handle({ params, principal }) {
        const thread = await threads.get(params.id);
        checkChannel(principal, thread.channel);
        return { thread };
      },
    }),
    route("PATCH /api/threads/:id", {
      summary: "Rename a thread",
      scope: "agent:send",
      checksChannel: true,
      body: z.object({ title: z.string().trim().min(1).max(200) }),
      answer: ok({ thread: Thread }),
      async handle({ params: { id }, body, principal }) {
        await checkThread(principal, id);
        return { ok: true, thread: await threads.rename(id, body.title) };
      },
    }),
    route("POST /api/threads/:id/reset", {
      summary: "Have a thread go on in a new session. Its messages stay",
      scope: "agent:send",
      checksChannel: true,
      answer: ok({ id: z.string() }),
      async handle({ params: { id }, principal }) {
        await checkThread(principal, id);
        await threads.reset({ id });
        return { ok: true, id };
      },
    }),
    route("DELETE /api/threads/:id", {
      summary: "Delete a thread with its messages, notes, files and checkpoint",
      answer: ok({ id: z.string(), removed: z.boolean() }),
      async handle({ params: { id } }) {
        await threads.remove(id);
        return { ok: true, id, removed: true };
      },
    }),
  ];
}
