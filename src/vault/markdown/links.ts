import { posix } from "node:path";
import { foldName, type LinkSpan, linkSpans, textsOf } from "../../core/link-spans.ts";
import { isAgentTag } from "../tags.ts";
import { maskCode } from "./code.ts";

// What Obsidian finds in a note's text, and Tandem's vault keeps beside it: tags, and links.

const TAG = /(?<=^|\s)#([\p{L}\p{M}\d_/-]{1,200})/gu;
/** Where a `#` is a colour or a heading. */
const HTML_OR_WIKI_LINK = /<[a-z][^<>\n]*>|\[\[[^[\]\n]*\]\]/gi;

/** A note that only speaks of `#agent/definition` must not become one, so those tags count in front matter alone. */
export function tagsInText(content: string): string[] {
  if (!content.includes("#")) return [];
  const found = Array.from(maskCode(content).replace(HTML_OR_WIKI_LINK, "_").matchAll(TAG), ([, tag = ""]) => tag);
  return found.filter((tag) => /\D/.test(tag) && !isAgentTag(tag));
}

/** The links of a text that are not in code. */
export const locateLinks = (text: string): LinkSpan[] =>
  /[[<]/.test(text) ? [...linkSpans(text, maskCode(text))] : [];

/** Equal for links that are written alike. */
export const spellingOf = ({ syntax, text }: LinkSpan) => `${syntax} ${text}`;

/** The first link of each spelling in a text, with how many there are of it. */
export function distinctLinks(text: string): (LinkSpan & { count: number })[] {
  return Map.groupBy(locateLinks(text), spellingOf)
    .values()
    .flatMap((alike) => alike.slice(0, 1).map((first) => ({ ...first, count: alike.length })))
    .toArray();
}

/** `targets` gives the new text for each spelling that is to change. */
export function replaceLinks(text: string, targets: Map<string, string>): string {
  let [replaced, done] = ["", 0];
  for (const span of locateLinks(text)) {
    replaced += text.slice(done, span.start) + (targets.get(spellingOf(span)) ?? span.text);
    done = span.start + span.text.length;
  }
  return replaced + text.slice(done);
}

/** What a note links to, each once: in its text, and in its properties, such as `cover: "[[front.png]]"`. */
export const targetsOf = (note: { content: string; metadata: object }) =>
  new Set(textsOf(note).flatMap((text) => locateLinks(text).map(({ link }) => link)));

/** Finds what a link means: a path from the top or from the note, or else the end of a path. Case matters least. */
export function createLinkResolver(files: string[]): (link: string, from: string) => string | undefined {
  const exact = new Set(files);
  const [byPath, byEnd] = [new Map<string, string>(), new Map<string, string>()];
  // The shortest path is set last, and so wins.
  for (const file of files.toSorted((one, other) => one.length - other.length).reverse()) {
    const folded = foldName(file);
    byPath.set(folded, file);
    for (const { index } of folded.matchAll(/\//g)) byEnd.set(folded.slice(index + 1), file);
  }

  return (link, from) => {
    const paths = [link.replace(/^\//, ""), posix.join(posix.dirname(from), link)];
    return (
      paths.find((path) => exact.has(path)) ??
      paths.map((path) => byPath.get(foldName(path))).find(Boolean) ??
      byEnd.get(foldName(link))
    );
  };
}
