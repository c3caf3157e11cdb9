import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../test/support/scratch.ts";
import { createWritableHistory } from "./programs.ts";

const links = ["/code/link", "/code-two/link", "/link"];

test("after a restart, only links in folders that agents could write are suspect", () => {
  using folder = scratchFolder();
  const file = join(folder.path, "history.json");
  createWritableHistory(file).record(["/code"]);
  expect(links.filter(createWritableHistory(file).mayBePlanted)).toEqual(["/code/link"]);
});

test("without a file, every link below the root's own is suspect", () => {
  expect(links.filter(createWritableHistory().mayBePlanted)).toEqual(["/code/link", "/code-two/link"]);
});

test("a damaged file is reported, not taken for an empty one", () => {
  using folder = scratchFolder();
  const file = join(folder.path, "history.json");
  writeFileSync(file, "{}");
  expect(() => createWritableHistory(file).covers("/code")).toThrow("is not a readable JSON list");
});
