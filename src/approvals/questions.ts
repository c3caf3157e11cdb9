import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import type { ToolRequest } from "../core/ports/turn.ts";
import { clip, fenced, withHiddenShown } from "../core/text.ts";
import { QUESTION_TOOL } from "../core/tools.ts";
import { wordDiff } from "./edits.ts";

const SHOWN_LENGTH = 3000;

export const Questions = z
  .array(
    z.object({
      question: z.string(),
      multiSelect: z.boolean().catch(false),
      options: z.array(z.object({ label: z.string(), description: z.string().optional() })).catch([]),
    }),
  )
  .catch([]);

type Question = z.infer<typeof Questions>[number];

/** What to type for each option. Where the options hold numbers, a number could be the answer itself, so they get letters. */
function marksOf({ options }: Question): string[] {
  const hasNumbers = options.some(({ label }) => /\d/.test(label));
  return options.map((_, at) => (hasNumbers ? String.fromCharCode(65 + at) : String(at + 1)));
}

/** What a person is asked, as Markdown. */
export function wordRequest(
  agent: string,
  id: string,
  { tool, input }: ToolRequest,
  { always, diff }: { always?: string[]; diff?: string } = {},
): string {
  if (tool === QUESTION_TOOL) {
    const questions = Questions.parse(input.questions);
    const worded = questions.map((one) => {
      const marks = marksOf(one);
      const lines = one.options.map(
        ({ label, description }, at) => `${marks[at]}. ${label}${description ? `: ${description}` : ""}`,
      );
      // Markdown has no lettered lists, and would run their lines together.
      return [one.question, ...lines].join(marks[0] === "A" ? "  \n" : "\n");
    });
    const kinds = new Set(questions.map((one) => (marksOf(one)[0] === "A" ? "a letter" : "a number")));
    const how = `Answer with ${[...kinds].join(", ")} or in your own words${questions.length > 1 ? ", one line for each question" : ""}.`;
    return [`${agent} asks:`, clip(worded.join("\n\n"), SHOWN_LENGTH), how].join("\n\n");
  }
  const forGood = always
    ? ` With \`/always ${id}\` the owner allows ${wordRules(always)} from now on, for whomever this agent works.`
    : "";
  return [
    `${agent} wants to use ${tool}:`,
    ...(diff ? wordDiff(diff, input) : wordInput(tool, input)),
    `Answer \`/allow ${id}\` or \`/deny ${id}\`.${forGood}`,
  ].join("\n\n");
}

export const wordRules = (rules: string[]) => rules.map((rule) => `\`${rule}\``).join(" and ");

/** A `Bash` call whose command says it all. One with another field, such as `dangerouslyDisableSandbox`, is shown whole. */
const PlainCommand = z
  .strictObject({ description: z.string(), timeout: z.number(), run_in_background: z.boolean() })
  .partial()
  .extend({ command: z.string() });

/** A command as it would be typed, and any other input as JSON. */
function wordInput(tool: string, input: ToolRequest["input"]): string[] {
  const command = tool === "Bash" ? PlainCommand.safeParse(input).data?.command : undefined;
  const text = withHiddenShown(command ?? JSON.stringify(input, null, 2));
  return [
    fenced(command === undefined ? "json" : "sh", clip(text, SHOWN_LENGTH)),
    ...(text.length > SHOWN_LENGTH ? ["That is only the start: `tandem approval list --json` has all of it."] : []),
  ];
}

/** What a person can pick from, if there is only one question. */
export function optionsOf(input: ToolRequest["input"]): string[] {
  const [only, ...others] = Questions.parse(input.questions);
  return only && others.length === 0 ? only.options.map(({ label }) => label) : [];
}

/** What a person meant by a typed answer, for each of Claude's questions. Several questions take a line each. */
export function readAnswers(input: ToolRequest["input"], text: string): string[] {
  const questions = Questions.parse(input.questions);
  const lines = questions.length === 1 ? [text] : text.split("\n").filter((line) => line.trim());
  return questions.map((question, at) =>
    lines.length === questions.length ? readAnswer(question, lines[at] ?? "") : text.trim(),
  );
}

function readAnswer(question: Question, typed: string): string {
  const { options, multiSelect } = question;
  const words = typed.trim();
  const marks = marksOf(question);
  const picked = words
    .split(/[\s,]+/)
    .map((word) => options[marks.indexOf(word.replace(/[.)]$/, "").toUpperCase())]?.label);
  const isPick = picked.every(Boolean) && (multiSelect || picked.length === 1);
  return isPick && !options.some(({ label }) => label === words) ? picked.join(", ") : words;
}

/** Answers in the form that Claude's tool takes. */
export function byQuestion(input: ToolRequest["input"], answers: string[]): Record<string, string> {
  const questions = Questions.parse(input.questions);
  if (answers.length !== questions.length)
    throw new TandemError(
      "invalid_request",
      `"answers" must hold one for each question, which is ${questions.length}.`,
    );
  return Object.fromEntries(questions.map(({ question }, at) => [question, answers[at] ?? ""]));
}
