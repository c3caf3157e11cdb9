import { expect, test } from "vitest";
import { renderAnswer } from "./answer.ts";

const NOTES = Array.from({ length: 20 }, (_, at) => `Now I will check file number ${at}.`).join("\n\n");
const ANSWER = "The early train is the better one, since it needs no change. ".repeat(6).trim();

/** The text in the fold, and the text below it. */
function shown(notes, finalText) {
  const { text, entities } = renderAnswer({ text: `${notes}\n\n${finalText}`, finalText });
  const length = entities.find(({ type }) => type === "expandable_blockquote")?.length ?? 0;
  return [text.slice(0, length), text.slice(length).trim()];
}

test.each([
  ["short notes stay open", "Take the 07:42.", "Saved.", ["", "Take the 07:42.\n\nSaved."]],
  ["a long run of notes folds", NOTES, ANSWER, [NOTES, ANSWER]],
  [
    "what a few last words confirm stays open",
    `${NOTES}\n\nTake the 07:42.`,
    "Saved.",
    [NOTES, "Take the 07:42.\n\nSaved."],
  ],
  [
    "a long answer before them stays open",
    `${ANSWER}\n\n${ANSWER}`,
    "Saved.",
    ["", `${ANSWER}\n\n${ANSWER}\n\nSaved.`],
  ],
  [
    "so does a list, with the line that leads into it",
    `${NOTES}\n\nThe trains:\n\n- 07:42\n- 08:10\n\nI will save them.`,
    "Saved.",
    [NOTES, "The trains:\n\n• 07:42\n• 08:10\n\nI will save them.\n\nSaved."],
  ],
  ["an open code block in a note ends with the notes", "```\nls", "**Done**", ["", "ls\n\nDone"]],
])("%s", (_, notes, finalText, expected) => {
  expect(shown(notes, finalText)).toEqual(expected);
});

test("the mark on an unfinished answer is outside a code block that was left open", () => {
  const { text, entities } = renderAnswer({ text: "```js\nlet a", isPartial: true });
  expect(text).toBe("let a\n\n(Unfinished: the turn ended here.)");
  expect(entities).toMatchObject([{ type: "pre", length: 5 }, { type: "italic" }]);
});
