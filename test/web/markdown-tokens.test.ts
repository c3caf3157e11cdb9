import { expect, test } from "vitest";
import { tokenize } from "../../web/src/ui/markdown-tokens.ts";

test("emphasis closes next to CJK punctuation", () => {
  expect(tokenize("**注意：**明天")[0].tokens).toMatchObject([{ type: "strong", text: "注意：" }, { text: "明天" }]);
});

test("emphasis that is nested beyond reason has no tokens", () => {
  expect(tokenize(`${"*a _a ".repeat(50)}b${" a_ a*".repeat(50)}`)).toBeUndefined();
});
