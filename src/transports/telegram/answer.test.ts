import { expect, test } from "vitest";
import { renderAnswer } from "./answer.ts";

const NOTES = Array.from({ length: 20 }, (_, at) => `Now I will check file number ${at}.`);
const FOLDED = NOTES.join("\n\n");
const ANSWER = "The early train is the better one, since it needs no change. ".repeat(6).trim();

/** The text in the fold, and the text below it. */
function shown(texts) {
  const { text, entities } = renderAnswer({ text: texts.join("\n\n"), texts });
  const length = entities.find(({ type }) => type === "expandable_blockquote")?.length ?? 0;
  return [text.slice(0, length), text.slice(length).trim()];
}

test.each([
  ["short notes stay open", ["Take the 07:42.", "Saved."], ["", "Take the 07:42.\n\nSaved."]],
  ["a long run of notes folds", [...NOTES, ANSWER], [FOLDED, ANSWER]],
  [
    "what a few last words confirm stays open",
    [...NOTES, "Take the 07:42.", "Saved."],
    [FOLDED, "Take the 07:42.\n\nSaved."],
  ],
  [
    "a long answer before them stays open, however short its paragraphs",
    [...NOTES, FOLDED, "I will save that.", "Saved."],
    [FOLDED, `${FOLDED}\n\nI will save that.\n\nSaved.`],
  ],
  ["an open code block in a note ends with that note", ["```\nls", "**Done**"], ["", "ls\n\nDone"]],
])("%s", (_, texts, expected) => {
  expect(shown(texts)).toEqual(expected);
});

test("the mark on an unfinished answer is outside a code block that was left open", () => {
  const { text, entities } = renderAnswer({ text: "```js\nlet a", isPartial: true });
  expect(text).toBe("let a\n\n(Unfinished: the turn ended here.)");
  expect(entities).toMatchObject([{ type: "pre", length: 5 }, { type: "italic" }]);
});
