import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { messageOf, TandemError } from "../../core/errors.ts";
import { parseFrontMatter, splitFrontMatter } from "../../core/front-matter.ts";
import { parse } from "../../core/parse.ts";
import type { Note } from "../../core/ports/vault.ts";
import { decodeText } from "../../core/text.ts";
import type { NoteBody } from "../patch.ts";
import { tagsInText } from "./links.ts";
import { editProperties, isTagsKey, linesOf, readProperties, spell, tagsInProperty } from "./properties.ts";

const BOM = "\ufeff";
const STARTS_WITH_PROPERTY = /^\s*---[ \t]*\n\s*["\p{L}][^\n:]{0,80}:(\s|$)/u;
const OWN_KEY =
  /^tandem-(id|created|updated|order|path|attachments|metadata|content|creator|audience|foreign|granted)$/;
/** YAML allows no more for a key that stands before a colon. */
const MAX_KEY_LENGTH = 1000;

const OwnProperties = z.object({
  "tandem-id": z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String).optional(),
  /** The metadata that cannot stand among the properties. */
  "tandem-metadata": z.record(z.string(), z.unknown()).optional(),
  /** Content that UTF-8 cannot hold. */
  "tandem-content": z.string().optional(),
});

/** How a note's file was written, so that it can be written that way again. */
export interface NoteSource {
  /** Its path in its folder. */
  file: string;
  bom?: true;
  /** What every line ends with, where the note has `\n`. If the ends are mixed, the note has them as they are. */
  eol?: "\r\n" | "\r";
  /** The front matter as typed, with its dashes. */
  head?: string;
  /** The tags that only its text has. They go when the text loses them. */
  textTags?: string[];
}

/** What a Markdown file says. Its `tags` are those of its front matter and of its text. */
export interface ReadNote extends Pick<Note, "content" | "tags" | "metadata"> {
  id?: string;
  source: NoteSource;
}

/** Throws a `TandemError` that names the cause if the file is not UTF-8, or its front matter is broken. */
export function readNoteText(bytes: Uint8Array, file: string): ReadNote {
  const { id, content, tags, metadata, style } = parseNoteText(bytes);
  const textTags = [...new Set(tagsInText(content)).difference(new Set(tags))];
  const source = { file, ...style, ...(textTags.length > 0 && { textTags }) };
  return { id, content, metadata, tags: [...tags, ...textTags], source };
}

/** The text of a note's file. With a `source`, it differs from that file only where the note does. */
export function writeNoteText(note: NoteBody & { id?: string }, source?: NoteSource): string {
  const { content } = note;
  const before = parseNoteText(Buffer.from(source?.head ?? ""));
  const inText = new Set([...tagsInText(content), ...(source?.textTags ?? [])]).difference(new Set(before.tags));
  const tags = new Set(note.tags).difference(inText);
  const entries = Object.entries(JSON.parse(JSON.stringify(note.metadata))).filter(([, value]) => value !== null);
  const wanted = { id: note.id ?? before.id, content, tags, metadata: Object.fromEntries(entries) };

  const head = editHead(source?.head, changesTo(before, wanted));
  const fresh = editHead(undefined, changesTo(parseNoteText(Buffer.of()), wanted));
  // Each is read back, so that nothing in the content or the metadata can pass for something else.
  const attempts: [head: string, eol?: string][] = [
    [head, source?.eol],
    // Comments alone between dashes are a heading, and without any front matter the content may look like one.
    [editHead(head, new Map([["tags", head ? [] : undefined]]), true), source?.eol],
    [head.replaceAll("\r\n", "\n"), head.includes("\r\n") ? "\r\n" : undefined],
    [fresh || "---\n---\n"],
  ];
  for (const [head, eol] of attempts) {
    const parted = content && /[^\r\n]$/.test(head) ? `${head}\n` : head;
    const text = (parted + content).replaceAll("\n", eol ?? "\n");
    const whole = ((source?.bom ? BOM : "") + text).toWellFormed();
    if (readsAs(whole, wanted)) return whole;
  }
  throw new TandemError("invalid_request", "This note cannot be written as Markdown. Simplify its tags and metadata.");
}

/** Whether a metadata key can be a property of the same name. The others go beneath `tandem-metadata`. */
export const fitsAsProperty = (key: string) =>
  !isTagsKey(key) && !OWN_KEY.test(key) && spell(key).length < MAX_KEY_LENGTH;

type Parsed = ReturnType<typeof parseNoteText>;
type Wanted = Pick<Parsed, "id" | "content" | "metadata"> & { tags: Set<string> };

/** A file's parts. Its `tags` are those of the front matter alone. */
export function parseNoteText(bytes: Uint8Array) {
  const raw = decodeText(bytes);
  const eol = lineEndOf(raw);
  const text = eol ? raw.replaceAll(eol, "\n") : raw;
  const { properties, head } = frontMatterOf(text);
  const body = text.slice(head.length);
  const own = parse(OwnProperties, properties, "The front matter");
  const exact = own["tandem-content"];

  // In an export of 0.1.0, `tag` and `Tags` are metadata.
  const holdsTags = (key: string) => (isExport(properties) ? key === "tags" : isTagsKey(key));
  const tagsByKey = new Map<string, string[]>();
  for (const key of Object.keys(properties).filter(holdsTags)) {
    const tags = tagsInProperty(properties[key]);
    if (!tags) throw broken(`has "${key}" that must be a list of tags, such as [home, todo]`);
    tagsByKey.set(key, tags);
  }
  const stated = Object.entries(properties).filter(
    ([key, value]) => !holdsTags(key) && !OWN_KEY.test(key) && value !== null,
  );
  const style: Omit<NoteSource, "file"> = {
    ...(Buffer.from(BOM).equals(bytes.subarray(0, 3)) && { bom: true }),
    ...(eol && { eol }),
    ...(head && { head }),
  };
  return {
    id: own["tandem-id"],
    content: exact?.toWellFormed() === body ? exact : body,
    tags: [...new Set([...tagsByKey.values()].flat())],
    metadata: { ...Object.fromEntries(stated), ...own["tandem-metadata"] },
    properties,
    tagsByKey,
    style,
  };
}

/** Whether an export wrote these properties. */
export const isExport = (properties: Record<string, unknown>) =>
  "tandem-id" in properties && "tandem-created" in properties;

function lineEndOf(text: string): NoteSource["eol"] {
  if (!text.includes("\r") || /(?<!\r)\n/.test(text)) return undefined;
  return text.includes("\n") ? "\r\n" : "\r";
}

function frontMatterOf(raw: string): { properties: Record<string, unknown>; head: string } {
  const text = raw.replace(/\r\n?/g, "\n");
  const parts = splitFrontMatter(text);
  const hasProperty = STARTS_WITH_PROPERTY.test(text);
  if (!parts && hasProperty) throw broken("is not closed. End it with a line of three dashes");
  // Three dashes alone draw a line, and what YAML takes for a comment between two such lines is a heading.
  const none = { properties: {}, head: "" };
  if (!parts) return none;
  try {
    const typed = readProperties(parts.head);
    if (Object.keys(typed).length === 0 && parts.head.includes("#")) return none;
    const properties = isExport(typed) && parts.head.includes("[[") ? parseFrontMatter(parts.head) : typed;
    const head = text.slice(0, text.length - parts.body.length);
    const rawLines = linesOf(raw.slice(0, 2 * head.length));
    return { properties, head: rawLines.slice(0, linesOf(head).length).join("") };
  } catch (error) {
    if (!hasProperty) return none;
    throw broken(`is not valid YAML (${messageOf(error)}). Mend it, or put the value in quotes`);
  }
}

/** The properties to set, and as `undefined` those to remove. */
function changesTo(before: Parsed, { id, content, tags, metadata }: Wanted): Map<string, unknown> {
  const changes = new Map<string, unknown>();
  const added = [...tags.difference(new Set(before.tags))];
  for (const [key, old] of before.tagsByKey.size > 0 ? before.tagsByKey : [["tags", []] as const]) {
    const now = [...old.filter((tag) => tags.has(tag)), ...added.splice(0)];
    if (!isDeepStrictEqual(now, old)) changes.set(key, now.length > 0 ? now : undefined);
  }
  const [was, now] = [new Map(Object.entries(before.metadata)), new Map(Object.entries(metadata))];
  const misfits = new Map(Object.entries(before.properties["tandem-metadata"] ?? {}));
  for (const key of new Set([...was.keys(), ...now.keys()])) {
    if (isDeepStrictEqual(was.get(key), now.get(key))) continue;
    const wasMisfit = misfits.delete(key);
    if (fitsAsProperty(key) || (was.has(key) && !wasMisfit)) changes.set(key, now.get(key));
    else if (now.has(key)) misfits.set(key, now.get(key));
    if (wasMisfit || misfits.has(key))
      changes.set("tandem-metadata", misfits.size > 0 ? Object.fromEntries(misfits) : undefined);
  }
  if (id !== before.id) changes.set("tandem-id", id);
  const exact = before.properties["tandem-content"];
  const isStale = typeof exact === "string" && exact.toWellFormed() === content;
  if (content.isWellFormed() ? isStale && exact !== content : exact !== content)
    changes.set("tandem-content", content.isWellFormed() ? undefined : content);
  return changes;
}

/** Front matter with its dashes, which go with the last line between them unless `keepEmpty` is set. */
function editHead(head: string | undefined, changes: Map<string, unknown>, keepEmpty = false): string {
  if (changes.size === 0) return head ?? "";
  const lines = linesOf(head || "---\n---\n");
  const start = lines.findIndex((line) => line.includes("---")) + 1;
  const opening = lines.slice(0, start).join("");
  const inner = editProperties(lines.slice(start, -1).join(""), changes, /\r?\n?$/.exec(opening)?.[0] ?? "\n");
  return inner || keepEmpty ? opening + inner + lines.at(-1) : "";
}

function readsAs(text: string, wanted: Wanted): boolean {
  try {
    const { id, content, tags, metadata } = parseNoteText(Buffer.from(text));
    return isDeepStrictEqual({ id, content, tags: new Set(tags), metadata }, wanted);
  } catch (error) {
    if (error instanceof TandemError) return false;
    throw error;
  }
}

function broken(problem: string): TandemError {
  return new TandemError("invalid_request", `Its front matter ${problem}.`);
}
