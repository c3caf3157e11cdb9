import { expect, test } from "vitest";
import { isAskedByRule } from "./asked-by-rule.ts";

test.each([
  ["Bash(git push:*)", "git add . && git  push origin x", true],
  ["Bash(git push:*)", 'ls|git "push"', true],
  ["Bash(git push *)", "ls; git push", true],
  ["Bash(git * main)", "ls; git merge main", true],
  ["Bash(* --force)", "ls; git push --force", true],
  ["Bash(npm run deploy*)", "ls; npm run deploy:prod", true],
  ["Bash", "ls; ls", true],
  ["Bash(git push:*)", "git add . && git commit -m 'push harder'", false],
  ["Bash(rm:*)", "npm run format && rmdir a", false],
  ["Edit(git push)", "ls; git push", false],
  ["Bash(git push:*)", "cd x && git push", true],
  ["Bash(git push:*)", "git -C x -c a.b=c --no-pager push", true],
  ["Bash(git push:*)", 'git -C "my app" push', true],
  ["Bash(git push:*)", "git -c credential.helper='!gh auth git-credential' push -u origin HEAD", true],
  ["Bash(git push:*)", "(git -C app push)", true],
  ["Bash(git push:*)", "git -C app status", false],
  ["Bash(git push:*)", "git stash push", false],
  ["Bash(npm publish:*)", "npm -w app publish", true],
  ["Bash(kubectl delete *)", "kubectl -n prod delete pod a", true],
  ["Bash(terraform apply)", "terraform -chdir=prod apply", true],
  ["Bash(git push:*)", "bash -lc 'ls; git push'", true],
  ["Bash(git push:*)", "A=1 timeout 5 git push", true],
  ["Bash(git push:*)", "/usr/bin/git push", true],
  ["Bash(git push:*)", "/usr/bin/git push > log", true],
  ["Bash(git push:*)", "git \\\n  push", true],
  ["Bash(git push:*)", "echo $(git push)", true],
  ["Bash(git push:*)", "git commit -m 'before git push'", false],
  ["Bash(git push:*)", "git pushy", false],
  ["Bash(git push)", "ls; git push", true],
  ["Bash(git push)", "ls; git push origin", false],
  ["Bash(rm:*)", "git rm a", false],
])("the rule %s and the command %j: %s", (rule, command, isAsked) => {
  const request = { tool_name: "Bash", input: { command }, decision_reason_type: "subcommandResults" };
  expect(isAskedByRule(request, [rule], false)).toBe(isAsked);
});

test.each([
  ["mcp__tandem", true],
  ["mcp__tandem__*", true],
  ["mcp__tandem__delete-note", true],
  ["mcp__tan", false],
])("for an agent that always asks, the rule %s and a tool of that server: %s", (rule, isAsked) => {
  const request = { tool_name: "mcp__tandem__delete-note", input: {}, decision_reason_type: "rule" };
  expect(isAskedByRule(request, [rule], true)).toBe(isAsked);
});

test.each([
  ["Read(./.env)", "ls; cat .env", true],
  ["Read(secrets/**)", "head app/secrets/key", true],
  ["Read(*.pem)", "cat 'a.pem'", true],
  ["Read(./.env)", "git status", false],
])("for an agent that always asks, the rule %s and the command %j: %s", (rule, command, isAsked) => {
  const request = { tool_name: "Bash", input: { command }, decision_reason_type: "rule" };
  expect(isAskedByRule(request, [rule], true)).toBe(isAsked);
});
