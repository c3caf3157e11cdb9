import { unescape as percentDecode } from "node:querystring";

// What looks like a link, found without parsing Markdown. That is quick enough for every write, and lists too much
// rather than too little: whoever reads the index checks the note itself.

/** Where a link's target is written, without its heading or label. */
export interface LinkSpan {
  start: number;
  text: string;
  syntax: "wiki" | "angled" | "bare" | "html";
}

const TARGET = new RegExp(
  [
    /\[\[ {0,9}(?<wiki>[^[\]|#\n]{0,600}[^[\]|#\s\\])/,
    /\][(:][ \t]{0,9}<(?<angled>[^<>#\n]{1,2000})/,
    /\][(:][ \t]{0,9}(?<bare>(?:[^\s()#[\]]|\([^\s()#]{0,200}\)){1,2000})/,
    /\b(?:src|href)=["'](?<html>[^"#<>\n]{1,2000}?)(?=["'#])/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

const SYNTAXES = ["wiki", "angled", "bare", "html"] as const;
const MAX_INDEXED_LINKS = 10_000;

const isUrl = (link: string) => /^(([a-z][\w+.-]*:)?\/\/|(mailto|tel|data):)/i.test(link);

export function* linkSpans(content: string): Generator<LinkSpan> {
  for (const { 0: match, index, groups = {} } of content.matchAll(TARGET)) {
    const syntax = SYNTAXES.find((one) => groups[one] !== undefined) ?? "bare";
    const text = groups[syntax] ?? "";
    if (!isUrl(text)) yield { start: index + match.length - text.length, text, syntax };
  }
}

/** The last part of a path or a link, the same for all spellings that can mean one note. */
export function linkKey(path: string): string {
  const name = path.slice(path.lastIndexOf("/") + 1).replace(/\.md$/i, "");
  return name.toLowerCase().toUpperCase().normalize("NFD").slice(0, 200).toWellFormed().replaceAll("\0", "");
}

/** Each string in a value, at any depth. */
export function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** The facets by which a note is found from a link to it, and from a note that it links to. */
export const LINK_FACETS = { name: "link-name", target: "link-target" } as const;

export function linkFacets(note: { path?: string | null; content: string; metadata: object }) {
  const spans = [note.content, ...stringsIn(note.metadata)].values().flatMap(linkSpans).take(MAX_INDEXED_LINKS);
  const targets = new Set(spans.map(({ text, syntax }) => linkKey(syntax === "wiki" ? text : decode(text))));
  return [
    ...(note.path ? [{ name: LINK_FACETS.name, value: linkKey(note.path) }] : []),
    ...[...targets].map((value) => ({ name: LINK_FACETS.target, value })),
  ];
}

const decode = (text: string) => percentDecode(text.replace(/\\([^\w\s])/g, "$1"));
