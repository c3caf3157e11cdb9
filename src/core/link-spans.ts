import { unescape as percentDecode } from "node:querystring";

// Finds links with one regular expression, which is quick enough for every write. It does not know code from text, so
// the index lists too much, and whoever reads the index checks the note with `locateLinks`.

/** A link's target, without its heading or label. */
export interface LinkSpan {
  start: number;
  /** As it is written. */
  text: string;
  /** As it is meant: without escapes and percent-encoding. */
  link: string;
  syntax: "wiki" | "angled" | "bare" | "html";
}

/** What comes before the target of `[label](target)` or of `[label]: target`. */
const MARKDOWN = /(?:\]\(|^ {0,3}\[(?!\^)[^[\]\n]+\]:)[ \t]{0,9}/;
const HTML = /<(?:img|audio|video|source|embed|iframe|a)\s(?:[^<>]*?\s)?(?:src|href)=["']?/;

/** Each form ends with the target. */
const TARGET = new RegExp(
  [
    // In a table, the bar before a link's label has a backslash.
    [/\[\[ {0,9}(?<wiki>[^[\]|#\n]{0,600}[^[\]|#\s\\])(?= {0,9}\\?(?:[|#][^[\]\n]{0,500})?\]\])/],
    [MARKDOWN, /<(?<angled>[^<>#\n]{1,2000})(?=(?:#[^<>\n]{0,500})?>)/],
    [MARKDOWN, /(?!<)(?<bare>(?:[^\s()#[\]]|\([^\s()#]{0,200}\)|\[[^\s()#[\]]{0,200}\](?!\()){1,2000})/],
    [HTML, /(?<html>(?<=")[^"#<>\n]{1,2000}|(?<=')[^'#<>\n]{1,2000}|[^\s"'#<>]{1,2000})/],
  ]
    .map((parts) => parts.map(({ source }) => source).join(""))
    .join("|"),
  "gim",
);

const SYNTAXES = ["wiki", "angled", "bare", "html"] as const;
const MAX_INDEXED_LINKS = 10_000;

const isUrl = (link: string) => /^(([a-z][\w+.-]*:)?\/\/|(mailto|tel|data):)/i.test(link);

/** The links to notes and files in `content`. `masked` is the same text with the parts to pass over blotted out. */
export function* linkSpans(content: string, masked = content): Generator<LinkSpan> {
  for (const { 0: match, index, groups = {} } of masked.matchAll(TARGET)) {
    const syntax = SYNTAXES.find((one) => groups[one] !== undefined) ?? "bare";
    const end = index + match.length;
    const start = end - (groups[syntax] ?? "").length;
    const text = content.slice(start, end);
    if (!isUrl(text)) yield { start, text, link: decode(text, syntax), syntax };
  }
}

function decode(text: string, syntax: LinkSpan["syntax"]): string {
  if (syntax === "wiki") return text;
  return percentDecode(syntax === "html" ? text.replaceAll("&amp;", "&") : text.replace(/\\([!-/:-@[-`{-~])/g, "$1"));
}

/** Makes two names equal if a file system may take them for one. */
export function foldName(name: string): string {
  return name.toLowerCase().toUpperCase().normalize("NFD");
}

/** The last part of a path or a link, the same for all spellings that can mean one note. */
export function linkKey(path: string): string {
  const name = path.slice(path.lastIndexOf("/") + 1).replace(/\.md$/i, "");
  return foldName(name).slice(0, 200).toWellFormed().replaceAll("\0", "");
}

/** The texts of a note that can hold links: each string among its properties, and its content. */
export const textsOf = (note: { content: string; metadata: object }) => [...stringsIn(note.metadata), note.content];

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** The facets by which a note is found from a link to it, and from a note that it links to. */
export const LINK_FACETS = { name: "link-name", target: "link-target" } as const;

export function linkFacets(note: { path?: string | null; content: string; metadata: object }) {
  const spans = textsOf(note)
    .values()
    .flatMap((text) => linkSpans(text))
    .take(MAX_INDEXED_LINKS);
  const targets = new Set(spans.map(({ link }) => linkKey(link)));
  return [
    ...(note.path ? [{ name: LINK_FACETS.name, value: linkKey(note.path) }] : []),
    ...[...targets].map((value) => ({ name: LINK_FACETS.target, value })),
  ];
}
