import { expect, test } from "vitest";
import { isAllowedBy, rulesFor } from "./always.ts";
import { diffOf, wordDiff } from "./edits.ts";

const bash = (command, more = {}) => ({ tool: "Bash", input: { command }, cwd: "/code/app", ...more });
const write = (file_path, more = {}) => ({ tool: "Write", input: { file_path }, cwd: "/code/app", ...more });

test.each([
  "git status",
  "git --no-pager log --oneline -5 | head -3",
  "cd src && ls -la *.ts; wc -l 'a b' 2>/dev/null",
  'grep -rn "a|b; rm \\$x" . 2>&1 | sort -u | uniq -c',
  "git diff HEAD~1 -- a.ts\ngit branch -a",
  "find . -name '*.ts'",
  "sed -n 1,20p a.ts",
  "git -C /code/app log @{u}..HEAD; git reflog -5; git config user.name",
  'test -f a && grep "a$" a',
  "find . -name '*.ts' | xargs wc -l",
  "node --version; jq .scripts package.json",
])("%j only reads", (command) => {
  expect(rulesFor(bash(command))).toEqual([]);
});

test.each([
  ["git commit -m 'a b' && git status", ["Bash(git commit:*)"]],
  ["git commit -m \"$(cat <<'EOF'\nfix(web): it's $5\nEOF\n)\"", ["Bash(git commit:*)"]],
  ["npm run build -- --watch 2>&1 | tail", ["Bash(npm run build:*)"]],
  ["git add . && npm test", ["Bash(git add:*)", "Bash(npm test:*)"]],
  ["npm run test:unit", ["Bash(npm run test:unit:*)"]],
  ["rm -rf dist", ["Bash(rm -rf dist)"]],
  ["python3 -c 'print(1)'", ['Bash(python3 -c "print(1)")']],
  ["PATH=. ls", ["Bash(PATH=. ls)"]],
  ["./ls", ["Bash(./ls)"]],
  ["git -c core.pager=x log", ["Bash(git -c core.pager=x log)"]],
  ["git log --outp=a", ["Bash(git log --outp=a)"]],
  ["git grep -iOvi a", ["Bash(git grep -iOvi a)"]],
  ["git -C /code/app commit -m a", ["Bash(git commit:*)"]],
  ["git -C /code/app/lib status", ["Bash(git -C /code/app/lib status)"]],
  ["git reflog expire", ["Bash(git reflog expire)"]],
  ["ls | xargs sort", ["Bash(xargs sort)"]],
  ["git branch -D main", ["Bash(git branch:*)"]],
  ["git config a.b c", ["Bash(git config a.b c)"]],
  ["find . -de'le'te", ["Bash(find . -delete)"]],
  ["sort -o a b", ["Bash(sort -o a b)"]],
  ["uniq a b", ["Bash(uniq a b)"]],
  ["sed -n 1p -i a", ["Bash(sed -n 1p -i a)"]],
  ["rg --pre=x a", ["Bash(rg --pre=x a)"]],
])("%j takes %j", (command, rules) => {
  expect(rulesFor(bash(command))).toEqual(rules);
});

test.each([
  "echo a > b",
  "ls >/dev/nullx",
  "ls >&1x",
  "echo $(touch a)",
  'echo "`touch a`"',
  'echo "$KEY"',
  "cat <(touch a)",
  "find . @{a,-delete}",
  "ls & touch a",
  "ls # '\ntouch a # '",
  "ls 'a",
  "find . {-delete,}",
  "find *",
  "rm *.tmp",
  "echo \"$(cat <<'EOF'\na\nEOF\ntouch a\nEOF\n)\"",
  "echo \"$(cat <<'EOF'\n) $(touch a)\nEOF\n)\"",
  "touch 'a\u202Eb'",
  "a; b; c; d; e; f",
])("%j can only be allowed once", (command) => {
  expect(rulesFor(bash(command))).toBeUndefined();
});

test.each([
  [bash("cd x && git status", { isFlagged: true }), ["Bash(git status)"]],
  [write("/code/app/src/a.ts"), ["Edit(./src/**)"]],
  [write("/code/app/a.ts"), ["Edit(./a.ts)"]],
  [write("/code/a.ts"), ["Edit(//code/a.ts)"]],
  [write("/mnt/notes/a.md"), ["Edit(//mnt/notes/**)"]],
  [write("/code/app/src/link/a.ts", { isFlagged: true }), undefined],
  [{ tool: "WebFetch", input: { url: "https://a@docs.example.org/x" } }, ["WebFetch(domain:docs.example.org)"]],
  [{ tool: "Skill", input: { skill: "deploy" } }, ["Skill(deploy)"]],
  [{ tool: "mcp__tandem__create-note", input: {} }, ["mcp__tandem__create-note"]],
])("%j takes %j", (request, rules) => {
  expect(rulesFor(request)).toEqual(rules);
});

test.each([
  [["Bash(npm test:*)"], bash("npm test -- a | tail"), true],
  [["Bash(npm test:*)"], bash("npm test; rm a"), false],
  [["Bash(npm test:*)"], bash("npm test $(rm a)"), false],
  [["Bash(rm a)"], bash("rm a b"), false],
  [["Bash"], bash("rm $a"), true],
  [["Edit(./src/**)"], write("/code/app/src/a/b.ts"), true],
  [["Edit(./src/**)"], write("/code/app/src2/b.ts"), false],
  [["Edit(./src/**)"], write("/code/app/src/../b.ts"), false],
])("%j allows %j: %s", (allowed, request, isAllowed) => {
  expect(isAllowedBy(allowed, request)).toBe(isAllowed);
});

test("a chat gets the start of an edit's diff, which no line of the file can break out of", async () => {
  const worded = async (old_string, new_string) => {
    const input = { file_path: "/a.md", old_string, new_string, replace_all: true };
    return wordDiff(await diffOf({ tool: "Edit", input }, undefined), input);
  };
  expect(await worded("```\nold", "```\nnew\u202E")).toEqual([
    '````diff\n"/a.md", at every match\n ```\n-old\n+new\\u{202e}\n````',
  ]);
  expect((await worded("a", "b\n".repeat(99)))[1]).toContain("only the start of 101 lines");
});
