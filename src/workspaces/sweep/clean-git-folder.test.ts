import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder, writeFiles } from "../../../test/support/scratch.ts";
import { parseConfig } from "../git/config.ts";
import { createHostGit } from "../git/host-git.ts";
import { findRepairs } from "./clean-git-folder.ts";
import { holdFolder } from "./held-folder.ts";

const git = createHostGit(() => "git");

test.each([
  ["once keeps its new setting", 1, ["core.pager", "alias.a1"]],
  ["without end is repaired all the same", Infinity, ["core.pager", "alias.a1", "alias.a2"]],
])("a configuration that changes during the sweep %s", async (_, changes, keys) => {
  using scratch = scratchFolder();
  writeFiles(scratch.path, { config: "[core]\npager = less\n" });
  let parses = 0;
  function parse(text) {
    if (++parses <= changes) appendFileSync(join(scratch.path, "config"), `[alias]\na${parses} = !true\n`);
    return parseConfig(git, text);
  }
  await using folder = await holdFolder(scratch.path);
  const [{ others }] = await findRepairs(folder, { parse, isUnswept: () => false });
  expect(others.map(([key]) => key)).toEqual(keys);
});
