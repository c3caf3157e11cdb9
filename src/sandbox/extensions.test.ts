import { expect, test } from "vitest";
import { accessOn, hostWith, mount } from "../../test/support/sandbox-host.ts";

const SECRETS = ["/ann/.ssh/key", "/ann/state/notes.md", "/ann/state/skill/SKILL.md"];
const GUARDS = { hidden: ["/ann/state"], mayBePlanted: (link) => link.includes("planted") };

function load(fields, ...listing) {
  const { extensions, grants, warnings } = accessOn(hostWith(...SECRETS, ...listing), fields, GUARDS);
  const shown = grants.map(({ source, writable }) => (writable ? `rw ${source}` : source));
  return { found: extensions.map(({ name, path }) => `${name} at ${path}`), shown, warnings };
}

test.each([
  ["a folder of skills", "skills", ["/x/pdf/SKILL.md", "/x/README.md"], ["pdf at /x/pdf"], ["/x"]],
  ["one skill", "skills", ["/x/SKILL.md"], ["x at /x"], ["/x"]],
  [
    "a linked folder",
    "skills",
    ["/x -> /dot/skills", "/dot/skills/a/SKILL.md"],
    ["a at /dot/skills/a"],
    ["/dot/skills"],
  ],
  [
    "a skill behind two links",
    "skills",
    ["/x/pdf -> ../hop/pdf", "/hop -> /dot", "/dot/pdf/SKILL.md", "/dot/private"],
    ["pdf at /dot/pdf"],
    ["/x", "/dot/pdf"],
  ],
  [
    "a skill that is linked file by file",
    "skills",
    ["/x/a/SKILL.md -> /dot/SKILL.md", "/x/a/bin/run -> /dot/bin/run", "/dot/SKILL.md", "/dot/bin/run", "/dot/private"],
    ["a/SKILL.md at /dot/SKILL.md", "a/bin/run at /dot/bin/run"],
    ["/x", "/dot/SKILL.md", "/dot/bin/run"],
  ],
  [
    "commands, of whose linked folder only the Markdown shows",
    "commands",
    ["/x/a.md", "/x/b.md -> /dot/c.md", "/dot/c.md", "/x/team -> /work", "/work/d.md", "/work/private"],
    ["a.md at /x/a.md", "b.md at /dot/c.md", "team/d.md at /work/d.md"],
    ["/x", "/dot/c.md", "/work/d.md"],
  ],
  ["a plugin's versions", "plugins", ["/x/1/skills/", "/x/1/.orphaned_at", "/x/2/skills/"], ["2 at /x/2"], ["/x"]],
  ["versions by their numbers", "plugins", ["/x/10/skills/", "/x/9/skills/"], ["9 at /x/9", "10 at /x/10"], ["/x"]],
])("%s loads", (_, kind, listing, found, shown) => {
  expect(load({ [kind]: ["/x"] }, ...listing)).toEqual({ found, shown, warnings: [] });
});

test.each([
  ["skills", "/x/keys -> /ann/.ssh", "which is not a skill"],
  ["skills", "/x/ok/key -> /ann/.ssh/key", "which is not part of this skill"],
  ["skills", "/x/b/SKILL.md -> /ann/.ssh/key", "which is not part of this skill"],
  ["skills", "/x/gone -> /nowhere", "which does not exist"],
  ["skills", "/x/own -> /ann/state/skill", "hidden from agents"],
  ["skills", "/x/planted -> /dot", "which an agent could have made"],
  ["commands", "/x/key.md -> /ann/.ssh/key", "which is not Markdown"],
  ["commands", "/x/notes.md -> /ann/state/notes.md", "hidden from agents"],
  ["commands", "/x/planted -> /dot", "which an agent could have made"],
  ["commands", "/x/all -> /", "a folder above itself"],
])("in %s, %s is named and not followed", (kind, link, reason) => {
  expect(load({ [kind]: ["/x"] }, "/x/ok/SKILL.md", "/dot/SKILL.md", link)).toEqual({
    found: [kind === "skills" ? "ok at /x/ok" : "ok/SKILL.md at /x/ok/SKILL.md"],
    shown: ["/x"],
    warnings: [expect.stringContaining(reason)],
  });
});

test.each([
  [{ skills: ["/nowhere"] }, '"skills[0]" is /nowhere, which does not exist'],
  [{ plugins: ["/ann/state/skill"] }, "hidden from agents"],
  [{ subagents: ["/planted"] }, "which an agent could have made"],
  [{ commands: ["/x/a.md"] }, "which is a file"],
  [{ commands: ["/x"], workspace: "/x" }, '"workspace" uses too'],
  [{ plugins: ["/bo/.claude"] }, "Claude Code's private .credentials.json"],
  [{ skills: ["/bo"] }, "Claude Code's private .claude/.credentials.json"],
])("%j is refused", (fields, problem) => {
  expect(() => load(fields, "/x/a.md", "/planted -> /x", "/bo/.claude/.credentials.json")).toThrow(problem);
});

test("a folder is read-only inside a writable one, and needs no grant inside a read-only one", () => {
  const fields = { workspace: "/w", mounts: [mount("/r", "ro")], commands: ["/w/c", "/r/c"] };
  expect(load(fields, "/w/c/a.md", "/r/c/b.md").shown).toEqual(["rw /w", "/r", "/w/c"]);
});
