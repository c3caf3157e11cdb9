import { isDeepStrictEqual } from "node:util";
import { parseFrontMatter } from "../../core/front-matter.ts";
import { bareTag } from "../tags.ts";

// Edits the lines of front matter. A YAML library would print all of it anew, and refuses much that people type.

const PLAIN = /^\p{L}([\p{L}\d_ ./-]*[\p{L}\d_])?$/u;
const KEYWORD = /^(true|false|null|yes|no|on|off|y|n)$/i;
const KEY = /^ *(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|(?!- )[^\s#"'].*?)[ \t]*:(?=\s|$)/;
const ITEM = /^[ \t]*-[ \t]+(?=\S)/;

export const linesOf = (text: string): string[] => text.match(/[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g) ?? [];

export const readProperties = (head: string) => parseFrontMatter(head.replace(/\r\n?/g, "\n"), { asTyped: true });

export const isTagsKey = (key: string) => /^tags?$/i.test(key);

/** The tags in a property: a list, or a text with spaces or commas between them. Undefined if it is neither. */
export function tagsInProperty(value: unknown): string[] | undefined {
  const items = [value ?? []].flat();
  if (items.some((item) => item instanceof Object)) return undefined;
  const separator = (item: string) => {
    if (!Array.isArray(value)) return /[\s,]/;
    return item.startsWith("#") ? /,|\s#/ : ",";
  };
  return items
    .map((item) => String(item ?? ""))
    .flatMap((item) => item.split(separator(item)))
    .flatMap((tag) => bareTag(tag) || []);
}

/** Bare where that can mean nothing else, and otherwise as JSON, which is YAML too and holds any value exactly. */
export function spell(value: unknown): string {
  if (typeof value === "string" && PLAIN.test(value) && !KEYWORD.test(value)) return value;
  // With an indent, JSON has a space between two brackets, which would otherwise open a wiki link.
  const json = JSON.stringify(value);
  return (json.includes("[[") ? JSON.stringify(value, null, 1).replace(/\n */g, " ") : json).replace(
    /[\u007f-\u00a0\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The lines of a new property, without their ends. */
export function spellProperty(key: string, value: unknown): string[] {
  if (Array.isArray(value) && value.length > 0) return [`${spell(key)}:`, ...value.map((one) => `  - ${spell(one)}`)];
  return [`${spell(key)}: ${spell(value)}`];
}

/** Sets properties among the lines between the dashes, and removes those that are `undefined`. New lines get `eol`. */
export function editProperties(head: string, changes: Map<string, unknown>, eol: string): string {
  const lines = linesOf(head);
  const indent = /^ */.exec(lines.find((line) => KEY.test(line)) ?? "")?.[0] ?? "";
  const entries: string[][] = [[]];
  for (const line of lines) {
    if (line.search(/\S/) === indent.length && KEY.test(line)) entries.push([]);
    entries.at(-1)?.push(line);
  }
  const added = new Map(changes);
  const edited = entries.flatMap((entry) => {
    const lead = KEY.exec(entry[0] ?? "")?.[0];
    const [key] = Object.keys((lead && tryReading(lead)) ?? {});
    if (!lead || key === undefined || !added.delete(key)) return entry;
    const isText = /^\s*[|>]/.test(entry[0]?.slice(lead.length) ?? "");
    const own = entry.findLastIndex((line) => !(isText ? /^(#|\s*$)/ : /^\s*(#|$)/).test(line)) + 1;
    const value = changes.get(key);
    return [...(value === undefined ? [] : restate(entry.slice(0, own), lead, key, value, eol)), ...entry.slice(own)];
  });
  const fresh = [...added].flatMap(([key, value]) => (value === undefined ? [] : spellProperty(key, value)));
  return [...edited, ...fresh.map((line) => indent + line + eol)].join("");
}

/** The entry with another value, in the first style that reads back as that value. The entry's own style comes first. */
function restate(entry: string[], lead: string, key: string, value: unknown, eol: string): string[] {
  const meaning = (text: string) => {
    const found = tryReading(text)?.[key];
    return isTagsKey(key) ? tagsInProperty(found) : found;
  };
  const [first = ""] = entry;
  const end = /[\r\n]*$/.exec(first)?.[0] ?? eol;
  const rest = first.slice(lead.length, first.length - end.length);
  const comment = commentIn(rest, (text) => meaning(lead + text));
  const old = rest.slice(0, rest.length - comment.length);
  const gap = /^[ \t]+(?=\S)/.exec(old)?.[0] ?? " ";
  const inline = (text: string) => [`${lead}${text && gap}${text}${comment}${end}`];
  const indent = /^ */.exec(lead)?.[0] ?? "";

  const styles: string[][] = [];
  if (Array.isArray(value)) {
    const itemOf = (text: string) => [meaning(`${lead}\n${indent}- ${text}`)].flat()[0];
    /** An item as it was typed, or else in the manner of the one beside it. */
    const spellItems = (typed: string[]) => {
      const known = new Map(typed.map((text) => [JSON.stringify(itemOf(text)), text]));
      const hash = isTagsKey(key) && /^["']?#/.test(typed.at(-1) ?? "") ? "#" : "";
      return value.map(
        (item) =>
          known.get(JSON.stringify(item)) ??
          spellingsOf(hash ? hash + item : item, typed.at(-1)).find((text) => isDeepStrictEqual(itemOf(text), item)) ??
          spell(item),
      );
    };
    const typed = old.trim();
    if (typed.startsWith("[")) {
      const items = typed.slice(1, -1).split(",");
      styles.push(inline(`[${spellItems(items.map((item) => item.trim())).join(/,\S/.test(typed) ? "," : ", ")}]`));
      styles.push(inline(`[${value.map(spell).join(", ")}]`));
    } else if (typed && isTagsKey(key)) {
      const [, quote = "", hash = ""] = /^(["']?)(#?)/.exec(typed) ?? [];
      const separator = /,\s*|\s+/.exec(typed)?.[0] ?? (hash ? " " : ", ");
      styles.push(inline(quote + value.map((tag) => hash + tag).join(separator) + quote));
    }
    const below = typed ? [] : entry.slice(1);
    const textOf = (line: string) => line.replace(ITEM, "").trimEnd();
    const items = below.filter((line) => ITEM.test(line));
    const dash = ITEM.exec(items[0] ?? "")?.[0] ?? `${indent}  - `;
    const wanted = spellItems(items.map(textOf));
    const kept = below.filter((line) => !ITEM.test(line) || wanted.includes(textOf(line)));
    const asLines = (texts: string[]) => texts.map((text) => dash + text + end);
    // An item that only changes, as a link does in a rename, keeps its place and its comment.
    const isInPlace = (line: string, at: number) => textOf(line) === wanted[at] || !wanted.includes(textOf(line));
    if (!isTagsKey(key) && items.length === wanted.length && items.every(isInPlace)) {
      const next = wanted.values();
      const changed = (line: string, text = "") =>
        text === textOf(line) ? line : dash + text + commentIn(textOf(line), itemOf) + end;
      styles.push([...inline(""), ...below.map((line) => (ITEM.test(line) ? changed(line, next.next().value) : line))]);
    }
    styles.push(
      [...inline(""), ...kept, ...asLines(wanted.slice(kept.filter((line) => ITEM.test(line)).length))],
      [...inline(""), ...asLines(wanted)],
    );
  } else {
    if (typeof value === "string" && /^\s*[|>]/.test(old)) {
      const margin = /^ +(?=\S)/.exec(entry[1] ?? "")?.[0] ?? `${indent}  `;
      const text = value.replace(/\n$/, "").split("\n");
      styles.push([...inline(value.endsWith("\n") ? "|" : "|-"), ...text.map((line) => (line && margin + line) + end)]);
    }
    styles.push(...spellingsOf(value, old.trim()).map(inline));
  }
  return styles.find((style) => isDeepStrictEqual(meaning(style.join("")), value)) ?? inline(spell(value));
}

/** The comment that ends a text, with the space before it: a tail from a `#` on that adds nothing to its `meaning`. */
function commentIn(text: string, meaning: (text: string) => unknown): string {
  const tails = Array.from(text.matchAll(/(?<![ \t])[ \t]+#/g), ({ index }) => text.slice(index));
  return tails.find((tail) => isDeepStrictEqual(meaning(text.slice(0, -tail.length)), meaning(text))) ?? "";
}

/** Ways to write a value with the quotes that `like` has, or with none. */
function spellingsOf(value: unknown, like = ""): string[] {
  if (typeof value !== "string" || /[\p{Cc}\p{Cs}\u2028\u2029]/u.test(value)) return [];
  if (like.startsWith('"')) return [JSON.stringify(value)];
  if (like.startsWith("'")) return [`'${value.replaceAll("'", "''")}'`];
  // Tandem reads more as text than Obsidian does, so what is written bare keeps to what both read alike.
  const isSafe = /^[\p{L}\d]/u.test(value) && !/: |:$/.test(value) && Number.isNaN(Number(value));
  return isSafe || (like.startsWith("#") && value.startsWith("#")) ? [value] : [];
}

function tryReading(text: string): Record<string, unknown> | undefined {
  try {
    return readProperties(text);
  } catch {
    return undefined;
  }
}
