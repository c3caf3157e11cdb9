import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/scratch.ts";
import { atMountPath, readWorkspaceRules, withHostPath } from "./workspace-rules.ts";

test("the settings of writable folders count, and those above them as far as the outermost repository", () => {
  using folder = scratchFolder();
  for (const name of ["", "repo", "repo/app", "rw", "ro"]) {
    mkdirSync(join(folder.path, name, ".claude"), { recursive: true });
    writeFileSync(join(folder.path, name, ".claude/settings.json"), `{"permissions": {"deny": ["Bash(${name})"]}}`);
  }
  for (const name of ["repo", "repo/app"]) mkdirSync(join(folder.path, name, ".git"));
  const mounts = ["rw", "ro"].map((mode) => ({ hostPath: join(folder.path, mode), mountPath: `/${mode}`, mode }));
  const { deny } = readWorkspaceRules({ workspace: join(folder.path, "repo/app"), mounts, askBefore: [] });
  expect(deny).toEqual(["Bash(repo/app)", "Bash(repo)", "Bash(rw)"]);
});

test("settings are read as editors save them, and a named pipe is refused without waiting", () => {
  using folder = scratchFolder();
  const read = () => readWorkspaceRules({ workspace: folder.path, mounts: [], askBefore: [] });
  expect(read()).toEqual({ ask: [], deny: [], ignoredCommands: [], ignoredVariables: [] });
  mkdirSync(join(folder.path, ".claude"));
  const file = join(folder.path, ".claude/settings.json");
  writeFileSync(file, '\uFEFF{\r\n"permissions": {"ask": ["Bash(a\u00A0b)"], "allow": 5}}');
  expect(read()).toEqual({ ask: ["Bash(a b)"], deny: [], ignoredCommands: [], ignoredVariables: [] });
  writeFileSync(file, '{"permissions": {"deny": "Bash"}}');
  expect(read).toThrow('"permissions.deny" must be an array');
  writeFileSync(file, "\n");
  execFileSync("mkfifo", [join(folder.path, ".claude/settings.local.json")]);
  expect(read).toThrow("settings.local.json cannot be read. It is not a regular file");
});

test.each([
  ["Edit(/app/docs/**)", ["Edit(//mnt/docs/**)"]],
  ["Edit(./app/a.txt)", ["Edit(//mnt/a.txt)"]],
  ["Edit(/*/docs/**)", ["Edit(//mnt/docs/**)"]],
  ["Edit(/app)", ["Edit(//mnt)"]],
  ["Read(.env)", ["Read(//mnt/**/.env)"]],
  ["Read(**/app/keys)", ["Read(//mnt/keys)", "Read(//mnt/**/app/keys)"]],
  ["Read(//code/*/app/keys)", ["Read(//mnt/keys)"]],
  ["Edit(/other/**)", []],
  ["Read(~/.ssh/**)", []],
  ["Bash(/app/deploy)", []],
])("the rule %s of a repository whose folder app is mounted at /mnt", (rule, rules) => {
  expect(atMountPath(withHostPath(rule, "/code/[a]"), { hostPath: "/code/[a]/app", mountPath: "/mnt" })).toEqual(rules);
});
