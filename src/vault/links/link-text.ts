import { posix } from "node:path";
import { foldName, type LinkSpan } from "../../core/link-spans.ts";
import { createLinkResolver } from "../markdown/links.ts";

// Resolves and rewrites the links of one text. A note is named here by its file, which is its path with `.md`.

export type Resolve = (link: string, from: string) => string | undefined;

export const fileOf = (path = "") => `${path}.md`;

/** Like `createLinkResolver`, for links that may leave out `.md`. */
export function createNoteResolver(files: string[]): Resolve {
  const resolve = createLinkResolver(files);
  return (link, from) => resolve(hasExtension(link) ? link : fileOf(link), from);
}

const hasExtension = (link: string) => /\.md$/i.test(link);

export const startsRelative = (link: string) => /^\.\.?\//.test(link);

/** The path that a link means if it is read from the folder of the file `from`. */
export const relativeTo = (from: string, link: string) => posix.join(posix.dirname(from), link);

/** The file that a link stands in, and the one that it leads to. */
type Ends = { from: string; to: string };

/**
 * Gives a link's new target after its note, or what it leads to, has moved. It keeps the link's style: relative, from
 * the top, or by as few of the path's last parts as are enough.
 */
export function retarget({ link, syntax }: LinkSpan, before: Ends, after: Ends, resolve: Resolve): string {
  const spelt = (file: string) => (hasExtension(link) ? file : file.replace(/\.md$/, ""));
  const isTarget = (path: string) => foldName(path) === foldName(spelt(before.to));
  const leadsThere = (candidate: string) => resolve(candidate, after.from) === after.to;
  const target = spelt(after.to);
  if (link.startsWith("/")) return before.to === after.to ? link : `/${target}`;

  if (startsRelative(link) || (syntax !== "wiki" && isTarget(relativeTo(before.from, link)))) {
    if (foldName(relativeTo(after.from, link)) === foldName(target) && (startsRelative(link) || leadsThere(link)))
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
export function writeTarget(link: string, syntax: LinkSpan["syntax"]): string | undefined {
  if (syntax === "wiki") return /[[\]|#]/.test(link) ? undefined : link;
  return link.replace(ENCODED[syntax], (character) =>
    Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}
