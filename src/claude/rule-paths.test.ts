import { expect, test } from "vitest";
import { atMountPath, withHostPath } from "./rule-paths.ts";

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
