import { expect, test } from "vitest";
import { costOf, priceOf } from "./prices.ts";

test("a dated release costs what its model does, and the owner's price goes first", () => {
  expect(priceOf("claude-haiku-4-5-20251001", {})).toEqual({ input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25 });
  expect(priceOf("claude-haiku-4-5", { "claude-haiku-4-5": { input: 0, output: 0 } }).output).toBe(0);
});

test.each(["claude-haiku-4-5-turbo", "constructor", ""])(
  "the unknown model %j costs the highest of each rate",
  (model) => {
    expect(priceOf(model, { dear: { input: 1, output: 900 } })).toMatchObject({ input: 15, output: 900 });
  },
);

test("each kind of token has its own rate", () => {
  const usage = { inputTokens: 1e6, outputTokens: 2e6, cacheReadTokens: 3e6, cacheWriteTokens: 4e6 };
  expect(costOf(usage, { input: 1, output: 10, cacheRead: 100, cacheWrite: 1000 })).toBe(4321);
});
