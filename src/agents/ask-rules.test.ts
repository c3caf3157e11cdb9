import { expect, test } from "vitest";
import { askRules } from "./ask-rules.ts";

test.each([
  ["Bash(git push:*)", ["Bash(git push:*)"]],
  ["bash( git\u00A0push:* ), webfetch\r\nEdit(docs/{a,b}/**)", ["Bash(git push:*)", "WebFetch", "Edit(docs/{a,b}/**)"]],
  ["Bash(rm *) mcp__github__*", ["Bash(rm *)", "mcp__github__*"]],
  ['["Bash(echo \'a;b\')", "mcp__tandem__delete-note"]', ["Bash(echo 'a;b')", "mcp__tandem__delete-note"]],
  ["Bash(npm run test:unit:*)", ["Bash(npm run test:unit:*)"]],
  [undefined, []],
])("askBefore: %j", (written, rules) => {
  expect(askRules.parse(written)).toEqual(rules);
});

test.each([
  ["git push", "Bash(git push:*)"],
  ["Shell(git push:*)", "Bash(git push:*)"],
  ["Bash(git push:*", "brackets that do not pair"],
  ["Bash()", "For every call write Bash"],
  ["Bash(git push:* --force)", "Bash(git push * --force)"],
  ["Bash(cd x && git push)", "a rule for each"],
  ["Bash(git push:*, npm publish:*)", "a rule for each"],
  ["Bash(git push:)", "Bash(git push:*)"],
  ["Bash(git push: *)", "Bash(git push:*)"],
  ["Bash(git:push)", "Bash(git push:*)"],
  ["Bash('git push:*')", "Bash(git push:*)"],
  [{ "WebFetch(domain": "example.org)" }, "no space after a colon"],
  ["Write(docs/**)", "Edit(docs/**)"],
  ["Grep(.env)", "Read(.env)"],
  ["WebFetch(https://example.org/a)", "WebFetch(domain:example.org)"],
  ["mcp__github(merge)", "Write mcp__github"],
  ["*", '"permissions"'],
])("the rule %s is refused with its fix", (rule, fix) => {
  expect(askRules.safeParse([rule]).error?.issues[0]?.message).toContain(fix);
});
