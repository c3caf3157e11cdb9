import { expect, test } from "vitest";
import { parseJsonBody } from "./json-body.ts";

const read = (text) => parseJsonBody(Buffer.from(text), 3);

test.for([
  ["[1, 2, 3]", [1, 2, 3]],
  ['["[{,,,,", "\\",,,,"]', ["[{,,,,", '",,,,']],
  ["     ", {}],
])("%s is within the limit", async ([text, value]) => expect(await read(text)).toEqual(value));

test.for(["[1, 2, 3, 4]", '["\\\\", 2, 3, 4]', '{"a": [{"b": [', `["${"x".repeat(2 ** 20 - 3)}\\"", 2, 3, 4]`])(
  "too many values are refused before the text is parsed (%#)",
  (text) => expect(read(text)).rejects.toMatchObject({ code: "too_large", message: /over 3 JSON values/ }),
);
