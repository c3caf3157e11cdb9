import { z } from "zod";
import { MessageState, type Part } from "./message.ts";

const text = z.string();
const entry = <const Kind extends string, Shape extends z.ZodRawShape>(kind: Kind, shape: Shape) =>
  z.object({ at: text, attempt: z.int().optional(), kind: z.literal(kind), ...shape });

const ApprovalState = z.enum(["pending", "allowed", "denied", "expired"]);
export type ApprovalState = z.infer<typeof ApprovalState>;

/** What a list of messages says of one, for a screen. */
export const MessageMarks = z.object({
  asks: z.boolean().optional().describe("It is Tandem's notice of an approval or a question."),
  request: z
    .object({ agent: text, tool: text, state: ApprovalState, decidedBy: text.optional() })
    .optional()
    .describe("What has become of that."),
  hasPassed: z.boolean().optional().describe("On a notice of a hold or a failure: whether that is over."),
  steers: z.boolean().optional().describe("It is a /steer, whose words are for a running turn."),
  endsSession: z.boolean().optional().describe("After it, its thread was started afresh."),
});

/** A line of a message's timeline. */
export const TimelineEntry = z.discriminatedUnion("kind", [
  entry("accepted", {}),
  /** Timelines from release 0.1.0 have no `id`. */
  entry("tool", { id: text.optional(), tool: text, input: text, bySubagent: z.literal(true).optional() }),
  entry("tool_result", { id: text.optional(), tool: text.optional(), ok: z.boolean(), preview: text }),
  entry("warning", { text }),
  entry("state", { state: MessageState, reason: text.optional() }),
  /** Words of Claude's that went into no message. */
  entry("unsent", { text }),
  entry("refused", { target: text, reason: text }),
  entry("approval", {
    id: text,
    tool: text,
    prompt: text,
    state: ApprovalState,
    relayed: z.boolean().optional(),
    onlyOnce: z.boolean().optional(),
    always: z.array(text).optional(),
  }),
  entry("delivery", { target: text, of: text, error: text.optional() }),
  entry("handed_on", { to: text, id: text }),
  /** Claude reported on this message's subagent in its reply to the message `id`. */
  entry("reported_in", { id: text }),
]);
export type TimelineEntry = z.infer<typeof TimelineEntry>;

/** The events that the timeline keeps. The others are only published. */
export type StoredEvent = Untimed<Exclude<TimelineEntry, { kind: "accepted" }>>;
type Untimed<Entry> = Entry extends unknown ? Omit<Entry, "at" | "attempt"> : never;

/** What Claude does during a turn. `advance` in live-answer.ts makes the answer so far of them. */
export type ClaudeEvent =
  | { kind: "init"; sessionId: string }
  /** More words. With `begins`, they start a part of their own. */
  | { kind: "delta"; text: string; begins?: true }
  /** A block of text is complete. Its words have already come as deltas. */
  | { kind: "text"; text: string }
  /**
   * Replaces the answer so far: for someone who has just joined, and when words are taken back.
   * With `onlyFinal`, the reply will be its last part alone.
   */
  | { kind: "so_far"; parts: Part[]; onlyFinal?: true }
  | Extract<StoredEvent, { kind: "tool" | "tool_result" | "warning" }>;

/** All that happens to an inbound message. */
export type TurnEvent =
  | ClaudeEvent
  | StoredEvent
  | {
      kind: "message";
      id: string;
      sender: string;
      text: string;
      files: { id: string; name: string }[];
      isReply?: boolean;
    }
  | { kind: "done"; reply: string }
  | { kind: "error"; error: string };
