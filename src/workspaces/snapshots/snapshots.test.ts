import { expect, test } from "vitest";
import { attribute, createToolClock } from "./attribution.ts";
import { planRevert } from "./revert-plan.ts";

const TIMES = { turnBeganAt: 1000, since: 1000, periods: [[2000, 3000]] };

test.each([
  ["while a tool ran", "changed", { changedAt: 2500, madeAt: 1 }, "agent"],
  ["before the first tool", "changed", { changedAt: 1500, madeAt: 1 }, "other"],
  ["after the last tool", "new", { changedAt: 3500, madeAt: 3500 }, "other"],
  ["in a folder that was renamed", "changed", { changedAt: 1, madeAt: 1 }, "agent"],
  ["in a folder that changed again later", "deleted", { changedAt: 3500, madeAt: 1 }, "agent"],
  ["before the first tool", "deleted", { changedAt: 1500, madeAt: 1 }, "other"],
  ["and older than the turn", "new", { changedAt: 2500, madeAt: 1 }, "moved"],
])("a file %s, %s: %o is of the kind %s", (_, change, file, whose) => {
  expect(attribute(change, file, TIMES)).toBe(whose);
});

test("with no tool at work, not even a deletion is the agent's", () => {
  expect(attribute("deleted", { changedAt: 1, madeAt: 1 }, { ...TIMES, periods: [] })).toBe("other");
});

test("calls that wait for a verdict, or behind one that does, are not running", async () => {
  const clock = createToolClock(() => {});
  for (const id of ["a", "b"]) clock.onCall(id);
  const verdict = Promise.withResolvers();
  const asked = clock.whileAsking(() => verdict.promise);
  expect(clock.periods).toEqual([]);
  verdict.resolve();
  await asked;
  for (const id of ["a", "b"]) clock.onResult(id);
  expect(clock.periods).toEqual([[expect.any(Number), expect.any(Number)]]);
});

const entry = (id) => (id === "-" ? undefined : { mode: "100644", id });

/** An edit is written `path:from>to`, a file `path:id`, and `-` is no file. */
function plan(edits, files, fixed = []) {
  const words = (text) =>
    text
      .split(" ")
      .filter(Boolean)
      .map((word) => word.split(/[:>]/));
  const { reverse, restored, left } = planRevert(
    words(edits).map(([path, from, to]) => ({ path, from: entry(from), to: entry(to) })),
    { files: new Map(words(files).map(([path, id]) => [path, entry(id)])), mustStay: (path) => fixed.includes(path) },
  );
  return [reverse.map(({ path, to }) => `${path}:${to?.id ?? "-"}`), restored, left.map(({ path }) => path)].map(
    (list) => list.join(" "),
  );
}

test.each([
  ["a change, a new file and a deleted one", "a:1>2 b:->1 c:1>-", "a:2 b:1", ["a:1 b:- c:1", "a b c", ""]],
  ["several turns", "a:1>2 a:2>3", "a:3", ["a:1", "a", ""]],
  ["what is back already", "a:1>2", "a:1", ["", "a", ""]],
  ["an edit since", "a:1>2 b:->1", "a:9 b:9", ["", "", "a b"]],
  ["a deletion since", "a:1>2", "", ["", "", "a"]],
  ["an edit between two turns", "a:1>2 a:9>3", "a:3", ["", "", "a"]],
  ["a file that became a folder", "a:1>- a/x:->1", "a/x:1", ["a:1 a/x:-", "a a/x", ""]],
  ["the same with another's file in it", "a:1>- a/x:->1", "a/x:1 a/y:1", ["a/x:-", "a/x", "a"]],
  ["a folder that another's file has replaced", "a/x:1>-", "a:1", ["", "", "a/x"]],
])("taking back %s", (_, edits, files, expected) => {
  expect(plan(edits, files)).toEqual(expected);
});

test("a path that has to stay is not written", () => {
  expect(plan("a:1>-", "", ["a"])).toEqual(["", "", "a"]);
});
