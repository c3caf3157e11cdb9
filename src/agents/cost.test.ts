import { expect, test } from "vitest";
import { dearerFields } from "./cost.ts";

test.each([
  [{ model: "opus" }, { model: "haiku" }, []],
  [{ model: "haiku" }, { model: "sonnet" }, ["model"]],
  [{ model: "sonnet" }, { model: "claude-sonnet-5-6" }, []],
  [{ model: "opus" }, { model: "a-model-without-a-price" }, ["model"]],
  [{ model: "local" }, { model: "local" }, []],
  [{ model: "local" }, { model: "haiku" }, ["model"]],
  [{ model: "sonnet" }, { model: "sonnet[1m]" }, ["model"]],
  [{ model: "haiku" }, {}, ["model"]],
  [{}, { model: "sonnet" }, []],
  [{}, { model: "opus" }, ["model"]],
  [{ model: "sonnet" }, { model: "sonnet", fallbackModel: "haiku" }, []],
  [{ model: "sonnet" }, { model: "sonnet", fallbackModel: "opus" }, ["fallbackModel"]],
  [{ model: "haiku", fallbackModel: "opus" }, { model: "haiku", fallbackModel: "sonnet" }, []],
  [{ model: "haiku", fallbackModel: "opus" }, { model: "opus" }, ["model"]],
  [{}, { contextTokens: 100_000 }, []],
  [{ contextTokens: 100_000 }, {}, ["contextTokens"]],
])("from %j to %j, these can cost more: %j", (granted, asked, fields) => {
  expect(dearerFields(asked, granted, {})).toEqual(fields);
});

test("the owner's own prices count", () => {
  const prices = { local: { input: 0, output: 0 } };
  expect(dearerFields({ model: "local" }, { model: "haiku" }, prices)).toEqual([]);
});
