import { diffArrays } from "diff";

const linesOf = (text: string) => text.match(/[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g) ?? [];
const asTyped = (line: string) => line.replace(/\r\n?$/, "\n");

/** Comparing two long texts that share little takes too long. */
const TIMEOUT_MS = 1000;

/** A text area turns every line end into \n. This gives the lines that were not edited their own ends back. */
export function withLineEndsOf(original: string, edited: string): string {
  if (!original.includes("\r")) return edited;
  const lines = linesOf(original);
  const changes = diffArrays(lines.map(asTyped), linesOf(edited).map(asTyped), { timeout: TIMEOUT_MS });
  if (!changes) return edited;
  return changes
    .flatMap(({ added, removed, value }) => {
      if (added) return value;
      const own = lines.splice(0, value.length);
      return removed ? [] : own;
    })
    .join("");
}
