import { expect, test } from "vitest";
import { retryAt } from "./retry-at.ts";

const NOW = Date.UTC(2030, 0, 1);
const after = (seconds) => new Date(NOW + seconds * 1000);
const limit = (name, seconds, remaining) => ({
  [`anthropic-ratelimit-${name}-reset`]: after(seconds).toISOString(),
  [`anthropic-ratelimit-${name}-remaining`]: remaining,
});

test.each([
  ["seconds", 529, { "retry-after": "30" }, 30],
  ["a date", 429, { "retry-after": after(90).toUTCString() }, 90],
  ["retry-after before resets", 429, { "retry-after": "3", ...limit("tokens", 60, "0") }, 3],
  ["a subscription's window", 429, { "anthropic-ratelimit-unified-reset": String(NOW / 1000 + 7200) }, 7200],
  ["the last spent limit", 429, { ...limit("a", 5, "0"), ...limit("b", 20, "0"), ...limit("c", 60, "9") }, 20],
  [
    "the next reset if none is spent",
    429,
    { ...limit("a", -5, "1"), ...limit("b", 20, "1"), ...limit("c", 60, "9") },
    20,
  ],
])("reads %s", (_, status, headers, seconds) => {
  expect(retryAt(status, headers, NOW)).toBe(after(seconds).getTime());
});

test.each([
  [200, limit("tokens", 60, "0")],
  [500, limit("tokens", 60, "0")],
  [429, { "retry-after": "-1" }],
  [429, { "retry-after": "9".repeat(30) }],
  [429, { "anthropic-ratelimit-tokens-reset": "soon" }],
])("finds no time in a %i with %j", (status, headers) => {
  expect(retryAt(status, headers, NOW)).toBeUndefined();
});
