import type { MessageStore } from "../conversations/message-store.ts";
import { saidIn } from "../conversations/replies.ts";
import type { Inbound } from "../conversations/rows.ts";
import type { Agent } from "../core/agent.ts";
import type { TurnEvent } from "../core/events.ts";
import { advance } from "../core/live-answer.ts";
import type { Part } from "../core/message.ts";

export type LiveAnswer = ReturnType<typeof createLiveAnswer>;

/**
 * Announces the answer to one message as it grows, and keeps it for whoever begins to watch later.
 * The CLI knows only its present turn, which comes after what earlier turns and attempts said.
 */
export function createLiveAnswer(announce: MessageStore["announce"], about: Inbound, { replies }: Agent) {
  let earlier: Part[] = saidIn(about).map(({ isLast: _, ...part }) => part);
  let present: Part[] = [];

  /** Texts that have gone ahead as a message of their own. */
  const posted = new Set<string>();
  const onlyFinal = replies === "final" || undefined;

  const soFar = () => [...earlier, ...present].filter((part) => part.kind === "tool" || !posted.has(part.text));
  const repeat = () => announce(about, { kind: "so_far", parts: soFar(), onlyFinal });

  function closeTurn(): number {
    [earlier, present] = [[...earlier, ...present], []];
    return earlier.length;
  }

  repeat();
  return {
    about,
    soFar,
    repeat,
    /** A turn of the CLI has ended. Says how many parts there are by now. */
    closeTurn,

    tell(event: TurnEvent): void {
      if (event.kind === "init") closeTurn();
      present = advance(present, event);
      if (event.kind === "so_far") repeat();
      else announce(about, event);
    },

    hide(texts: string[]): void {
      for (const text of texts) posted.add(text);
      repeat();
    },

    /** The first `count` parts have become a message of their own. */
    drop(count: number): void {
      earlier = earlier.slice(count);
      repeat();
    },
  };
}
