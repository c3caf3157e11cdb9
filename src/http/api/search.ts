import { z } from "zod";
import { Thread } from "../../core/message.ts";
import { audiencesOf } from "../../core/principal.ts";
import { count, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Query = z.object({ q: z.string().trim().min(1), limit: count(30, 200) });

const Hit = z.object({
  id: z.string(),
  text: z.string(),
  channel: z.string(),
  threadId: z.string().optional(),
  isPosted: z.boolean().optional().describe("Its thread is in another channel, from which it was posted here."),
  ts: z.string(),
  isCut: z.boolean().optional().describe("The hits before it have 8 MiB of text, so this has only its start."),
});

export function searchRoutes({ search, threads }: Uses<"search" | "threads">): Route[] {
  return [
    route("GET /api/search", {
      summary: "Find the threads whose titles hold some words, and the messages that do, in every channel",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      query: Query,
      answer: z.object({ threads: z.array(Thread), hits: z.array(Hit) }),
      async handle({ query: { q, limit }, principal }) {
        const [{ channel }, audiences] = [principal, audiencesOf(principal)];
        return {
          threads: await threads.find(q, { audiences, channel, limit }),
          hits: await search(channel, audiences, q, limit),
        };
      },
    }),

    route("GET /api/channels/:channel/search", {
      summary: "Find the messages that hold some words and quoted phrases, newest first",
      scope: "agent:read",
      memberScope: "agent:read",
      query: Query,
      answer: z.object({ hits: z.array(Hit) }),
      handle: async ({ params, query, principal }) => ({
        hits: await search(params.channel, audiencesOf(principal), query.q, query.limit),
      }),
    }),
  ];
}
