import { spawnSync } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { REPO } from "./support/checkout.ts";

const scripts = (ending) => globSync(`src/**/*.${ending}`, { cwd: REPO });

function run(program, ...args) {
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd: REPO, encoding: "utf8" });
  return { status, output: error?.message ?? stdout + stderr };
}

test.each(scripts("pl"))("%s compiles strictly and without a warning", (file) => {
  expect(run("perl", "-Mstrict", "-wc", file)).toEqual({ status: 0, output: `${file} syntax OK\n` });
});

test("shellcheck finds nothing in the shell scripts", () => {
  expect(run("shellcheck", "--norc", ...scripts("sh"))).toEqual({ status: 0, output: "" });
});

test("the build, which is what the package ships, has every script", () => {
  for (const file of scripts("{pl,sh}"))
    expect(readFileSync(join(REPO, "dist/cli/scripts", basename(file)))).toEqual(readFileSync(join(REPO, file)));
});
