import type { Topics } from "../../../../src/model/events.ts";

/** What Claude has said so far in a turn: its finished blocks of text, and the one that it is writing. */
export interface Stream {
  messageId: string;
  said: string[];
  saying: string;
}

/** By thread. Each has one turn at a time, so a new turn takes the place of the last. */
export type Streams = Record<string, Stream>;

export function advance(streams: Streams, event: Topics["turn"]): Streams {
  const { threadId, messageId } = event;
  const known = streams[threadId]?.messageId === messageId ? streams[threadId] : undefined;
  // Whoever joins in the middle of a turn has missed its first words.
  const { said, saying } = known ?? { said: [], saying: "…" };
  const next = (said: string[], saying: string) => ({ ...streams, [threadId]: { messageId, said, saying } });
  switch (event.kind) {
    case "init":
      return next([], "");
    case "delta":
      return next(said, saying + event.text);
    case "text":
      return next([...said, event.text], "");
    default:
      return streams;
  }
}
