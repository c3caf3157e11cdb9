import * as fc from "fast-check";

/** Properties as people type them, each with the value that it has in a note's metadata. */
const TYPED: [lines: string, value: unknown][] = [
  ["isbn: 0441172717", "0441172717"],
  ["phone: +4915100000000", "+4915100000000"],
  ["version: 1.10", "1.10"],
  ["id: 1234567890123456789", "1234567890123456789"],
  ["pages:   412 # paperback", 412],
  ["price: -3.5", -3.5],
  ["code: 0x1F", "0x1F"],
  ["limit: .inf", ".inf"],
  ["rating:", undefined],
  ["read: true", true],
  ["started: {{date}}", "{{date}}"],
  ["at: {{date:YYYY}} {{time}}", "{{date:YYYY}} {{time}}"],
  ['made: <% tp.date.now("YYYY") %>', '<% tp.date.now("YYYY") %>'],
  ["due: 2027-03-01", "2027-03-01"],
  ["color: #aa3300", "#aa3300"],
  ["title: Dune: Part Two", "Dune: Part Two"],
  ["state: [Draft] second try", "[Draft] second try"],
  ["who: @sam", "@sam"],
  ["quote: 'It''s so'", "It's so"],
  ['"my key": "Café"  ', "Café"],
  ["up: [[Books]]", "[[Books]]"],
  ["see:\n  - [[A]] and [[B]]\n  # older\n  - 007", ["[[A]] and [[B]]", "007"]],
  ["aliases: [Dune, 'Book 1', 1.0]", ["Dune", "Book 1", "1.0"]],
  ["steps:\n- one\n- two", ["one", "two"]],
  ["plan: |\n  - #one\n\n  # two", "- #one\n\n# two\n"],
  ["place:\n  zip: 01067\n  floor: 2", { zip: "01067", floor: 2 }],
];

const TAGS = [
  ...["tags: [home, todo]", "tags: home, todo", "Tags: home todo", "tag: #home #todo", 'tags: "#home #todo"'],
  ...["tags:\n  - home # mine\n  - todo", "tags:\n\t- #home\n\t- '#todo'", "tags: [#home, #todo]"],
];
const BODIES = ["", "Text\n", "No final line end", "\n# Title\n\nSee #inline  \n\n\n", "---\nrule\n---\n"];
const LINE_ENDS = [["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"], ["\r\n", "\r\n", "\n"]];

/** A note's file, with the tags `home` and `todo`, and the metadata that it stands for. */
export const typedNote = fc
  .record({
    properties: fc.shuffledSubarray(TYPED, { maxLength: 8 }),
    tags: fc.constantFrom(...TAGS),
    filler: fc.constantFrom("", "", "# a comment\n", "\n"),
    opening: fc.constantFrom("---", "\ufeff---", "--- ", "\n---"),
    body: fc.constantFrom(...BODIES),
    ends: fc.constantFrom(...LINE_ENDS),
  })
  .map(({ properties, tags, filler, opening, body, ends }) => {
    const entries = properties.map(([lines]) => lines).toSpliced(1, 0, tags);
    let line = 0;
    const text = `${opening}\n${entries.join(`\n${filler}`)}\n---${body && "\n"}${body}`;
    const stated = properties.filter(([, value]) => value !== undefined);
    return {
      text: text.replaceAll("\n", () => ends[line++ % ends.length] ?? "\n"),
      metadata: Object.fromEntries(stated.map(([lines, value]) => [lines.split(":")[0]?.replaceAll('"', ""), value])),
    };
  });
