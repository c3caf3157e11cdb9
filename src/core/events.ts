import type { Part } from "./answer.ts";
import type { MessageState } from "./message.ts";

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
  /** Timelines from release 0.1.0 have no `id`. */
  | { kind: "tool"; id?: string; tool: string; input: string; bySubagent?: true }
  | { kind: "tool_result"; id?: string; tool?: string; ok: boolean; preview: string }
  | { kind: "warning"; text: string };

/** All that happens to an inbound message. */
export type TurnEvent =
  | ClaudeEvent
  | { kind: "state"; state: MessageState; reason?: string }
  /** Words of Claude's that went into no message. */
  | { kind: "unsent"; text: string }
  | { kind: "refused"; target: string; reason: string }
  | {
      kind: "approval";
      id: string;
      tool: string;
      prompt: string;
      state: ApprovalState;
      relayed?: boolean;
      onlyOnce?: boolean;
    }
  | { kind: "delivery"; target: string; of: string; error?: string }
  | {
      kind: "message";
      id: string;
      sender: string;
      text: string;
      files: { id: string; name: string }[];
      isReply?: boolean;
    }
  | { kind: "handed_on"; to: string; id: string }
  /** Claude reported on this message's subagent in its reply to the message `id`. */
  | { kind: "reported_in"; id: string }
  | { kind: "done"; reply: string }
  | { kind: "error"; error: string };

export type ApprovalState = "pending" | "allowed" | "denied" | "expired";
