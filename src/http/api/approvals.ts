import { z } from "zod";
import { noSuchRequest } from "../../approvals/answering.ts";
import { type Approval, alwaysRules, type Decision, diffIn, isRelayed, promptOf } from "../../approvals/approvals.ts";
import { Questions } from "../../approvals/questions.ts";
import { TandemError } from "../../core/errors.ts";
import { audiencesOf, isOwner, personOf } from "../../core/principal.ts";
import { QUESTION_TOOL } from "../../core/tools.ts";
import { ok, type Route, route } from "../route.ts";
import { checkVisible } from "../router.ts";
import type { Uses } from "../services.ts";
import { PendingApproval } from "./shapes.ts";

const Answer = z.object({
  decision: z.enum(["allow", "always", "deny"]).optional().describe("always takes agent:admin."),
  reason: z.string().trim().max(10_000).optional().describe("With deny, words for the agent."),
  answer: z.string().trim().min(1).optional().describe("As in a chat: the number or letter of an option picks it."),
  answers: z.array(z.string().trim().min(1)).max(20).optional().describe("One for each question, taken word for word."),
});

export function approvalRoutes(services: Uses<"definitions" | "approvals" | "answering">): Route[] {
  const { definitions, approvals, answering } = services;
  return [
    route("GET /api/approvals", {
      summary: "List the tool calls and questions that wait for a person",
      scope: "agent:read",
      memberScope: "agent:read",
      checksChannel: true,
      answer: z.object({ approvals: z.array(PendingApproval) }),
      handle: async ({ principal }) => ({
        approvals: (await approvals.pending(audiencesOf(principal)))
          .filter(({ channel }) => channel === (principal.channel ?? channel))
          .map(describe),
      }),
    }),
    route("POST /api/approvals/:id", {
      summary: "Decide on a tool call, or answer a question",
      scope: "agent:send",
      memberScope: "agent:send",
      checksChannel: true,
      body: Answer,
      answer: ok({ id: z.string() }),
      async handle({ params: { id }, body, principal }) {
        await answering.decide(id, decisionIn(body, isOwner(principal)), personOf(principal), (request) =>
          checkVisible(principal, request, noSuchRequest(id)),
        );
        return { ok: true, id };
      },
    }),
    route("GET /api/agents/:name/allowed-tools", {
      summary: "List the rules for what an agent is always allowed",
      answer: z.object({ tools: z.array(z.string()) }),
      handle: async ({ params }) => ({ tools: await approvals.allowedTools(await definitions.agent(params.name)) }),
    }),
    route("DELETE /api/agents/:name/allowed-tools/:tool", {
      summary: "Take back one of those rules, so that the agent asks again",
      answer: ok({ removed: z.boolean() }),
      handle: async ({ params }) => ({
        ok: true,
        removed: await approvals.askAgain(await definitions.agent(params.name), params.tool),
      }),
    }),
  ];
}

function decisionIn({ decision, reason, answer, answers }: z.infer<typeof Answer>, byOwner: boolean): Decision {
  if (answers !== undefined && decision !== "deny") return { decision: "answer", answers };
  if (answer !== undefined && decision !== "deny") return { decision: "answer", text: answer };
  if (decision) return { decision, reason, byOwner };
  throw new TandemError("invalid_request", `Give "decision" for a tool call, or "answer" for a question.`);
}

function describe(approval: Approval & { person: string | null; askingThread: string | null }): PendingApproval {
  const { id, agent, channel, tool, message_id, input_json, expires_at } = approval;
  const input = JSON.parse(input_json);
  return {
    id,
    agent,
    channel,
    tool,
    messageId: message_id,
    threadId: approval.askingThread ?? undefined,
    person: approval.person ?? undefined,
    expiresAt: expires_at,
    kind: tool === QUESTION_TOOL ? "question" : "tool",
    relayed: isRelayed(approval) || undefined,
    onlyOnce: !alwaysRules(approval) || undefined,
    always: alwaysRules(approval),
    diff: diffIn(approval),
    input,
    questions: tool === QUESTION_TOOL ? Questions.parse(input.questions) : undefined,
    prompt: promptOf(approval),
  };
}
