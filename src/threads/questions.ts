import { z } from "zod";
import { clip } from "../model/text.ts";
import { QUESTION_TOOL } from "../model/tool-names.ts";
import type { ToolRequest } from "../model/turn.ts";

const SHOWN_LENGTH = 3000;

const Questions = z
  .array(
    z.object({
      question: z.string(),
      options: z.array(z.object({ label: z.string(), description: z.string().optional() })).catch([]),
    }),
  )
  .catch([]);

/** What a person is asked, as Markdown. */
export function wordRequest(
  agent: string,
  id: string,
  { tool, input }: ToolRequest,
  { onlyOnce = false } = {},
): string {
  if (tool === QUESTION_TOOL) {
    const questions = Questions.parse(input.questions);
    const worded = questions.map(({ question, options }) =>
      [
        question,
        ...options.map(({ label, description }, at) => `${at + 1}. ${label}${description ? `: ${description}` : ""}`),
      ].join("\n"),
    );
    const how = `Answer with a number or in your own words${questions.length > 1 ? ", one line for each question" : ""}.`;
    return [`${agent} asks:`, clip(worded.join("\n\n"), SHOWN_LENGTH), how].join("\n\n");
  }
  // As JSON, no line of the input can close the fence and pass for Tandem's own words.
  const json = JSON.stringify(input, null, 2);
  return [
    `${agent} wants to use ${tool}:`,
    `\`\`\`json\n${clip(json, SHOWN_LENGTH)}\n\`\`\``,
    ...(json.length > SHOWN_LENGTH ? ["That is only the start: `tandem approval list --json` has all of it."] : []),
    onlyOnce
      ? `Answer \`/allow ${id}\` or \`/deny ${id}\`.`
      : `Answer \`/allow ${id}\`, \`/deny ${id}\`, or \`/always ${id}\` to allow every use of ${tool}.`,
  ].join("\n\n");
}

/** What a person can pick from, if there is only one question. */
export function optionsOf(input: ToolRequest["input"]): string[] {
  const [only, ...others] = Questions.parse(input.questions);
  return only && others.length === 0 ? only.options.map(({ label }) => label) : [];
}

/** Matches what a person typed to Claude's questions: a line for each, in which numbers pick options. */
export function readAnswers(input: ToolRequest["input"], text: string): Record<string, string> {
  const questions = Questions.parse(input.questions);
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    questions.map(({ question, options }, at) => {
      const answer = ((lines.length === questions.length ? lines[at] : undefined) ?? text).trim();
      const picked = answer
        .split(/[\s,]+/)
        .map((word) => (/^\d+\.?$/.test(word) ? options[Number(word) - 1]?.label : undefined));
      return [question, picked.every(Boolean) ? picked.join(", ") : answer];
    }),
  );
}
