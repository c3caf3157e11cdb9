import { expect, test } from "vitest";
import { createCallKeys } from "./call-keys.ts";

const keyOf = (keys, ...parts) => keys.withKey(parts, async (key) => key);
const first = await keyOf(createCallKeys("m"), "hi");

test("a call that is made twice has two keys, also when both run at once", async () => {
  const keys = createCallKeys("m");
  const all = [...(await Promise.all([keyOf(keys, "hi"), keyOf(keys, "hi")])), await keyOf(keys, "hi")];
  expect([all[0], new Set(all).size]).toEqual([first, 3]);
});

test("a call that is repeated after an error has the same key", async () => {
  const keys = createCallKeys("m");
  await expect(keys.withKey(["hi"], (key) => Promise.reject(key))).rejects.toBe(first);
  expect(await keyOf(keys, "hi")).toBe(first);
});

test("a later attempt repeats the keys that its session does not know, and no others", async () => {
  const keys = createCallKeys("m");
  await keyOf(keys, "hi");
  const stored = keys.succeeded();
  const lost = [await keyOf(keys, "hi"), await keyOf(keys, "bye")];
  const later = createCallKeys("m", stored);
  expect([await keyOf(later, "hi"), await keyOf(later, "bye")]).toEqual(lost);
});

test("another message, or the same words split differently, has other keys", async () => {
  expect([await keyOf(createCallKeys("n"), "hi"), await keyOf(createCallKeys("m"), "h", "i")]).not.toContain(first);
});
