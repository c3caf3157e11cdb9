import type { TurnEvent } from "../core/events.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import { promptChoice, promptFor, remark, write } from "./console.ts";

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
    if (process.stdin.isTTY) return askInPlace(request, signal);
    const { id, tool } = request;
    remark(`From a shell: \`tandem approval ${tool === QUESTION_TOOL ? `answer ${id} TEXT` : `allow ${id}`}\`.`);
    return undefined;
  },
};

/** Cancelling a prompt refuses the request. */
async function askInPlace({ tool, always }: Request, signal: AbortSignal): Promise<Answer> {
  if (tool === QUESTION_TOOL) {
    const answer = await promptFor("text", "Your answer", signal);
    return answer ? { answer } : { decision: "deny" };
  }
  const forGood = always && { always: `Always allow ${always.join(" and ")}` };
  const labels = { allow: "Allow", ...forGood, deny: "Deny", why: "Deny, and say why" };
  const choice = await promptChoice("Allow it?", labels, signal);
  if (choice === "allow" || choice === "always") return { decision: choice };
  return { decision: "deny", reason: choice === "why" ? await promptFor("text", "Why not?", signal) : undefined };
}
