import { blockAfter, type CodeBlock } from "../common/split.ts";

const FENCE = "```";
const isRow = (line = "") => /^\s*\|/.test(line);
const isRule = (line = "") => isRow(line) && /^[\s|:-]+$/.test(line);

/**
 * Markdown as Discord can show it. It has no tables, so those are set as code. And any three backticks end its code
 * block, after which the rest of a command could pass for other words, so a run of them inside one is broken up.
 */
export function render(markdown: string): string {
  const lines = markdown.split("\n");
  const shown: string[] = [];
  let code: CodeBlock | undefined;
  let isInTable = false;
  for (const [at, line] of lines.entries()) {
    if (isInTable && !isRow(line)) shown.push(FENCE);
    if (!isInTable && !code && isRow(line) && isRule(lines[at + 1])) {
      shown.push(FENCE);
      isInTable = true;
    }
    isInTable &&= isRow(line);
    const before = code;
    code = blockAfter(code, line);
    if (code !== before) shown.push(FENCE + (code?.language ?? ""));
    else shown.push(code || isInTable ? line.replace(/`{3,}/g, (run) => [...run].join("\u200B")) : line);
  }
  return [...shown, ...(isInTable ? [FENCE] : [])].join("\n");
}
