// Finds code by CommonMark's rules, in one pass. The lexer of `marked` takes quadratic time on a quote whose lines
// leave out the `>`, and runs out of stack on deep ones.

const MAX_DEPTH = 32;
const QUOTE = /^ {0,3}> ?/;
const LIST_ITEM = /^ {0,3}(?:[-+*]|\d{1,9}[.)])(?: {1,4}(?! )| |$)/;
const FENCE = /^ {0,3}(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING_OR_RULE = /^ {0,3}(?:#{1,6}(?: |$)|[-=*_]{3,} *$)/;

/** The text with a backtick in place of each character of code, so that all else keeps its position. */
export function maskCode(text: string): string {
  const done: string[] = [];
  /** The quotes and list items that are open. An item is the indent of its text. */
  const open: ("quote" | number)[] = [];
  let fence = "";
  let paragraph = "";

  for (const [whole, line = ""] of text.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) {
    let rest = line.replace(/^[\s>*+.)\d-]+/, expandTabs).trimEnd();
    let depth = 0;
    for (const block of open) {
      const width = block === "quote" ? QUOTE.exec(rest)?.[0].length : block;
      if (width === undefined || (block !== "quote" && rest.slice(0, width).trim())) break;
      rest = rest.slice(width);
      depth++;
    }
    if (depth < open.length) fence = "";
    let isCode = fence !== "";
    let continues = false;
    if (fence) {
      if (FENCE.exec(rest)?.[0] === rest && rest.trim().startsWith(fence)) fence = "";
    } else {
      const opened: typeof open = [];
      while (depth + opened.length < MAX_DEPTH) {
        const [marker] = QUOTE.exec(rest) ?? LIST_ITEM.exec(rest) ?? [];
        if (!marker) break;
        opened.push(marker.includes(">") ? "quote" : marker.length + Number(!marker.endsWith(" ")));
        rest = rest.slice(marker.length);
      }
      fence = FENCE.exec(rest)?.[1] ?? "";
      continues = paragraph !== "" && opened.length === 0 && rest !== "" && !fence && !HEADING_OR_RULE.test(rest);
      if (!continues) open.splice(depth, open.length, ...opened);
      isCode = fence !== "" || (!continues && rest.startsWith("    "));
    }
    if (!continues) {
      done.push(maskSpans(paragraph));
      paragraph = "";
    }
    if (isCode) done.push(mask(whole));
    else if (rest === "" || HEADING_OR_RULE.test(rest)) done.push(maskSpans(whole));
    else paragraph += whole;
  }
  return done.join("") + maskSpans(paragraph);
}

const mask = (code: string) => code.replace(/[^\r\n]+/g, (line) => "`".repeat(line.length));

function expandTabs(start: string): string {
  let added = 0;
  return start.replace(/\t/g, (_, at: number) => {
    const width = 4 - ((at + added) % 4);
    added += width - 1;
    return " ".repeat(width);
  });
}

/** A span of code runs from some backticks to the next run of as many. */
function maskSpans(paragraph: string): string {
  if (!paragraph.includes("`")) return paragraph;
  const runs = Array.from(paragraph.matchAll(/`+/g), ({ 0: { length }, index }) => ({ index, length, end: 0 }));
  const next = new Map<number, number>();
  for (const run of runs.toReversed()) {
    run.end = next.get(run.length) ?? 0;
    next.set(run.length, run.index + run.length);
  }
  let masked = "";
  for (const { index, end } of runs) {
    if (end === 0 || index < masked.length || paragraph[index - 1] === "\\") continue;
    masked += paragraph.slice(masked.length, index) + mask(paragraph.slice(index, end));
  }
  return masked + paragraph.slice(masked.length);
}
