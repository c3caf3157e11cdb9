import { expect, test } from "vitest";
import { changedProperties, rowsOf } from "../../web/src/pages/notes/properties.ts";

const STORED = { isbn: "0441", year: 1965, seen: true, who: ["Ada", "Bo"], deep: { a: [1] }, empty: null };
const edit = (name, change) =>
  rowsOf(STORED).flatMap((row) => (row.name !== name ? row : change ? { ...row, ...change } : []));
const add = (name, text) => [...rowsOf(STORED), { name, text }];

test.each([
  ["nothing is edited", add("", ""), {}],
  ["a text becomes digits", edit("isbn", { text: "12" }), { isbn: "12" }],
  ["a number is edited", edit("year", { text: "1966" }), { year: 1966 }],
  ["a truth value is edited", edit("seen", { text: "false" }), { seen: false }],
  ["a list is edited", edit("who", { text: "Ada\nCy, Jr.\n" }), { who: ["Ada", "Cy, Jr."] }],
  ["one is renamed", edit("deep", { name: "deeper" }), { deep: null, deeper: { a: [1] } }],
  ["one is removed", edit("year"), { year: null }],
  ["a new one only looks like a number", add("version", "1.10"), { version: "1.10" }],
])("only the change is sent when %s", (_what, rows, sent) => {
  expect(changedProperties(STORED, rows)).toEqual(sent);
});

test("a property that would be lost is refused by name", () => {
  expect(() => changedProperties(STORED, add("year", "1"))).toThrow("Two properties are named “year”");
  expect(() => changedProperties(STORED, edit("deep", { text: "{" }))).toThrow("“deep” is not valid JSON");
});
