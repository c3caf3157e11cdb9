import { expect, test } from "vitest";
import { previewText } from "./previews.ts";

test.each([
  [["Looking.", "Found it"], [], "Looking.\n\nFound it"],
  [["I will report back.", "It is done"], ["I will report back."], "It is done"],
  [["Nothing new. **NO_REPLY**."], [], "Nothing new."],
  [["Looking.", "NO_RE"], [], "Looking."],
  [["A PIANO"], [], "A PIANO"],
])("with %j said and %j sent, a preview shows %j", (said, sent, shown) => {
  expect(previewText({ parts: said.map((text) => ({ kind: "text", text })), sent })).toBe(shown);
});
