import { expect, test } from "vitest";
import { z } from "zod";
import { briefSchema } from "./brief-schema.ts";

const [text, texts] = [{ type: "string" }, { type: "array", items: { type: "string" } }];

test.each([
  [
    "lengths go, and a description stays",
    z.string().min(1).max(9).describe("A name."),
    { ...text, description: "A name." },
  ],
  ["a number keeps its bounds", z.int().min(1).max(20), { type: "integer", minimum: 1, maximum: 20 }],
  ["a string or a list is a list", z.union([z.string(), z.array(z.string())]), texts],
  ["null is left out", z.string().max(9).nullable(), text],
  [
    "other choices stay",
    z.union([z.string().max(9), z.object({})]),
    { anyOf: [text, { type: "object", properties: {} }] },
  ],
  ["a record keeps its values' type", z.record(z.string(), z.string()), { type: "object", additionalProperties: text }],
  [
    "a field may have a keyword's name",
    z.strictObject({ maxLength: z.string() }),
    { type: "object", properties: { maxLength: text }, required: ["maxLength"] },
  ],
])("%s", (_, input, expected) => {
  expect(briefSchema(z.toJSONSchema(input, { io: "input" }))).toEqual(expected);
});

test("a batch points to the fields that it repeats, and other lists of objects keep theirs", () => {
  const one = z.object({ name: z.string() });
  const input = one.extend({ batch: z.array(one), others: z.array(z.object({ size: z.string() })) });
  expect(briefSchema(z.toJSONSchema(input)).properties).toMatchObject({
    batch: { items: { description: "Takes the fields above." } },
    others: { items: { properties: { size: text } } },
  });
});
