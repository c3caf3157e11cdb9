import { duplexPair } from "node:stream";
import { expect, test } from "vitest";
import { askShell, createFileReader } from "./file-reader.ts";

test("an answer may arrive a byte at a time", async () => {
  const [ours, theirs] = duplexPair();
  const reading = createFileReader(askShell(ours))("file", 10);
  for (const byte of "aGk=\n!0") await new Promise((resolve) => setImmediate(resolve, theirs.write(byte)));
  expect(await reading).toEqual(Buffer.from("hi"));
});

test("an answer without an end is cut off", async () => {
  const [ours, theirs] = duplexPair();
  const reading = createFileReader(askShell(ours))("file", 10);
  theirs.write("A".repeat(1000));
  await expect(reading).rejects.toMatchObject({ code: "not_found" });
  expect(ours.destroyed).toBe(true);
});
