import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/scratch.ts";
import { skillOverrides } from "./bundled-skills.ts";

test("a skill or command of the owner's or the repository's keeps its description under a bundled one's name", () => {
  using repository = scratchFolder();
  mkdirSync(join(repository.path, ".claude/skills/run"), { recursive: true });
  const extensions = [
    { kind: "commands", name: "loop.md", path: "/own/loop.md" },
    { kind: "skills", name: "simplify/SKILL.md", path: "/own/SKILL.md" },
  ] as const;
  const kept = skillOverrides([...extensions], join(repository.path, "packages/app"));
  expect(Object.keys(skillOverrides([])).filter((name) => !(name in kept))).toEqual(["run", "simplify", "loop"]);
});
