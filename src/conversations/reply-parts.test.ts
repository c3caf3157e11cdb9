import { expect, test } from "vitest";
import { textsIn } from "../core/message.ts";
import { selectReply } from "./reply-parts.ts";

const round = (...texts) => texts.map((text, at) => ({ kind: "text", text, isLast: at === texts.length - 1 }));
const STARTED = round("Starting two.", "I will report back.");

test.each([
  ["silent reports silence all", "whole", [STARTED, round("Nothing new. NO_REPLY"), round("NO_REPLY")], []],
  [
    "a silent report takes back no other",
    "whole",
    [STARTED, round("The disk is full."), round("NO_REPLY")],
    ["Starting two.", "I will report back.", "The disk is full."],
  ],
  [
    "the last words of every report count as final",
    "final",
    [round("NO_REPLY"), round("Let me see.", "A is 1."), round("B is 2.")],
    ["A is 1.", "B is 2."],
  ],
])("%s", (_, replies, rounds, sent) => {
  expect(textsIn(selectReply(rounds.flat(), { replies, mayBeSilent: true, posted: [] }).parts)).toEqual(sent);
});
