import { expect, test } from "vitest";
import { next, threadStatus } from "./message-state.ts";

const EVENTS = ["queue", "hold", "start", "answer", "stop", "fail", "retry"] as const;

test.each([
  ["queued", "queued held running answered stopped failed -"],
  ["held", "queued held running answered stopped failed -"],
  ["running", "queued held running answered stopped failed -"],
  ["answered", "- - - - - - -"],
  ["stopped", "- - - - - - queued"],
  ["failed", "- - - - - - queued"],
])("from %s, the events lead to: %s", (state, expected) => {
  expect(EVENTS.map((event) => next(state, event) ?? "-").join(" ")).toBe(expected);
});

test.each([
  [null, null, 0, "new"],
  [null, null, 3, "ok"],
  ["running", "failed", 1, "working"],
  ["queued", null, 0, "working"],
  ["held", "answered", 1, "error"],
  [null, "failed", 1, "error"],
  [null, "stopped", 0, "ok"],
])(
  "a thread whose current message is %s, after a %s one and %i turns, is %s",
  (current, lastEnded, turnCount, status) => {
    expect(threadStatus({ current, lastEnded, turnCount })).toBe(status);
  },
);
