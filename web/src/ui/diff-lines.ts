import { diffWordsWithSpace, parsePatch, type StructuredPatchHunk } from "diff";

/** Past this many changed words, two texts are shown as one removed and one added. */
const MAX_WORD_EDITS = 200;

export interface DiffLine {
  sign: "+" | "-" | " ";
  /** In the new text, or for a removed line in the old. */
  number: number;
  text: string;
  /** The text again, split where it differs from the lines that it replaces, or that replace it. */
  parts: { text: string; differs: boolean }[];
  /** On the first line of a hunk: what git names as its context, which may be nothing. */
  heading?: string;
  lacksLineEnd?: boolean;
}

/** The lines of each hunk of a unified diff, and the names in its header if it has one. */
export function readDiff(diff: string): { from?: string; to?: string; hunks: DiffLine[][] } {
  const [{ oldFileName: from, newFileName: to, hunks = [] } = {}] = parsePatch(diff);
  const headings = diff.split("\n").flatMap((line) => /^@@ .*? @@ ?(.*)/s.exec(line)?.[1] ?? []);
  // Where only some lines end in CRLF, that may be the very change, and it stays in the text.
  const isCrlf = hunks.every(({ lines }) =>
    lines.every((line, at) => line.endsWith("\r") || isRemark(line) || isRemark(lines[at + 1])),
  );
  return { from, to, hunks: hunks.map((hunk, at) => linesOf(hunk, headings[at] ?? "", isCrlf)) };
}

/** As in `\ No newline at end of file`. */
const isRemark = (line = "") => line.startsWith("\\");

function linesOf(
  { lines: raw, oldStart, newStart }: StructuredPatchHunk,
  heading: string,
  isCrlf: boolean,
): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after] = [oldStart, newStart];
  for (const [at, line] of raw.entries()) {
    if (isRemark(line)) continue;
    const sign = line[0] === "+" || line[0] === "-" ? line[0] : " ";
    const lacksLineEnd = isRemark(raw[at + 1]);
    const text = line.slice(1, isCrlf && !lacksLineEnd ? -1 : undefined);
    const number = sign === "-" ? before : after;
    lines.push({ sign, number, text, parts: [{ text, differs: false }], lacksLineEnd, ...(at === 0 && { heading }) });
    if (sign !== "+") before++;
    if (sign !== "-") after++;
  }
  const signs = lines.map(({ sign }) => sign).join("");
  for (const { index, 0: run, 1: removed = "" } of signs.matchAll(/(?<!-)(-+)\++/g))
    markWords(lines.slice(index, index + removed.length), lines.slice(index + removed.length, index + run.length));
  return lines;
}

function markWords(removed: DiffLine[], added: DiffLine[]): void {
  const textOf = (lines: DiffLine[]) => lines.map(({ text }) => text).join("\n");
  const words = diffWordsWithSpace(textOf(removed), textOf(added), { maxEditLength: MAX_WORD_EDITS });
  if (!words) return;
  for (const lines of [removed, added]) {
    for (const line of lines) line.parts = [];
    let at = 0;
    for (const word of words.filter((one) => !(lines === removed ? one.added : one.removed)))
      for (const [breaks, text] of word.value.split("\n").entries()) {
        if (breaks > 0) at++;
        if (text) lines[at]?.parts.push({ text, differs: word.added || word.removed });
      }
  }
}
