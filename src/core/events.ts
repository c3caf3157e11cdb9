import type { Part } from "./answer.ts";
import type { MessageState } from "./message.ts";
import type { FolderTopics } from "./ports/agent-folders.ts";
import type { RelayTopics } from "./ports/terminal.ts";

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

export interface Topics extends RelayTopics, FolderTopics {
  /** Keyed by channel. */
  turn: TurnEvent & { messageId: string; threadId: string };
  /** Keyed by channel: someone has begun to follow it, so each running turn should publish its `so_far`. */
  joined: null;
  /** Keyed by thread: the running turn should look at its stored messages for a stop or a steer. */
  control: null;
  /** Keyed by channel: there is news for its attached sessions, or one session's waiting calls are to end. */
  attached: { interrupt: string } | null;
  /** Keyed by scratch channel: what `/ui/events` shows. */
  ui: { event: "reply" | "edit" | "permission"; data: object };
  /** Keyed by approval: it may have been answered. */
  approval: null;
  /** Keyed by channel: it has been changed or removed. */
  channel: null;
  /** Keyed by channel: what was filed under this name has moved to another. */
  renamed: null;
  /** Keyed by outbound message: its transport has sent it, or refused it for good. */
  sent: { ids: string[]; error?: string };
  /** Keyed by remote vault: some work in its lane has ended. */
  vault: null;
  /** Keyed by the kind of lane: one is due, and is placed on this node. */
  wake: { nodeId?: string };
  /** News may have been lost, with a connection or with a node. */
  gap: null;
  /** A node has joined, is draining or has stopped. */
  nodes: null;
  /** A model call has been paid for. */
  booked: null;
  /** An agent has changed or background work was stopped: each node should look at the processes that it keeps. */
  review: null;
  /** A thread has been deleted. */
  forget: { threadId: string };
}

/** The topics that say no more than "look again". After a gap, all who listen to one are told to. */
export const NUDGES: (keyof Topics)[] = [
  "control",
  "joined",
  "vault",
  "attached",
  "approval",
  "channel",
  "renamed",
  "gap",
  "nodes",
  "booked",
  "review",
];

/** Carries live news, and may drop it. Whatever matters is stored before it is published. */
export interface Bus {
  publish<Topic extends keyof Topics>(topic: Topic, key: string, payload: Topics[Topic]): void;
  /** Returns the way to stop listening. */
  subscribe<Topic extends keyof Topics>(
    topic: Topic,
    key: string,
    listen: (payload: Topics[Topic]) => void,
  ): () => void;
}
