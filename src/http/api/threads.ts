import { z } from "zod";
import { noSuchThread } from "../../conversations/rows.ts";
import { Thread } from "../../core/message.ts";
import { audiencesOf, isOwner, type Principal, personOf } from "../../core/principal.ts";
import { count, ok, type Route, route } from "../route.ts";
import { checkChannel, checkVisible } from "../router.ts";
import type { Uses } from "../services.ts";
import { WhoseQuery } from "./shapes.ts";

/** Gives a thread, if the caller may see it. */
export const visibleThreadIn = (threads: Uses<"threads">["threads"]) => async (principal: Principal, id: string) => {
  const thread = await threads.get(id);
  checkVisible(principal, thread, noSuchThread(id));
  return thread;
};

const Choice = z
  .string()
  .max(200)
  .optional()
  .describe("default goes back to the agent's. One that can cost more than the agent's takes agent:admin.");

export function threadRoutes({
  threads,
  warmUp,
  chatAccess,
  people,
}: Uses<"threads" | "warmUp" | "chatAccess" | "people">): Route[] {
  const visibleThread = visibleThreadIn(threads);

  return [
    route("POST /api/channels/:channel/warm", {
      summary: "Start the process that the next message will need, to save that message the wait",
      scope: "agent:send",
      memberScope: "agent:send",
      body: z.object({ threadId: z.string().max(200).optional(), subject: z.string().max(200).optional() }),
      async handle({ params, body, principal }) {
        const chat = { ...params, ...body, audience: personOf(principal) };
        await chatAccess.requireWritable(chat.audience, chat);
        await warmUp(chat);
      },
    }),
    route("GET /api/threads", {
      summary: "List threads, the most recently active first",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      query: z.object({
        channel: z.string().optional(),
        person: WhoseQuery,
        main: z
          .stringbool()
          .optional()
          .describe("Only the main threads of single-threaded agents, or only the others."),
        archived: z.stringbool().optional().describe("Only those that are archived, or only the others."),
        limit: count(200, 1000),
        offset: z.coerce.number().int().min(0).default(0),
      }),
      answer: z.object({ threads: z.array(Thread) }),
      async handle({ principal, query: { channel = principal.channel, person, ...page } }) {
        checkChannel(principal, channel);
        const audiences = await people.narrow(audiencesOf(principal), person);
        return { threads: await threads.list({ channel, audiences, ...page }) };
      },
    }),
    route("GET /api/threads/:id", {
      summary: "Get a thread",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      answer: z.object({ thread: Thread }),
      handle: async ({ params, principal }) => ({ thread: await visibleThread(principal, params.id) }),
    }),
    route("PATCH /api/threads/:id", {
      summary: "Change a thread's title, model or effort, or archive it",
      scope: "agent:send",
      memberScope: "agent:send",
      checksChannel: true,
      body: z.object({
        title: z.string().trim().min(1).max(200).optional(),
        model: Choice,
        effort: Choice,
        archived: z.boolean().optional(),
      }),
      answer: ok({ thread: Thread }),
      async handle({ params: { id }, body, principal }) {
        await visibleThread(principal, id);
        return { ok: true, thread: await threads.change(id, body, isOwner(principal)) };
      },
    }),
    route("POST /api/threads/:id/reset", {
      summary: "Have a thread go on in a new session. Its messages stay, as do the agent's memory, notes and workspace",
      scope: "agent:send",
      memberScope: "agent:send",
      checksChannel: true,
      answer: ok({ id: z.string() }),
      async handle({ params: { id }, principal }) {
        await visibleThread(principal, id);
        await threads.reset({ id });
        return { ok: true, id };
      },
    }),
    route("DELETE /api/threads/:id", {
      summary: "Delete a thread with its messages, notes, files, checkpoint and checkout",
      query: z.object({
        force: z.stringbool().optional().describe("Also if its checkout has work that has not been applied."),
      }),
      memberScope: "agent:send",
      checksChannel: true,
      answer: ok({ id: z.string(), removed: z.boolean() }),
      async handle({ params: { id }, query, principal }) {
        await visibleThread(principal, id);
        await threads.remove(id, query);
        return { ok: true, id, removed: true };
      },
    }),
  ];
}
