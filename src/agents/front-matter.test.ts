import { expect, test } from "vitest";
import { readMarkdown } from "./front-matter.ts";

const CLEAN = "---\nname: café\nvault:\n  access: read\n---\n\nLine one.\n\n---\n\nLine two.\n";
const read = (text) => readMarkdown(Buffer.from(text), "a.md");
const fieldsOf = (lines) => read(`---\n${lines}\n---\n`).fields;

test.each([
  ["clean", Buffer.from(CLEAN)],
  ["with a BOM and CRLF", Buffer.from(`\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`)],
  ["with no-break spaces", Buffer.from(CLEAN.replace("  access", "\u00a0\u00a0access"))],
  [
    "with blank lines above, tabs and stray spaces",
    Buffer.from(`\n\n${CLEAN.replace("  access", "\taccess").replace("---\n", "--- \n")}`),
  ],
])("a file saved %s reads the same", (_, bytes) => {
  expect(readMarkdown(bytes, "a.md")).toEqual({
    fields: { name: "café", vault: { access: "read" } },
    body: "Line one.\n\n---\n\nLine two.",
  });
});

test.each([
  ["egress: *.a.test, b.test # mail", { egress: "*.a.test, b.test" }],
  ["egress: [b.test, *.a.test:443]", { egress: ["b.test", "*.a.test:443"] }],
  ["egress:\n  - *.a.test", { egress: ["*.a.test"] }],
  ["vault:\n  tags: #work, #home", { vault: { tags: "#work, #home" } }],
  ["vault: { tags: [#work, #home] }", { vault: { tags: ["#work", "#home"] } }],
  [
    'description: Use it when: "asked" <example>user: hi</example>\nname: a',
    { description: 'Use it when: "asked" <example>user: hi</example>', name: "a" },
  ],
  ["vault:\n  tags:\n    - #work\n    - home # mine", { vault: { tags: ["#work", "home"] } }],
  ["vault:\n  tags:\n#tags: old\nname: a", { vault: { tags: "" }, name: "a" }],
  [
    'description: As in: <example>\nuser: "hi" first\n\nassistant: "ho"\nuser: "bye"</example>\nnetwrok: open',
    { description: 'As in: <example>\nuser: "hi" first\n\nassistant: "ho"\nuser: "bye"</example>', netwrok: "open" },
  ],
  ["notes: |\n  - #one\n  \ttags: [#two]", { notes: "- #one\n\ttags: [#two]\n" }],
  ["notes: |\n  - *.one, [#two]\negress: *.a.test", { notes: "- *.one, [#two]\n", egress: "*.a.test" }],
  ["name: 007\nmodel: 3.10\nworkspace: ~", { name: "007", model: "3.10", workspace: "~" }],
])("%j means what it says", (lines, fields) => {
  expect(fieldsOf(lines)).toEqual(fields);
});

test.each([
  ["in UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
  ["in UTF-16 without its mark", Buffer.from("---\ntools: Read\n---\nHi", "utf16le")],
  ["in Windows-1252", Buffer.from(CLEAN, "latin1")],
  ["with one byte cut", Buffer.from(`${CLEAN}é`).subarray(0, -1)],
])("a file saved %s is refused by name", (_, bytes) => {
  expect(() => readMarkdown(bytes, "a.md")).toThrow("a.md is not UTF-8 text");
});

test("broken front matter is refused with its place", () => {
  expect(() => read("---\nname: a\nPrompt")).toThrow("a.md is not closed");
  expect(() => fieldsOf("name: a\nname: b")).toThrow("line 3");
  expect(() => read("# Scout\n---\nnetwork: restricted\n---\nPrompt")).toThrow("must come first");
  expect(() => read(" \n")).toThrow("a.md is empty");
  expect(() => fieldsOf("- a")).toThrow("name: scout");
  expect(() => fieldsOf("name: *a")).toThrow("front matter of a.md");
});
