import { expect, test } from "vitest";
import { splitSettings } from "./harmless-settings.ts";

const surroundings = { isOwnWorkTree: (path) => path === "../own", isUnswept: (path) => path === "/home/far.git" };
const harmlessOf = (...settings) => splitSettings(settings, surroundings).harmless;

test.each([
  ["remote.origin.url", "git@example.test:a/b.git", true],
  ["remote.origin.url", "https://example.test/a", true],
  ["remote.origin.url", "../beside", true],
  ["branch.a.b.remote", "origin", true],
  ["core.worktree", "../own", true],
  ["core.worktree", "/home", false],
  ["remote.origin.url", "ext::sh -c id", false],
  ["remote.origin.url", "helper://x", false],
  ["remote.origin.pushurl", "file:///home/far", false],
  ["remote.origin.url", "file:///home/f%61r", false],
  ["branch.main.pushremote", "~/far", false],
  ["remote.origin.uploadpack", "id", false],
  ["submodule.lib.update", "!id", false],
  ["core.pager", "id", false],
  ["some.future", "setting", false],
])("%s = %s is harmless: %s", (key, value, isHarmless) => {
  expect(harmlessOf([key, value])).toHaveLength(isHarmless ? 1 : 0);
});

test("a partial clone fetches by itself only over the network", () => {
  const promisor = ["remote.origin.promisor", "true"];
  expect(harmlessOf(promisor, ["remote.origin.url", "https://example.test/a"])).toContainEqual(promisor);
  expect(harmlessOf(promisor, ["remote.origin.url", "../beside"])).not.toContainEqual(promisor);
  expect(harmlessOf(promisor)).toEqual([]);
});
