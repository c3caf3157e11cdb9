import type { TurnEvent } from "../core/events.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import { remark, write } from "./console.ts";

/** A tool call or a question that waits for a person. */
export type Request = Extract<TurnEvent, { kind: "approval" }>;

export type Answer = { decision: "allow" | "always" | "deny"; reason?: string } | { answer: string };

/** Where a turn is shown. */
export interface Screen {
  /** Claude's words. */
  write(text: string): void;
  remark(line: string): void;
  /** Asks the person about a request that has been shown. Undefined leaves it waiting. */
  answer(request: Request, signal: AbortSignal): Promise<Answer | undefined>;
}

/** Claude's words go to stdout, and all else to stderr. A request is answered in place if stdin is a terminal. */
export const STANDARD_STREAMS: Screen = {
  write: (text) => write(process.stdout, text),
  remark,
  async answer(request, signal) {
    if (process.stdin.isTTY) return prompt(request, signal);
    const { id, tool } = request;
    remark(`From a shell: \`tandem approval ${tool === QUESTION_TOOL ? `answer ${id} TEXT` : `allow ${id}`}\`.`);
    return undefined;
  },
};

async function prompt({ tool, always }: Request, signal: AbortSignal): Promise<Answer> {
  const { isCancel, select, text } = await import("@clack/prompts");
  const common = { output: process.stderr, signal };
  if (tool === QUESTION_TOOL) {
    const answer = await text({ ...common, message: "Your answer" });
    return isCancel(answer) || !answer ? { decision: "deny" } : { answer };
  }
  const decision = await select<"allow" | "always" | "deny" | "why">({
    ...common,
    message: "Allow it?",
    options: [
      { value: "allow", label: "Allow" },
      ...(always ? [{ value: "always" as const, label: `Always allow ${always.join(" and ")}` }] : []),
      { value: "deny", label: "Deny" },
      { value: "why", label: "Deny, and say why" },
    ],
  });
  if (decision !== "why") return { decision: isCancel(decision) ? "deny" : decision };
  const reason = await text({ ...common, message: "Why not?" });
  return { decision: "deny", reason: isCancel(reason) ? undefined : reason };
}
