import type { Part } from "../model/answer.ts";
import type { TurnEvent } from "../model/events.ts";
import { advance } from "../model/live-answer.ts";
import type { Journal } from "./journal.ts";
import type { Inbound } from "./rows.ts";

export type LiveAnswer = ReturnType<typeof createLiveAnswer>;

/**
 * Announces the answer to one message as it grows, and keeps it for whoever begins to watch later.
 * `earlier` is what previous attempts said. The CLI knows only its present turn, which comes after that.
 */
export function createLiveAnswer(journal: Journal, about: Inbound, earlier: Part[]) {
  let present: Part[] = [];

  const repeat = () => journal.announce(about, { kind: "so_far", parts: [...earlier, ...present] });

  function closeTurn(): number {
    [earlier, present] = [[...earlier, ...present], []];
    return earlier.length;
  }

  repeat();
  return {
    about,
    repeat,
    /** A turn of the CLI has ended. Says how many parts there are by now. */
    closeTurn,

    tell(event: TurnEvent): void {
      if (event.kind === "init") closeTurn();
      present = advance(present, event);
      if (event.kind === "so_far") repeat();
      else journal.announce(about, event);
    },

    /** The first `count` parts have become a message of their own. */
    drop(count: number): void {
      earlier = earlier.slice(count);
      repeat();
    },
  };
}
