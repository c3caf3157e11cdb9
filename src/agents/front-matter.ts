import { type Document, parseDocument } from "yaml";
import { messageOf, TandemError } from "../core/errors.ts";
import { decodeText } from "../core/text.ts";
import { FIELDS } from "./fields.ts";

const FRONT_MATTER = /^---[ \t]*\n(?<head>(?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/;
const STRAY_FIELD = new RegExp(`^(${Object.keys(FIELDS).join("|")}) ?[:=] ?\\S+ *$`, "m");
const PROSE_FIELD = /^(description|title):[ \t]+(?![|>"'])(.*(?:\n(?![\w -]{1,40}:(?:\s|$))(?!#).+)*)/gim;

/** Splits a Markdown file, in whatever encoding and line ends it was saved with, into its front matter and its body. */
export function readMarkdown(bytes: Uint8Array, file: string): { fields: Record<string, unknown>; body: string } {
  const markdown = decodeText(bytes).replace(/\r\n?/g, "\n").trimStart();
  const match = FRONT_MATTER.exec(markdown);
  if (!match && /^---/.test(markdown)) throw invalid(file, "is not closed. End it with a line of three dashes");
  if (markdown === "") throw new TandemError("invalid_definition", `${file} is empty. Write a prompt in it.`);
  // Read as a prompt, `network: restricted` would leave the network open.
  if (!match && STRAY_FIELD.test(markdown)) throw invalid(file, "must come first, between two lines of three dashes");
  if (!match) return { fields: {}, body: markdown.trim() };

  const head = (match.groups?.head ?? "")
    .replaceAll("\u00a0", " ")
    .replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))
    // Claude Code's own subagent files hold descriptions with colons in them, which strict YAML refuses.
    .replace(PROSE_FIELD, (_, key: string, prose: string) => `${key}: ${JSON.stringify(prose.trim())}`)
    .replace(/^(\s*(?:egress|tags):[ \t]+|\s*-[ \t]+)([^\s[{"'].*)$/gim, quotePlainList)
    .replace(/(?<=[[,]\s*)(?:\*\.|#)[\w./:-]+(?=\s*(?:,[^"'\n]*)?\])/g, (item) => JSON.stringify(item));
  // With this schema a value stays as it was typed: 007 is no number, and ~ is the home folder.
  const document = parseDocument(head, { schema: "failsafe" });
  const [error] = document.errors;
  if (error) {
    const line = (error.linePos?.[0].line ?? 0) + 1;
    throw invalid(file, `is not valid YAML at line ${line}: ${error.message.replace(/ at line[\s\S]*/, "")}`);
  }
  const fields: unknown = contentOf(document, file) || {};
  if (typeof fields !== "object" || Array.isArray(fields)) throw invalid(file, "must be lines such as `name: scout`");
  return { fields: { ...fields }, body: markdown.slice(match[0].length).trim() };
}

/** To YAML, `*.example.com` is an alias and `#work` a comment. To whoever wrote them, they are a host and a tag. */
function quotePlainList(line: string, lead: string, value: string): string {
  return /(?:^|,\s*)(?:\*\.|#)\w/.test(value) ? lead + JSON.stringify(value.replace(/\s+#\s.*/, "")) : line;
}

function contentOf(document: Document, file: string): unknown {
  try {
    return document.toJS();
  } catch (error) {
    throw invalid(file, `cannot be read (${messageOf(error)}). Put a value that starts with * in quotes`);
  }
}

function invalid(file: string, problem: string): TandemError {
  return new TandemError("invalid_definition", `The front matter of ${file} ${problem}.`);
}
