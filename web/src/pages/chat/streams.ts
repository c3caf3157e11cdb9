import { advance } from "../../../../src/core/live-answer.ts";
import type { Part } from "../../../../src/core/message.ts";
import type { Topics } from "../../../../src/core/ports/bus.ts";

/** The answers under way, by message. One that has ended stays until the next begins, so that it does not blink out. */
export type Streams = Record<string, { parts: Part[]; hasEnded?: boolean }>;

export function follow(streams: Streams, event: Topics["turn"]): Streams {
  const { messageId } = event;
  const known = streams[messageId];
  // The daemon sends the answer so far when a turn begins, and when this page joins one.
  if (event.kind === "so_far") {
    const running = Object.entries(streams).filter(([, { hasEnded }]) => !hasEnded);
    return { ...Object.fromEntries(running), [messageId]: { parts: event.parts } };
  }
  if (!known) return streams;
  if (event.kind === "state" && event.state !== "running")
    return { ...streams, [messageId]: { ...known, hasEnded: true } };
  const parts = advance(known.parts, event);
  return parts === known.parts ? streams : { ...streams, [messageId]: { parts } };
}
