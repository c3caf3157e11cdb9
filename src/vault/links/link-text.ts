import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { type LinkSpan, linkSpans } from "../../core/link-spans.ts";
import { createLinkResolver, foldName, linksInText } from "../markdown/links.ts";

// Reads and rewrites the links of one text. A note is named here by its file, which is its path with `.md`.

/** `link` is the target as it is meant, without percent-encoding. */
export type Link = LinkSpan & { link: string };

export type Resolve = (link: string, from: string) => string | undefined;

export const fileOf = (path = "") => `${path}.md`;

/**
 * The links of a text, and where each is written. `linksInText` alone decides what is a link and what is code, so it is
 * given the text with each candidate numbered.
 */
export function locateLinks(text: string): Link[] {
  const spans = [...linkSpans(text)];
  if (spans.length === 0) return [];
  const mark = randomUUID().replaceAll("-", "");
  const marked = replaceSpans(text, spans, (span, index) => mark + index + mark + span.text + mark);
  const found = new Map<number, string>();
  for (const link of linksInText(marked)) {
    const [before, index, meant] = link.split(mark);
    if (before === "" && meant) found.set(Number(index), meant);
  }
  return spans.flatMap((span, index) => {
    const link = found.get(index);
    return link === undefined ? [] : { ...span, link };
  });
}

export function replaceSpans<Span extends LinkSpan>(
  text: string,
  spans: Span[],
  replace: (span: Span, index: number) => string,
): string {
  let [result, end] = ["", 0];
  for (const [index, span] of spans.entries()) {
    result += text.slice(end, span.start) + replace(span, index);
    end = span.start + span.text.length;
  }
  return result + text.slice(end);
}

/** Like `createLinkResolver`, for links that may leave out `.md`. */
export function createNoteResolver(files: string[]): Resolve {
  const resolve = createLinkResolver(files);
  return (link, from) => resolve(hasExtension(link) ? link : fileOf(link), from);
}

const hasExtension = (link: string) => /\.md$/i.test(link);

export const startsRelative = (link: string) => /^\.\.?\//.test(link);

export const besideOf = (from: string, link: string) => posix.join(posix.dirname(from), link);

type Ends = { from: string; to: string };

/**
 * The link that leads from and to the ends `after` a move, in the style of the one that joined those `before`:
 * relative, from the top, or by as few of the path's last parts as are enough.
 */
export function retarget({ link, syntax }: Link, before: Ends, after: Ends, resolve: Resolve): string {
  const spelt = (file: string) => (hasExtension(link) ? file : file.replace(/\.md$/, ""));
  const isTarget = (path: string) => foldName(path) === foldName(spelt(before.to));
  const leadsThere = (candidate: string) => resolve(candidate, after.from) === after.to;
  const target = spelt(after.to);
  if (link.startsWith("/")) return before.to === after.to ? link : `/${target}`;

  if (startsRelative(link) || (syntax !== "wiki" && isTarget(besideOf(before.from, link)))) {
    if (foldName(besideOf(after.from, link)) === foldName(target) && (startsRelative(link) || leadsThere(link)))
      return link;
    const relative = posix.relative(posix.dirname(`/${after.from}`), `/${target}`);
    return startsRelative(relative) || (!startsRelative(link) && leadsThere(relative)) ? relative : `./${relative}`;
  }
  if (leadsThere(link)) return link;
  const parts = target.split("/");
  const fewest = link.includes("/") && isTarget(link) ? parts.length : link.split("/").length;
  const endings = parts.map((_, index) => parts.slice(-1 - index).join("/"));
  return endings.slice(fewest - 1).find(leadsThere) ?? target;
}

const ENCODED = { angled: /[%#?<>\\]/g, bare: /[%#?<>\\\s()[\]]/g, html: /[%#?<>\\\s"'&]/g };

/** A target as it has to be written in this syntax. A wiki link has no way to write some characters. */
export function spell(link: string, syntax: LinkSpan["syntax"]): string | undefined {
  if (syntax === "wiki") return /[[\]|#]/.test(link) ? undefined : link;
  return link.replace(ENCODED[syntax], (character) =>
    Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}
