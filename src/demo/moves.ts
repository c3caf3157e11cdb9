export type Block = { text: string } | { thinking: string } | { tool: string; input: unknown };

export const STOP_REASONS = [
  "end_turn",
  "tool_use",
  "max_tokens",
  "model_context_window_exceeded",
  "stop_sequence",
  "pause_turn",
  "refusal",
] as const;

export interface Answer {
  kind: "answer";
  blocks: Block[];
  /** By default `tool_use` if a block is a tool call, and otherwise `end_turn`. */
  stop?: (typeof STOP_REASONS)[number];
  /** Fields of the API's `usage`, in place of the usual 100 tokens in and 10 out. */
  usage?: Record<string, unknown>;
  wordGapMs?: number;
  /** Where the stream goes no further, and whether its connection then drops, stays silent, or reports an error. */
  cut?: { at: "last-block" | "message_delta" | "message_stop"; by: "drop" | "silence" | Failure };
}

export interface Failure {
  kind: "fail";
  status: number;
  /** By default, what the API says with this status. */
  type?: string;
  message?: string;
  retryAfter?: string;
  headers?: Record<string, string>;
}

/** What the model does with one request. */
export type Move = Answer | Failure | { kind: "wait"; ms: number; next: () => Move };

export const answer = (blocks: Block[], how: Partial<Answer> = {}): Answer => ({ kind: "answer", blocks, ...how });
export const say = (text: string, how?: Partial<Answer>): Answer => answer(text ? [{ text }] : [], how);
export const callTool = (tool: string, input: unknown): Answer => answer([{ tool, input }]);
export const bash = (command: string): Block => ({ tool: "Bash", input: { command, description: "scripted command" } });
export const subagent = (prompt: string): Block => ({ tool: "Agent", input: { description: "scripted task", prompt } });

const DAY_SECONDS = 24 * 3600;
const badRequest = (message: string): Failure => ({ kind: "fail", status: 400, message });

/** The API's errors that a status alone does not tell apart. */
export const FAULTS = {
  "spend-limit": () =>
    badRequest("You have reached your specified API usage limits. You will regain access on 2099-01-01 at 00:00 UTC."),
  "no-credit": () =>
    badRequest(
      "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.",
    ),
  disabled: () => badRequest("This organization has been disabled."),
  filter: () => badRequest("Output blocked by content filtering policy"),
  "too-long": () => badRequest("prompt is too long: 1250000 tokens > 1000000 maximum"),
  region: () => ({ kind: "fail", status: 403, type: "forbidden", message: "Request not allowed" }),
  "opus-limit": () => ({
    kind: "fail",
    status: 429,
    headers: {
      "anthropic-ratelimit-unified-status": "rejected",
      "anthropic-ratelimit-unified-representative-claim": "seven_day_opus",
      "anthropic-ratelimit-unified-reset": String(Math.floor(Date.now() / 1000) + 4 * DAY_SECONDS),
    },
  }),
} satisfies Record<string, () => Failure>;
