import * as fc from "fast-check";
import { expect, test } from "vitest";
import { SOAK } from "../../../test/support/soak.ts";
import { checkText, tappableCommands } from "../../../test/support/telegram/strictness.ts";
import { renderAnswer } from "./answer.ts";
import { render } from "./markdown.ts";
import { split } from "./split.ts";

const spans = ({ text, entities }) =>
  entities.map(({ type, offset, length }) => `${type}: ${text.slice(offset, offset + length)}`);

test.each([
  [
    "# Plan\n\n**a `b` *c***",
    "Plan\n\na b c",
    ["bold: Plan", "bold: a ", "code: b", "bold:  ", "italic: c", "bold: c"],
  ],
  ["😀 ~~no~~, ~5 to ~9", "😀 no, ~5 to ~9", ["strikethrough: no"]],
  ["- a\n  - b\n- [x] c\n\n7. d\n7. e", "• a\n   • b\n☑ c\n\n7. d\n7. e", []],
  ["> a\n> > **b**", "a\n\nb", ["blockquote: a\n\nb", "bold: b"]],
  ["Map<string, number> &amp; <tg-button>x</tg-button>", "Map<string, number> &amp; <tg-button>x</tg-button>", []],
  ["[site](https://example.com) [Allow](tg://resolve?x=1)", "site Allow (tg://resolve?x=1)", ["text_link: site"]],
  [
    "Tap /**always** or /allow, not a/b or /etc/x",
    "Tap /always or /allow, not a/b or /etc/x",
    ["code: /always", "code: /allow"],
  ],
  ["| a | n |\n|-|-:|\n| 豆 | 10 |", "a    n\n──  ──\n豆  10", ["pre: a    n\n──  ──\n豆  10"]],
  [`| a | b |\n|-|-|\n| ${"x".repeat(50)} | y |`, `a: ${"x".repeat(50)}\nb: y`, ["bold: a", "bold: b"]],
  ["**注意：**明天、*「斜」*体", "注意：明天、「斜」体", ["bold: 注意：", "italic: 「斜」"]],
  ["```\n```", "```\n```", []],
])("%j shows as %j", (markdown, text, styles) => {
  const [styled] = split(render(markdown));
  expect([styled.text, spans(styled)]).toEqual([text, styles]);
});

test("a long answer is cut between paragraphs, else lines, else sentences, and never within a character", () => {
  const cut = (text) => split({ text, entities: [] }, 20).map((part) => part.text);
  expect(cut("one two three\n\nfour\nfive six")).toEqual(["one two three", "four\nfive six"]);
  expect(cut("if (a) { b(); }\n    c(); d();")).toEqual(["if (a) { b(); }", "    c(); d();"]);
  expect(cut("It is a long one. So is this")).toEqual(["It is a long one.", "So is this"]);
  expect(cut("👨‍👩‍👧".repeat(3))).toEqual(["👨‍👩‍👧".repeat(2), "👨‍👩‍👧"]);
});

test("Markdown that is nested beyond reason goes as it is", () => {
  const deep = `${">".repeat(50_000)} a`;
  expect(render(deep)).toEqual({ text: deep, entities: [] });
});

const WORD = Symbol("a word that occurs once");
const SYNTAX = [
  ...[
    "*",
    "**",
    "_",
    "__",
    "~",
    "~~",
    "`",
    "```",
    "\n```\n",
    "\n~~~",
    "[",
    "]",
    "](",
    ")",
    "![",
    "<",
    ">",
    "\\",
    '"',
    "&",
  ],
  ...["\n", "\n\n", "\r\n", "\n# ", "\n> ", "\n- ", "\n1. ", "\n- [ ] ", "\n    ", "\n---\n", "\n===\n", "  \n", "\t"],
  ...[
    "|",
    " | ",
    "\n|-|-|\n",
    "\\|",
    "]: ",
    "<b>",
    "<!--",
    "-->",
    "](https://example.com/",
    " /allow ",
    "/",
    "😀",
    "\uD83D",
    "\0",
  ],
];
const markdown = fc
  .array(fc.oneof(fc.constant(WORD), fc.constant(" "), { weight: 2, arbitrary: fc.constantFrom(...SYNTAX) }), {
    maxLength: 150,
    size: "max",
  })
  .map((pieces) => pieces.map((piece, at) => (piece === WORD ? `q${at}z` : piece)).join(""));

const [NOTES, FINAL] = ["note ".repeat(110), "end ".repeat(1000)];
const asNotes = (source) => renderAnswer({ text: "", texts: [NOTES, source, FINAL] });

test.each([
  ["any Markdown", render, [8, 40, 4096], SOAK ? 2000 : 200],
  ["any Markdown in folded notes", asNotes, [200, 4096], SOAK ? 500 : 50],
])("%s splits into valid parts that lose no text and hold no button", async (_, style, lengths, numRuns) => {
  const holds = (source, length) => {
    const styled = style(source);
    const parts = split(styled, length);
    for (const { text, entities } of parts) checkText(text, entities, length);
    const solid = (text) => text.replace(/\s/g, "");
    expect(solid(parts.map(({ text }) => text).join(""))).toBe(solid(styled.text));
    expect(parts.flatMap(tappableCommands)).toEqual([]);
    const shown = styled.text + styled.entities.map(({ url, language }) => url ?? language).join(" ");
    expect(source.match(/q\d+z/g)?.filter((word) => !shown.includes(word)) ?? []).toEqual([]);
  };
  await fc.assert(fc.property(markdown, fc.constantFrom(...lengths), holds), { seed: 7, numRuns });
});

test("more styles than one message can hold go on in the next", () => {
  const parts = split(render("**a** b ".repeat(250)));
  expect(parts.map(({ entities }) => entities.length)).toEqual([100, 100, 50]);
  expect(split(render("/a ".repeat(2050))).map(({ entities }) => entities.length)).toEqual([
    ...Array(20).fill(100),
    50,
  ]);
});
