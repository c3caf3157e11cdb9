import { expect, test } from "vitest";
import { QUESTION_TOOL } from "../../core/tools.ts";
import { answerIn } from "./chat.ts";

test.each([
  [" Yes", { tool: "Bash" }, { decision: "allow" }],
  ["n", { tool: "Bash" }, { decision: "deny" }],
  ["always", { tool: "Bash", always: ["Bash(ls)"] }, { decision: "always" }],
  ["always", { tool: "Bash" }, { decision: "deny", reason: "always" }],
  ["yes, but not there", { tool: "Bash" }, { decision: "deny", reason: "yes, but not there" }],
  ["no", { tool: QUESTION_TOOL }, { answer: "no" }],
])("%j to %j is %j", (said, request, answer) => {
  expect(answerIn(said, request)).toEqual(answer);
});
