import { expect, test } from "vitest";
import { firstToGo } from "./eviction.ts";

const IN_ORDER = [
  { state: "idle", isSpare: true, hasOtherProcesses: true },
  { state: "idle", isUseless: true },
  { state: "settling" },
  { state: "idle", hasOtherProcesses: true },
  { state: "asking" },
  { state: "idle", hasWork: true, isUseless: true },
  { state: "asking", hasWork: true },
];

test.each(IN_ORDER.map((one, at) => [one, at]))("%j goes before all that cost more, however old", (one, at) => {
  expect(firstToGo([{ state: "running" }, ...IN_ORDER.slice(at).reverse()])).toBe(one);
});

test("of equals the least recently used goes, and a running one never does", () => {
  const all = [{ state: "running" }, { state: "idle" }, { state: "idle" }];
  expect(firstToGo(all)).toBe(all[1]);
  expect(firstToGo(all.slice(0, 1))).toBeUndefined();
});
