import { expect, test } from "vitest";
import { priceOf } from "./prices.ts";

test.each(["claude-sonnet-4-20250514", "claude-sonnet-4-0", "claude-3-7-sonnet-latest"])(
  "the release %s costs what its model does",
  (model) => {
    expect(priceOf(model, {})).toMatchObject({ input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 });
  },
);

test("the owner's price goes first: cache rates follow it, and surcharges stay unless it names them", () => {
  const own = { "claude-opus-5-6": { input: 10, output: 20, webSearch: 0 } };
  expect(priceOf("claude-opus-5-6-20270101", own)).toMatchObject({
    ...{ input: 10, output: 20, cacheRead: 1, cacheWrite: 12.5, cacheWrite1h: 20 },
    ...{ webSearch: 0, fastFactor: 2, usOnlyFactor: 1.1 },
  });
});

test.each(["claude-haiku-4-5-turbo", "constructor", ""])(
  "the unknown model %j costs the highest of each rate",
  (model) => {
    const own = { dear: { input: 1, output: 450, longPromptFactor: 2 } };
    expect(priceOf(model, own)).toMatchObject({ input: 15, output: 900, fastFactor: 6, longPromptFactor: 1 });
  },
);
