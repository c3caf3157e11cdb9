import { advance } from "../../src/core/live-answer.ts";
import { wholeText } from "../../src/core/message.ts";

/** A 529 that the CLI does not retry by itself. */
export const OVERLOADED = { kind: "fail", status: 529, headers: { "x-should-retry": "false" } };

/** The text that a watcher of these live events has before it. */
export const textSoFar = (events) => wholeText(events.reduce(advance, []));
