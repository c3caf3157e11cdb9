import { posix } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { isAgentTag } from "../tags.ts";
import { maskCode } from "./code.ts";

// What Obsidian finds in a note's text, and Tandem's vault keeps beside it: tags, and the files that it links to.

const TAG = /(?<=^|\s)#([\p{L}\p{M}\d_/-]{1,200})/gu;
/** Where a `#` is a colour or a heading. */
const HTML_OR_WIKI_LINK = /<[a-z][^<>\n]*>|\[\[[^[\]\n]*\]\]/gi;
const LINK = new RegExp(
  [
    /\[\[(?<wiki>[^[\]|#\n]+)(?:[|#][^[\]\n]{0,500})?\]\]/,
    /(?:\]\(|^ {0,3}\[(?!\^)[^[\]\n]+\]: *)(?:<(?<angled>[^<>\n]+)>|(?<bare>(?:[^\s()#]|\([^\s()]*\)){1,2000}))/,
    /<(?:img|audio|video|source|embed|iframe|a)\s(?:[^<>]*?\s)?(?:src|href)=(?<html>"[^"<>]+"|'[^'<>]+'|[^\s"'<>]+)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gim",
);

/** A note that only speaks of `#agent/definition` must not become one, so those tags count in front matter alone. */
export function tagsInText(content: string): string[] {
  if (!content.includes("#")) return [];
  const found = Array.from(maskCode(content).replace(HTML_OR_WIKI_LINK, "_").matchAll(TAG), ([, tag = ""]) => tag);
  return found.filter((tag) => /\D/.test(tag) && !isAgentTag(tag));
}

export function linksInText(content: string): string[] {
  return Array.from(maskCode(content).matchAll(LINK), ({ groups: { wiki, angled, bare, html = "" } = {} }) =>
    // In a table, the bar before a link's label has a backslash.
    wiki
      ? wiki.replace(/\\$/, "").trim()
      : percentDecode(angled ?? bare ?? html.replace(/^["']|["']$/g, "").replaceAll("&amp;", "&")),
  );
}

/** The links among a note's properties, such as `cover: "[[front.png]]"`. */
export function linksInProperties(value: unknown): string[] {
  if (typeof value === "string") return linksInText(value);
  return value instanceof Object ? Object.values(value).flatMap(linksInProperties) : [];
}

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

/** Makes two names equal if a file system may take them for one. */
export function foldName(name: string): string {
  return name.toLowerCase().toUpperCase().normalize("NFD");
}
