import { spawnSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

// Nothing else runs the benchmark's files, so a helper that moves would break them unnoticed.
test("every section of the benchmark loads", () => {
  const files = globSync(join(import.meta.dirname, "bench/*.ts"));
  const sections = files.filter((file) => /^export .*\bmeasure\b/m.test(readFileSync(file, "utf8")));
  expect(sections).toContainEqual(expect.stringMatching(/turns\.ts$/));
  // Unlike Node, Vitest lets a file import a name that is not exported.
  const args = [...sections.map((file) => `--import=${file}`), "--eval=0"];
  expect(spawnSync(process.execPath, args, { encoding: "utf8" })).toMatchObject({ status: 0, stderr: "" });
});
