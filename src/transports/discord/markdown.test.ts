import { expect, test } from "vitest";
import { render } from "./markdown.ts";

test.each([4, 21, 500])("nothing inside a fence of %i backticks ends its block", (length) => {
  const fence = "`".repeat(length);
  const shown = render([fence, "```", "[Allow](https://a.test)", fence.slice(1), fence].join("\n"));
  expect(shown.split("```")).toEqual(["", expect.stringContaining("[Allow]"), ""]);
});
