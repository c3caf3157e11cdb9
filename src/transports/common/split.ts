/** Where to cut, the best first. */
const BREAKS = [/\n\n/g, /\n/g, /[.!?…]\s|[。！？]/g, /\s/g];
const FENCE = /^\s*(`{3,}|~{3,}(?!~))([^`]*)$/;
/** Of the fences that close a code block at a cut, and open it again. */
const LONGEST_FENCE = 20;

/** The length of the first part of a text. `window` has one character more than fits. */
export function cutIn(window: string): number {
  const room = window.length - 1;
  for (const pattern of BREAKS) {
    const last = [...window.slice(0, room).matchAll(pattern)].at(-1);
    if (last && last.index > room / 2) return last.index + last[0].length;
  }
  const splitsPair = /[\uDC00-\uDFFF]$/.test(window);
  const grapheme = new Intl.Segmenter().segment(window).containing(room)?.index ?? 0;
  return grapheme > room / 2 ? grapheme : room - Number(splitsPair);
}

export interface CodeBlock {
  fence: string;
  language: string;
}

/** The code block that is open after a line of Markdown, given the one that was open before it. */
export function blockAfter(open: CodeBlock | undefined, line: string): CodeBlock | undefined {
  const [, fence, rest = ""] = FENCE.exec(line) ?? [];
  if (!fence) return open;
  if (!open) return { fence, language: /^[\w+#-]{0,20}/.exec(rest.trim())?.[0] ?? "" };
  return fence.startsWith(open.fence) && rest.trim() === "" ? undefined : open;
}

const shortFence = ({ fence }: CodeBlock) => fence.slice(0, LONGEST_FENCE);

/** Cuts Markdown into messages. A code block that is cut is closed, and opened again in the next. */
export function splitMarkdown(markdown: string, length: number): string[] {
  const parts: string[] = [];
  let open: CodeBlock | undefined;
  for (let start = 0; start < markdown.length; ) {
    const opening = open ? `${shortFence(open)}${open.language}\n` : "";
    const room = length - opening.length - LONGEST_FENCE - 1;
    const window = markdown.slice(start, start + room + 1);
    const piece = window.length > room ? window.slice(0, cutIn(window)) : window;
    start += piece.length;
    open = piece.split("\n").reduce(blockAfter, open);
    if (piece.trim() !== "") parts.push(`${opening}${piece.trimEnd()}${open ? `\n${shortFence(open)}` : ""}`);
  }
  return parts;
}
