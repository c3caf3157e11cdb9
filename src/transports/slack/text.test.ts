import { expect, test } from "vitest";
import { commandMarks, typedText, withoutMentions } from "./text.ts";

test.each([
  ["1 &lt; 2 &amp;amp; &gt;", "1 < 2 &amp; >"],
  ["&lt;@U1&gt; <@U1>", "<@U1> @U1"],
  ["<#C1|team> <!here> <!subteam^S1|@ops>", "#team @here @ops"],
  ["<https://a.test/?x=1&amp;y=2>", "https://a.test/?x=1&y=2"],
  ["<http://notes.md|notes.md> <mailto:a@b.test|a@b.test>", "notes.md a@b.test"],
  ["<https://a.test|the plan>", "[the plan](https://a.test)"],
])("%s was typed as %s", (given, typed) => {
  expect(typedText(given)).toBe(typed);
});

test.each([
  ["<!channel> <!subteam^S1> <@U1>", "&lt;!channel> &lt;!subteam^S1> &lt;@U1>"],
  ["@here [all](!everyone)", "@\u2060here [all]\u2060(!everyone)"],
  ["`<!DOCTYPE html> <!-- a --> <b> a && b`", "`<!DOCTYPE html> <!-- a --> <b> a && b`"],
])("%s is sent as %s", (markdown, sent) => {
  expect(withoutMentions(markdown)).toBe(sent);
});

test("only a command is written with the other mark", () => {
  const { toSlash, fromSlash } = commandMarks([{ name: "stop" }, { name: "deny" }]);
  expect(["!stop", "!Deny abc", "!stopped", "!important"].map(toSlash)).toEqual([
    "/stop",
    "/Deny abc",
    "!stopped",
    "!important",
  ]);
  expect(fromSlash("Send `/stop` or `/deny abc`, not `/stop/x` or `/etc`")).toBe(
    "Send `!stop` or `!deny abc`, not `/stop/x` or `/etc`",
  );
});
