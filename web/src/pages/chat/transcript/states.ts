import type { MessageState } from "../../../../../src/core/message.ts";
import type { Tone } from "../../../ui/status.tsx";

/** How each state of a message reads, and what can be done about it. */
export const STATES: Record<MessageState, { words: string; tone: Tone; action?: "cancel" | "retry" }> = {
  queued: { words: "Queued", tone: "plain", action: "cancel" },
  held: { words: "Held", tone: "warn", action: "cancel" },
  running: { words: "Running", tone: "good" },
  answered: { words: "Answered", tone: "plain" },
  stopped: { words: "Stopped", tone: "plain", action: "retry" },
  failed: { words: "Failed", tone: "bad", action: "retry" },
};
