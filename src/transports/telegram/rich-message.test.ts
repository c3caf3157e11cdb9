import { expect, test } from "vitest";
import { markdownOf } from "./rich-message.ts";

const paragraph = (text) => ({ type: "paragraph", text });
const link = { type: "url", text: { type: "bold", text: "site" }, url: "https://example.com" };
const task = { label: "1.", value: 1, has_checkbox: true, blocks: [paragraph("a"), paragraph("b")] };

test.each([
  [paragraph(["See ", link, { type: "of_the_future", text: "!" }]), "See [**site**](https://example.com)!"],
  [{ type: "pre", language: "md", text: "```\nx\n```" }, "````md\n```\nx\n```\n````"],
  [{ type: "list", items: [task, { label: "•", blocks: [paragraph("c")] }] }, "1. [ ] a\n   b\n- c"],
  [{ type: "blockquote", blocks: [paragraph("a"), paragraph("b")], credit: "Ann" }, "> a\n> \n> b\n> — Ann"],
  [
    { type: "table", cells: [[{ text: "n", colspan: 2 }], [{ text: "a|b" }, {}]] },
    "| n |  |\n| --- | --- |\n| a\\|b |  |",
  ],
  [
    { type: "details", summary: "More", blocks: [{ type: "photo", caption: { text: "Beans" } }] },
    "More\n[photo]\nBeans",
  ],
  [{ type: "of_the_future" }, "[of_the_future]"],
])("%j reads as %j", (block, markdown) => {
  expect(markdownOf([block])).toBe(markdown);
});
