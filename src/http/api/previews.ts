import { z } from "zod";
import { baseUrl } from "../base-url.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { visibleThreadIn } from "./threads.ts";

const Preview = z.object({
  port: z.number().describe("Inside the sandbox."),
  url: z
    .string()
    .optional()
    .describe("The caller's own link. It ends with the sandbox, and with their sign-in or token."),
  problem: z.string().optional().describe("Why there is no link, and the fix."),
});
export type Preview = z.infer<typeof Preview>;

export function previewRoutes(services: Uses<"threads" | "previews" | "publicUrl">): Route[] {
  const visibleThread = visibleThreadIn(services.threads);
  return [
    route("GET /api/threads/:id/previews", {
      summary: "List the web servers that a thread's agent has running, each with a link",
      // A link can also change what the server holds.
      scope: "agent:send",
      memberScope: "agent:send",
      checksChannel: true,
      query: z.object({ for: z.enum(["here", "public"]).default("here").describe("public: for another device.") }),
      answer: z.object({ previews: z.array(Preview) }),
      async handle({ params, query, principal, request }) {
        const base = query.for === "here" ? new URL(baseUrl(request, services)) : undefined;
        return { previews: await services.previews.list(await visibleThread(principal, params.id), principal, base) };
      },
    }),
  ];
}
