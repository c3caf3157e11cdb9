import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatConfig, parseConfig } from "./config.ts";
import { createHostGit } from "./host-git.ts";

const git = createHostGit(() => "git");

test("git reads back exactly the settings that were written, whatever they hold", async () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...`a.é ;#=[]"\\\t`, ...units), maxLength: 8 });
  const key = fc.option(text()).map((subsection) => (subsection === null ? "core.name" : `remote.${subsection}.url`));
  const settings = await fc.sample(fc.tuple(key, fc.option(text("\n", "\r"))), { numRuns: 300, seed: 15 });
  expect(await parseConfig(git, formatConfig(settings))).toEqual(settings);
});

test("an include is listed and not followed, and what git refuses is undefined", async () => {
  expect(await parseConfig(git, "[include]\npath = ../more")).toEqual([["include.path", "../more"]]);
  expect(await parseConfig(git, "[unclosed")).toBeUndefined();
});
