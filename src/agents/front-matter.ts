import { messageOf, TandemError } from "../core/errors.ts";
import { parseFrontMatter, splitFrontMatter } from "../core/front-matter.ts";
import { decodeText } from "../core/text.ts";
import { FIELDS } from "./fields.ts";

const STRAY_FIELD = new RegExp(`^(${Object.keys(FIELDS).join("|")}) ?[:=] ?\\S+ *$`, "m");
/** A description runs on to the next field. The labels of an example dialogue are no fields. */
const PROSE_FIELD =
  /^(description|title):[ \t]+(?![|>"'])(.*(?:\n+(?:(?:user|assistant|context|examples?(?: \d+)?):.*|(?![\w -]{1,40}:(?:\s|$))(?!#).+))*)/gim;

/** Splits a definition, or one of Claude Code's subagent files, into its fields and its prompt. */
export function readMarkdown(bytes: Uint8Array, file: string): { fields: Record<string, unknown>; body: string } {
  const invalid = (problem: string) => new TandemError("invalid_definition", `The front matter of ${file} ${problem}.`);
  const markdown = decodeText(bytes, file).replace(/\r\n?/g, "\n").trim();
  if (markdown === "") throw new TandemError("invalid_definition", `${file} is empty. Write a prompt in it.`);
  const parts = splitFrontMatter(markdown);
  if (!parts && markdown.startsWith("---")) throw invalid("is not closed. End it with a line of three dashes");
  // Read as a prompt, `network: restricted` would leave the network open.
  if (!parts && STRAY_FIELD.test(markdown)) throw invalid("must come first, between two lines of three dashes");
  if (!parts) return { fields: {}, body: markdown };
  try {
    // With this schema a value stays as it was typed: 007 is no number, and ~ is the home folder.
    return {
      fields: parseFrontMatter(parts.head, { schema: "failsafe", repair: quoteProse }),
      body: parts.body.trim(),
    };
  } catch (error) {
    throw invalid(`is not valid YAML (${messageOf(error)}). Mend it, or put the value in quotes`);
  }
}

/** Claude Code writes descriptions with colons in them, which YAML refuses. */
function quoteProse(head: string): string {
  return head.replace(
    PROSE_FIELD,
    (_, key: string, prose: string) => `${key}: ${JSON.stringify(prose.trim())}${prose.replace(/[^\n]/g, "")}`,
  );
}
