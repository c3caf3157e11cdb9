import { expect, test } from "vitest";
import { readTranscript } from "./session-transcript.ts";

const said = (type, uuid, parentUuid, content, more = {}) => ({
  type,
  uuid,
  parentUuid,
  message: { content },
  ...more,
});
const ENTRIES = [
  { type: "permission-mode", permissionMode: "bypassPermissions" },
  said("user", "1", null, "Fix the café page", { cwd: "/site" }),
  said("assistant", "2", "1", [{ type: "text", text: "Looking." }, { type: "tool_use" }]),
  said("user", "3", "2", [{ type: "tool_result", content: "ok" }]),
  said("assistant", "4", "3", [{ type: "text", text: "Fixed." }]),
  said("user", "5", "4", "A message that was rewound"),
  said("user", "6", null, "For a subagent", { isSidechain: true }),
  said("user", "7", null, "A summary", { logicalParentUuid: "4", isCompactSummary: true }),
  said("user", "8", "7", "<command-name>/ship</command-name>\n<command-args>now</command-args>"),
  said("user", "9", "8", "What the command expands to", { isMeta: true }),
];
const TEXT = ENTRIES.map((entry) => `${JSON.stringify(entry)}\n`).join("");
const read = (text) => readTranscript(Buffer.from(text), "s.jsonl", "new");

test("a transcript gives what was said, and keeps its conversation without the owner's account and modes", () => {
  const { transcript, ...rest } = read(TEXT);
  expect(rest).toEqual({
    title: "Fix the café page",
    folder: "/site",
    exchanges: [
      { asked: "Fix the café page", answered: "Looking.\n\nFixed." },
      { asked: "/ship now", answered: "" },
    ],
  });
  const kept = ENTRIES.filter(({ uuid }) => uuid && uuid !== "6").map((entry) => ({ ...entry, sessionId: "new" }));
  expect(`${transcript}`.trim().split("\n").map(JSON.parse)).toEqual(kept);
});

test("a line that was taken out cuts off nothing before it", () => {
  const { exchanges, transcript } = read(TEXT.replace(/.*"tool_result".*\n/, ""));
  expect(exchanges).toEqual(read(TEXT).exchanges);
  expect(`${transcript}`).toContain('"uuid":"4","parentUuid":"2"');
});

test.each([
  ["a byte order mark and CRLF", `\uFEFF${TEXT.replaceAll("\n", "\r\n")}`],
  ["empty lines, and no last line end", TEXT.replaceAll("\n", "\n\n").trimEnd()],
  ["a line that is still being written", Buffer.from(`${TEXT}{"type":"user","text":"é`).subarray(0, -1)],
])("%s changes nothing", (_, text) => {
  expect(read(text)).toEqual(read(TEXT));
});

test.each([
  [TEXT.replace('{"type":"assistant"', "{"), "Line 3 of s.jsonl is no entry"],
  ['{"type":"summary"}\n', "Nobody has said anything"],
  [Buffer.from(TEXT, "utf16le"), "not UTF-8"],
])("a file that is no whole session is refused: %#", (text, problem) => {
  expect(() => read(text)).toThrow(problem);
});
