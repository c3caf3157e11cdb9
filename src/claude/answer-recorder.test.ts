import { expect, test } from "vitest";
import { gapBetween } from "./answer-recorder.ts";

test.each([
  ["It left", "and came home.", "It left and came home."],
  ["It left.", "Then it came home.", "It left. Then it came home."],
  ["It left ", "and", "It left and"],
  ["It left", " and", "It left and"],
  ["It left", ", and", "It left, and"],
  ["a well-", "known (", "a well-known ("],
  ["He said", '"hello"', 'He said "hello"'],
  ['He said "hello', '" and left', 'He said "hello" and left'],
  ["It is", "**very** good", "It is **very** good"],
  ["It costs 12", "500 euros", "It costs 12500 euros"],
  ["See https://example.", "com/a", "See https://example.com/a"],
  ["| a | 1 |", "| b | 2 |", "| a | 1 |\n| b | 2 |"],
  ["他走了", "又回来了", "他走了又回来了"],
  ["The plan:", "- one", "The plan:\n\n- one"],
  ["- one\n", "- two", "- one\n- two"],
  ["```js\nconst ans", "wer = 42;", "```js\nconst answer = 42;"],
])("%j goes on with %j as %j", (before, after, whole) => {
  expect(before + gapBetween(before, after) + after).toBe(whole);
});
