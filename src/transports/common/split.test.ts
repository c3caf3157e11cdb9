import * as fc from "fast-check";
import { expect, test } from "vitest";
import { render } from "../discord/markdown.ts";
import { blockAfter, splitMarkdown } from "./split.ts";

const markdown = fc
  .array(fc.constantFrom("word ", "😀", "x".repeat(90), "\n", "\n\n", "\n```js\n", "\n```\n", "\n````\n", "End. "), {
    maxLength: 150,
    size: "max",
  })
  .map((pieces) => pieces.join(""));

test("each part fits, is whole by itself, and nothing but white space and fences is added or lost", () => {
  const bare = (text: string) => text.replace(/```+(js)?|\s/g, "");
  const holds = fc.property(markdown, (text) => {
    const parts = splitMarkdown(text, 120);
    expect(
      parts.filter(
        (part) => part.length > 120 || !part.isWellFormed() || part.split("\n").reduce(blockAfter, undefined),
      ),
    ).toEqual([]);
    expect(bare(parts.join("\n"))).toBe(bare(text));
  });
  fc.assert(holds, { seed: 21, numRuns: 200 });
});

test("a code block that is cut goes on in its language", () => {
  const [first, second] = splitMarkdown(`\`\`\`sh\n${"echo hello\n".repeat(8)}\`\`\``, 80);
  expect([first.endsWith("hello\n```"), second.startsWith("```sh\necho")]).toEqual([true, true]);
});

test.each([
  [
    "a table",
    "Sizes:\n| a | b |\n|---|---|\n| 1 | 2 |\nDone",
    "Sizes:\n```\n| a | b |\n|---|---|\n| 1 | 2 |\n```\nDone",
  ],
  ["a table at the end", "| a |\n|:-:|", "```\n| a |\n|:-:|\n```"],
  ["a table in code", "```\n| a |\n|---|\n```", "```\n| a |\n|---|\n```"],
  [
    "a command that would close its block",
    "````sh\necho ``` ||rm x||\n````",
    "```sh\necho `\u200B`\u200B` ||rm x||\n```",
  ],
])("Discord gets %s as code", (_, given, expected) => {
  expect(render(given)).toBe(expected);
});
