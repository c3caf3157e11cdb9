import { expect, test } from "vitest";
import { readAnswers, wordRequest } from "./questions.ts";

const question = (labels, multiSelect = false) => ({
  question: "?",
  multiSelect,
  options: labels.map((label) => ({ label })),
});
const DRINKS = question(["Tea", "Coffee", "Milk"]);

test.each([
  [[DRINKS], "2", ["Coffee"]],
  [[DRINKS], " 2. ", ["Coffee"]],
  [[DRINKS], "4", ["4"]],
  [[DRINKS], "1, 2", ["1, 2"]],
  [[DRINKS], "2 please,\nwith sugar", ["2 please,\nwith sugar"]],
  [[question(["Tea", "Coffee", "Milk"], true)], "1, 3", ["Tea, Milk"]],
  [[question(["10", "50", "100"])], "3", ["3"]],
  [[question(["2 people", "4 people"])], "2", ["2"]],
  [[question(["B", "A", "3"])], "A", ["A"]],
  [[DRINKS, DRINKS], "1\n\n3", ["Tea", "Milk"]],
  [[DRINKS, DRINKS], "2", ["2", "2"]],
])("for %j, %j means %j", (questions, typed, meant) => {
  expect(readAnswers({ questions }, typed)).toEqual(meant);
});

test("a chat is shown a command as it would be typed, in a block that it cannot close", () => {
  const input = { command: 'echo "a"\n```\nb\u202E', description: "Say a" };
  expect(wordRequest("scout", "abc", { tool: "Bash", input })).toContain('````sh\necho "a"\n```\nb\\u{202e}\n````');
  const unconfined = { tool: "Bash", input: { ...input, dangerouslyDisableSandbox: true } };
  expect(wordRequest("scout", "abc", unconfined)).toContain("dangerouslyDisableSandbox");
});
