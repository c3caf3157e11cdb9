import { expect, test } from "vitest";
import { continueEpisode } from "./holds.ts";

const NOW = new Date("2027-01-01T12:00:00Z");
const at = (seconds) => new Date(NOW.getTime() + seconds * 1000);
const limit = (seconds) => ({
  reason: { code: "usage-limit", resetsAt: at(seconds).toISOString() },
  until: at(seconds),
});
const sandbox = (detail) => ({ reason: { code: "sandbox", detail } });
const old = (hold, until, since = -60) => ({ episode: "old", since: at(since), ...hold, until: at(until) });

test.each([
  ["a first fault is looked at again soon", undefined, sandbox("a"), "new", 10],
  ["an old one less often", old(sandbox("a"), -1, -600), sandbox("a"), "old", 300],
  ["other words for the same fault are no news", old(sandbox("a"), -1), sandbox("b"), "old", 30],
  ["another fault is", old(sandbox("a"), -1), { reason: { code: "unreachable" } }, "new", 10],
  ["a late failure does not shorten a hold", old(limit(7200), 7200), { reason: { code: "usage-limit" } }, "old", 7200],
  ["nor is the same limit, met a moment later, news", old(limit(7200), 7200), limit(7202), "old", 7200],
  ["a longer limit is", old(limit(7200), 7200), limit(90_000), "new", 90_000],
  ["and so is the next one", old(limit(-1), -1), limit(7200), "new", 7200],
])("%s", (_, before, hold, episode, seconds) => {
  const next = continueEpisode(before, hold, NOW);
  expect([next.episode === "old" ? "old" : "new", next.until]).toEqual([episode, at(seconds)]);
});
