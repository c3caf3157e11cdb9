import { expect, test } from "vitest";
import { conflictPath, plan } from "./plan.ts";

/** `a=1` is a file whose content and time are 1, and `d` is a folder. */
const treeOf = (text) =>
  new Map(
    (text.match(/\S+/g) ?? []).map((one) => {
      const [path, content] = one.split("=");
      return [path, { kind: content ? "file" : "folder", content: content ?? "", mode: 0, mtimeMs: Number(content) }];
    }),
  );

test.each([
  ["nothing has changed", "a=1", "a=1", "a=1", ""],
  ["each side has added", "", "a=1", "b=1", "upload a, download b"],
  ["each side has changed its own", "a=1 b=1", "a=2 b=1", "a=1 b=2", "upload a, download b"],
  ["each side has removed its own", "a=1 b=1", "b=1", "a=1", "upload a, download b"],
  ["both have done the same", "a=1 b=1", "a=2", "a=2", ""],
  ["a change that has an older time is still a change", "a=2", "a=2", "a=1", "download a"],
  ["a change outweighs a removal", "a=1 b=1", "a=2", "b=2", "upload a, download b"],
  ["of two changes the later keeps the name", "a=1 b=1", "a=3 b=2", "a=2 b=3", "conflict a here, conflict b stored"],
  ["two that have never met lose nothing", "", "a=1 b=1", "a=2 b=1", "conflict a stored"],
  [
    "a removed folder stays for what is new in it",
    "d d/a=1",
    "",
    "d d/a=1 d/b=1",
    "download d, upload d/a, download d/b",
  ],
  ["and so the other way round", "d d/a=1", "d d/a=1 d/b=1", "", "upload d, download d/a, upload d/b"],
  ["a file takes an unchanged folder's place", "d d/a=1", "d d/a=1", "d=1", "download d, download d/a"],
  ["but not that of a changed one", "d d/a=1", "d d/a=2", "d=9", "conflict d here, upload d/a"],
])("%s", (_, base, here, stored, expected) => {
  const steps = plan({ base: treeOf(base), here: treeOf(here), stored: treeOf(stored) });
  expect(steps.map((step) => Object.values(step).join(" ")).join(", ")).toBe(expected);
});

test.each([
  ["notes/plan.md", "notes/plan.conflict-x.md"],
  [".bashrc", ".bashrc.conflict-x"],
  ["🙂".repeat(63), `${"🙂".repeat(45)}.conflict-x`],
])("the older %s is kept as %s", (path, kept) => expect(conflictPath(path, "x")).toBe(kept));
