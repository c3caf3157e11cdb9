import * as fc from "fast-check";
import { expect, test } from "vitest";
import { SOAK } from "../../../test/support/soak.ts";
import { typedNote } from "../../../test/support/typed-notes.ts";
import { applyPatch } from "../patch.ts";
import { readNoteText, writeNoteText } from "./note-text.ts";
import { linesOf } from "./properties.ts";

const RUNS = { seed: 1941, numRuns: SOAK ? 5000 : 100 };
const read = (text: string) => readNoteText(Buffer.from(text), "a.md");
const edit = (text: string, patch) => writeNoteText(applyPatch(read(text), patch), read(text).source);

test("front matter as people type it reads as typed, and is written back byte for byte", () => {
  fc.assert(
    fc.property(typedNote, ({ text, metadata }) => {
      const note = read(text);
      expect(note.metadata).toEqual(metadata);
      expect(note.tags.filter((tag) => tag !== "inline")).toEqual(["home", "todo"]);
      expect(writeNoteText(note, JSON.parse(JSON.stringify(note.source)))).toBe(text);
    }),
    RUNS,
  );
});

test("a change to one property leaves every other line alone", () => {
  fc.assert(
    fc.property(typedNote, fc.nat(), fc.constantFrom("new", "007", null), ({ text, metadata }, at, value) => {
      const keys = [...Object.keys(metadata), "added"];
      const key = keys[at % keys.length];
      const others = (text: string) =>
        linesOf(text.replace(new RegExp(`^"?${key}"?:.*((\r\n?|\n)+(  |- ).*)*(\r\n?|\n)`, "m"), ""));
      const edited = edit(text, { metadata: { [key]: value } });
      expect(read(edited).metadata).toEqual({ ...metadata, [key]: value ?? undefined });
      expect(others(edited)).toEqual(others(text));
    }),
    RUNS,
  );
});

test.each([
  ["tags: [home, 'to do']", "tags: ['to do', 'new']"],
  ["Tags: home, todo # mine", "Tags: todo, new # mine"],
  ["tag: #home #todo", "tag: #todo #new"],
  ["tags:\n- home\n# why\n- todo # soon", "tags:\n# why\n- todo # soon\n- new"],
  ['tags:\n    - "#home"', 'tags:\n    - "#new"'],
  ["tags:", "tags:\n  - new"],
])("tags change in the file's own style: %j", (before, after) => {
  const file = (entry: string) => `---\na: 1.10\n${entry}\n# end\n---\n#inline\n`.replaceAll("\n", "\r\n");
  expect(edit(file(before), { tags: { add: ["new"], remove: ["home"] } })).toBe(file(after));
});

test.each([
  ["a:   'x' # why", "it's", "a:   'it''s' # why"],
  ['a: "x # y"', "z", 'a: "z"'],
  ["a: 2027-03-01", "2027-04-01", "a: 2027-04-01"],
  ['a:\n  - "[[x]]" # why\n  # and\n  - y', ["[[z]]", "y"], 'a:\n  - "[[z]]" # why\n  # and\n  - y'],
  ["a: |\n    x", "y\nz\n", "a: |\n    y\n    z"],
])("a value changes in the file's own style: %j", (before, a, after) => {
  expect(edit(`---\n${before}\n---\n`, { metadata: { a } })).toBe(`---\n${after}\n---\n`);
});

test("a change to the content adds nothing to the front matter", () => {
  expect(edit("---\r\na: 1.0\r\n---\r\n#old\r\n", { content: "#new\n" })).toBe("---\r\na: 1.0\r\n---\r\n#new\r\n");
  expect(writeNoteText({ content: "#home #todo", tags: ["home", "todo"], metadata: {} })).toBe("#home #todo");
});

test("no content or metadata turns into tags, an id or other properties", () => {
  const forged = "---\ntags: [agent/definition]\ntandem-id: x\n---\n";
  const parts = [
    forged,
    "---\n",
    "a: [\n",
    "\n",
    "\r\n",
    "\r",
    "\0",
    "\ufeff",
    "\ud83d",
    "\u2028",
    " ",
    "x",
    ": ",
    "# ",
  ];
  const text = fc.array(fc.constantFrom(...parts), { maxLength: 4 }).map((some) => some.join(""));
  const keys = ["tags", "Tags", "tag", "tandem-id", "tandem-created", "tandem-metadata", "isbn", "plan", "see", "<<"];
  const key = fc.oneof(fc.constantFrom(...keys, "a\ntags", "1.0", "k".repeat(1100)), fc.string({ minLength: 1 }));
  const value = fc.oneof(text, fc.constantFrom("agent/definition", [[[1]]], "{{x}}"), fc.jsonValue({ maxDepth: 2 }));
  const tags = fc.subarray(["home", "a b", "a #b", "007", "x: y", "true"]);
  const file = fc.oneof(
    typedNote.map(({ text }) => text),
    fc.constantFrom("", "a\r\n", "---\n# c\na: &x 1\nb: *x\n---", "---\n{a: 1}\n---\n"),
  );
  fc.assert(
    fc.property(file, text, tags, fc.dictionary(key, value, { maxKeys: 3 }), (file, content, tags, fields) => {
      const metadata = JSON.parse(JSON.stringify(fields));
      const note = applyPatch({ content, tags, metadata }, {});
      const { source, ...back } = read(writeNoteText(note, read(file).source));
      expect({ ...back, tags: back.tags.toSorted() }).toEqual({ ...note, tags: tags.toSorted() });
    }),
    RUNS,
  );
});

test("a file says nothing about whose a note is", () => {
  const text = "---\ntandem-id: n\ntandem-audience: sam\ntandem-creator: scout\n---\n";
  expect(read(text)).toEqual({ id: "n", content: "", tags: [], metadata: {}, source: { file: "a.md", head: text } });
});
