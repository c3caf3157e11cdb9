import { expect, test } from "vitest";
import { withoutShellCommands } from "./commands.ts";
import { wordReason } from "./reasons.ts";
import { UnreadableSecret } from "./secret.ts";

test.each([
  ["There is no key yet. Store one with `tandem login`.", "There is no key yet."],
  ["Assign another in Config, or with `tandem channel add a --agent NAME`.", "Assign another in Config."],
  ["Open it in the web chat, or get its link with `tandem thread preview 7`.", "Open it in the web chat."],
  ["Changes wait for the owner: `tandem agent approve a`. Look first.", "Changes wait for the owner. Look first."],
  ["It failed. To try again: `tandem retry 7`.", "It failed."],
  ["Send `/new`, or wait.", "Send `/new`, or wait."],
])("%s reads as %j where there is no shell", (text, expected) => {
  expect(withoutShellCommands(text)).toBe(expected);
});

test.each([
  [new UnreadableSecret({ kind: "env", scope: "", name: "KEY" }).message, "the former secret.key"],
  [wordReason({ code: "not-pinned", agent: "scout" }), 'Set its "worker"'],
])("a fix that needs no shell outlasts the command beside it: %s", (text, fix) => {
  expect(withoutShellCommands(text)).toContain(fix);
});
