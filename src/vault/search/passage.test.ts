import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bestPassage } from "./passage.ts";
import { parseSearch } from "./terms.ts";

function found(content, search) {
  const terms = parseSearch(search).terms.map((term) => ({ ...term, weight: 1, nameWeight: 1 }));
  return bestPassage(content, terms);
}
const marked = ({ passage, matches }) => matches.map(([start, end]) => passage.slice(start, end));

test.each([
  ["🙂 Ça va? 🙂 Two CAFÉS", "cafe", ["CAFÉS"]],
  ["See [the shop](https://plumbers.example)", "plumber", ["plumbers"]],
  ["| Part | Price |\n| --- | --- |\n| `valve` | 9 |", "valves", ["valve"]],
  ["Сегодня пришёл мастер", "МАСТЕР", ["мастер"]],
  [`${"start again ".repeat(5000)} happy art ${"start again ".repeat(5000)}`, "happiness art", ["happy", "art"]],
  [`${"start again ".repeat(5000)} one day`, "days", ["day"]],
  [`${"天气很好。".repeat(5000)}修了锅炉`, "锅炉", ["锅炉"]],
])("the matches of case %# are the words as they were written", (content, search, words) => {
  expect(marked(found(content, search))).toEqual(words);
});

test("a passage is short and whole, and its matches lie within it in order", () => {
  const pieces = ["boiler", "Boilers", "锅炉", "锅", "🙂", "𠮷", " ", "\n", "[[", "]]", "**", ".", "x".repeat(590)];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 200, size: "max" }).map((parts) => parts.join(""));
  fc.assert(
    fc.property(text, (content) => {
      const { passage, matches } = found(content, "boiler 锅炉 锅 𠮷");
      expect(passage.isWellFormed() && passage.length <= 600).toBe(true);
      const edges = [...matches.flat(), passage.length + 1];
      expect(edges.every((edge, index) => edge > (edges[index - 1] ?? -1))).toBe(true);
    }),
    { seed: 1 },
  );
});
