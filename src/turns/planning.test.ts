import { expect, test } from "vitest";
import { isYes } from "./planning.ts";

test.each(["Yes!", "Yes, do it.", "looks good, go ahead", "👍🏽", "ok thanks", "yes @garden_bot"])(
  "%j approves a plan",
  (words) => expect(isYes(words)).toBe(true),
);

test.each(["yes, but no tests", "ok?", "go on", "please", "yes @ada", "yesterday"])("%j does not", (words) =>
  expect(isYes(words)).toBe(false),
);
