import { hasCode } from "../core/errors.ts";
import type { ReadFile, ToolRequest } from "../core/ports/turn.ts";
import { clip, fenced, withHiddenShown } from "../core/text.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_CHANGED_LINES = 2000;
const IN_CHAT = { lines: 30, length: 2000 };

/** What an `Edit` or a `Write` would change, as a unified diff. Undefined for other calls, and for too large a change. */
export async function diffOf({ tool, input }: ToolRequest, readFile: ReadFile): Promise<string | undefined> {
  const { file_path: path, old_string, new_string, content } = input;
  if (typeof path !== "string" || (tool !== "Edit" && tool !== "Write")) return undefined;
  const [before, after] = tool === "Edit" ? [old_string, new_string] : [await textIn(path, readFile), content];
  if (typeof before !== "string" || typeof after !== "string" || before === after) return undefined;
  // An edit names a piece of the file, so the end of that piece is not the end of the file.
  const end = tool === "Edit" && before !== "" && after !== "" ? "\n" : "";
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES };
  const { createTwoFilesPatch } = await import("diff");
  return createTwoFilesPatch("file", "file", before + end, after + end, undefined, undefined, options);
}

const textIn = (path: string, readFile: ReadFile) =>
  readFile(path, MAX_FILE_BYTES).then(String, (error) => (hasCode(error, "not_found") ? "" : undefined));

/** The start of a diff as Markdown, under its file's name. */
export function wordDiff(diff: string, { file_path, replace_all }: ToolRequest["input"]): string[] {
  const lines = withHiddenShown(diff.slice(diff.indexOf("\n@@") + 1))
    .trimEnd()
    .split("\n")
    .slice(1)
    .flatMap((line) => (line.startsWith("\\") ? [] : line.startsWith("@@") ? "…" : line));
  const shown = clip(lines.slice(0, IN_CHAT.lines).join("\n"), IN_CHAT.length);
  const block = `${withHiddenShown(JSON.stringify(file_path))}${replace_all ? ", at every match" : ""}\n${shown}`;
  const rest = `That is only the start of ${lines.length} lines. The web app and \`tandem approval list --json\` have all of it.`;
  return [fenced("diff", block), ...(shown === lines.join("\n") ? [] : [rest])];
}
