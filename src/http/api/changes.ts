import { z } from "zod";
import { Applied, Changes, Pushed, Reverted, Undone } from "../../core/ports/changes.ts";
import { type Principal, personOf } from "../../core/principal.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";
import { visibleThreadIn } from "./threads.ts";

const Commit = z.strictObject({
  message: z
    .string()
    .trim()
    .min(1)
    .max(10_000)
    .optional()
    .describe("For what the agent has not committed. By default, the thread's title."),
  revision: z.string().optional().describe("From the list of changes. If they differ by now, nothing happens."),
});

export function changeRoutes({ threads, review, chatAccess }: Uses<"threads" | "review" | "chatAccess">): Route[] {
  const visibleThread = visibleThreadIn(threads);

  async function requireWritable(principal: Principal, threadId: string): Promise<void> {
    const { channel } = await visibleThread(principal, threadId);
    await chatAccess.requireWritable(personOf(principal), { channel, threadId });
  }

  return [
    route("GET /api/threads/:id/changes", {
      summary: "List the files that a thread, or one of its turns, has changed, with their diffs",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      query: z.object({
        message: z.string().optional().describe("Only the turn that answered this message."),
        path: z.string().optional().describe("Only this file, with its diff however long that is."),
      }),
      answer: Changes,
      async handle({ params: { id }, query: { message, path }, principal }) {
        await visibleThread(principal, id);
        return review.list(id, { messageId: message, path, withHostDiffs: !principal.isMember });
      },
    }),
    route("POST /api/threads/:id/changes/apply", {
      summary:
        "Merge a checkout's changes into the owner's folder. A 409 names the `conflicts`, and nothing has changed",
      body: Commit.extend({
        force: z.boolean().optional().describe("Also changes to files that git or Claude Code runs."),
      }),
      answer: ok(Applied.shape),
      async handle({ params: { id }, body, principal }) {
        await visibleThread(principal, id);
        return { ok: true, ...(await review.apply(id, body)) };
      },
    }),
    route("POST /api/threads/:id/changes/push", {
      summary: "Push a checkout's changes as the thread's branch, and give the link for a pull request",
      body: Commit,
      answer: ok(Pushed.shape),
      async handle({ params: { id }, body, principal }) {
        await visibleThread(principal, id);
        return { ok: true, ...(await review.push(id, body)) };
      },
    }),
    route("POST /api/threads/:id/changes/discard", {
      summary: "Remove a thread's checkout, or take back all that it has changed in place",
      scope: "agent:send",
      memberScope: "agent:send",
      checksChannel: true,
      answer: ok(Reverted.shape),
      async handle({ params: { id }, principal }) {
        await requireWritable(principal, id);
        return { ok: true, ...(await review.discard(id)) };
      },
    }),
    route("POST /api/threads/:id/undo", {
      summary: "Take back the changes to files and notes of the latest turn that used tools and is not undone",
      scope: "agent:send",
      memberScope: "agent:send",
      checksChannel: true,
      answer: ok(Undone.shape),
      async handle({ params: { id }, principal }) {
        await requireWritable(principal, id);
        return { ok: true, ...(await review.undo(id, personOf(principal))) };
      },
    }),
  ];
}
