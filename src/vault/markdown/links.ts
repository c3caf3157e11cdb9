import { posix } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { isAgentTag } from "../tags.ts";

// What Obsidian finds in a note's text, and Tandem's vault keeps beside it: tags, and the files that it links to.

const CODE = /^(?<fence>```|~~~)[\s\S]*?(^\k<fence>|$(?![\s\S]))|`[^`\n]+`/gm;
const TAG = /(?<=^|\s)#([\p{L}\p{M}\d_/-]{1,200})/gu;
const LINK = /\[\[(?<wiki>[^[\]|#\n]+)[^[\]\n]{0,500}\]\]|\]\((?:<(?<angled>[^<>\n]+)>|(?<bare>[^\s()#]+))/g;

/** A note that only speaks of `#agent/definition` must not become one, so those tags count in front matter alone. */
export function tagsInText(content: string): string[] {
  const found = Array.from(content.replace(CODE, "").matchAll(TAG), ([, tag = ""]) => tag);
  return found.filter((tag) => /\D/.test(tag) && !isAgentTag(tag));
}

export function linksInText(content: string): string[] {
  return Array.from(content.replace(CODE, "").matchAll(LINK), ({ groups = {} }) =>
    // In a table, the bar before a link's label has a backslash.
    groups.wiki ? groups.wiki.replace(/\\$/, "").trim() : percentDecode(groups.angled ?? groups.bare ?? ""),
  );
}

/** Finds what a link means: a path from the top or from the note, or else the end of a path. Case matters least. */
export function createLinkResolver(files: string[]): (link: string, from: string) => string | undefined {
  const shortestFirst = files.toSorted((one, other) => one.length - other.length);
  const byName = Map.groupBy(shortestFirst, (file) => foldName(posix.basename(file)));

  return (link, from) => {
    const candidates = byName.get(foldName(posix.basename(link))) ?? [];
    const paths = [link.replace(/^\//, ""), posix.join(posix.dirname(from), link)];
    return (
      paths.find((path) => candidates.includes(path)) ??
      candidates.find((file) => paths.some((path) => foldName(file) === foldName(path))) ??
      candidates.find((file) => foldName(file).endsWith(foldName(`/${link}`)))
    );
  };
}

/** Makes two names equal if a file system may take them for one. */
export function foldName(name: string): string {
  return name.toLowerCase().toUpperCase().normalize("NFD");
}
