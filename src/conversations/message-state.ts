import type { MessageState, Thread } from "../core/message.ts";

/** What can happen to an inbound message, which begins as `queued`. */
export type StateEvent = "queue" | "hold" | "start" | "answer" | "stop" | "fail" | "retry";

/** An open message may stay in its state with a new reason, and starts again while `running` after a crash. */
const WHILE_OPEN = {
  queue: "queued",
  hold: "held",
  start: "running",
  answer: "answered",
  stop: "stopped",
  fail: "failed",
} as const;

const TRANSITIONS: Record<MessageState, Partial<Record<StateEvent, MessageState>>> = {
  queued: WHILE_OPEN,
  held: WHILE_OPEN,
  running: WHILE_OPEN,
  answered: {},
  stopped: { retry: "queued" },
  failed: { retry: "queued" },
};

/** The state that an event leads to, or undefined if it cannot happen in this state. */
export function next(state: MessageState, event: StateEvent): MessageState | undefined {
  return TRANSITIONS[state][event];
}

/** Whether a message still has an answer coming. */
export const isOpen = ({ state }: { state: MessageState }): boolean => next(state, "answer") !== undefined;

interface ThreadFacts {
  /** Of a message that is running, or is queued or held after a failed attempt. */
  current: MessageState | null;
  lastEnded: MessageState | null;
  turnCount: number;
}

/** A thread's status is never stored, so it cannot disagree with its messages. */
export function threadStatus({ current, lastEnded, turnCount }: ThreadFacts): Thread["status"] {
  if (current) return current === "held" ? "error" : "working";
  if (lastEnded) return lastEnded === "failed" ? "error" : "ok";
  return turnCount > 0 ? "ok" : "new";
}
