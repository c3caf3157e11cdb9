import { z } from "zod";
import { OWNER } from "../../core/audience.ts";
import { messageOf, TandemError } from "../../core/errors.ts";
import { parseFrontMatter, splitFrontMatter } from "../../core/front-matter.ts";
import { parse } from "../../core/parse.ts";
import type { Granted } from "../../core/ports/transfer.ts";
import type { Note, NoteChange } from "../../core/ports/vault.ts";
import { decodeText } from "../../core/text.ts";
import { cleanPath, isRef } from "../input.ts";
import { bareTag } from "../tags.ts";

// A note as Markdown with front matter. Its metadata are ordinary properties, and the rest are named `tandem-…`.

const STARTS_WITH_PROPERTY = /^\s*---[ \t]*\n\s*["\p{L}][^\n:]{0,80}:(\s|$)/u;
const PLAIN = /^\p{L}([\p{L}\d_ ./-]*[\p{L}\d_])?$/u;
const KEYWORD = /^(true|false|null|yes|no|on|off|y|n)$/i;
/** YAML allows no more for a key that stands before a colon. */
const MAX_KEY_LENGTH = 1000;

const time = z
  .string()
  .refine((text) => /^\d{4}-/.test(text) && !Number.isNaN(Date.parse(text)), "must be a time, as 2027-03-05T09:00:00Z")
  .transform((text) => new Date(text).toISOString());
const fields = z.record(z.string(), z.unknown());
const word = z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String);

const Properties = z.object({
  tags: z
    .union(
      [word.transform((tags) => tags.split(/[\s,]+/)), z.array(word.nullable())],
      "must be a list of tags, such as [home, todo]",
    )
    .nullish(),
  "tandem-id": word.optional(),
  "tandem-created": time.optional(),
  "tandem-updated": time.optional(),
  /** How many notes were made before it within the same millisecond. */
  "tandem-order": z.int().default(0),
  /** Given when the file's name does not spell the path. Null for a note without one. */
  "tandem-path": z.string().nullish(),
  "tandem-attachments": z.array(z.string()).nullish(),
  /** The metadata that cannot stand among the properties. */
  "tandem-metadata": fields.optional(),
  /** Content that UTF-8 cannot hold. */
  "tandem-content": z.string().optional(),
  /** The definition of the agent that created it. */
  "tandem-creator": word.pipe(z.string().refine(isRef, "must be a note's id")).optional(),
  /** The id of the person or group whose it is, unless it is the owner's. */
  "tandem-audience": word.pipe(z.string().regex(/^[\w-]{1,64}$/, "must be a person's or a group's id")).optional(),
  "tandem-foreign": z.object({ metadata: z.array(z.string()), content: z.boolean() }).optional(),
  "tandem-granted": z.object({ content: z.string().optional(), metadata: fields }).optional(),
});

export interface NoteFile extends Partial<Pick<Note, "id" | "createdAt" | "updatedAt">> {
  path?: string;
  content: string;
  tags: string[];
  metadata: Note["metadata"];
  order: number;
  /** The attached files, as paths in the folder. */
  attachments: string[];
  creator?: string;
  audience?: string;
  foreign?: NoteChange["foreign"];
  granted?: Granted;
}

export function writeNoteFile(note: NoteFile, file: string): string {
  const { content, tags, attachments, foreign } = note;
  const isProperty = ([key]: [string, unknown]) => !isOurs(key) && spell(key).length < MAX_KEY_LENGTH;
  const entries = Object.entries(note.metadata);
  const misfits = entries.filter((entry) => !isProperty(entry));
  const own: z.input<typeof Properties> = {
    "tandem-id": note.id,
    "tandem-created": note.createdAt,
    "tandem-updated": note.updatedAt,
    "tandem-order": note.order || undefined,
    "tandem-path": note.path === pathOf(file) ? undefined : (note.path ?? null),
    "tandem-attachments": attachments.length > 0 ? attachments.map((attached) => `[[${attached}]]`) : undefined,
    "tandem-metadata": misfits.length > 0 ? Object.fromEntries(misfits) : undefined,
    "tandem-content": content.isWellFormed() ? undefined : content,
    "tandem-creator": note.creator,
    "tandem-audience": note.audience === OWNER ? undefined : note.audience,
    "tandem-foreign": foreign?.content || foreign?.metadata.length ? foreign : undefined,
    "tandem-granted": note.granted,
  };
  const properties = [
    ...Object.entries({ tags: tags.length > 0 ? tags : undefined }),
    ...entries.filter(isProperty),
    ...Object.entries(own),
  ];
  const lines = properties.flatMap(([key, value]) => {
    if (Array.isArray(value) && value.length > 0) return [`${spell(key)}:`, ...value.map((one) => `  - ${spell(one)}`)];
    return value === undefined ? [] : [`${spell(key)}: ${spell(value)}`];
  });
  return ["---", ...lines, "---", content].join("\n");
}

/** Reads a file that an export, Obsidian or a person wrote. Throws if its front matter is broken. */
export function readNoteFile(bytes: Uint8Array, file: string): NoteFile {
  const text = decodeText(bytes);
  // In an export, a carriage return is content. In any other file it is the editor's way to end a line.
  const isExport = /^tandem-id:/m.test(splitFrontMatter(text)?.head ?? "");
  const { properties, body } = split(isExport ? text : text.replace(/\r\n?/g, "\n"));
  const own = parse(Properties, properties, "The front matter");
  const [path, exact] = [own["tandem-path"], own["tandem-content"]];
  return {
    id: own["tandem-id"],
    path: path === undefined ? pathOf(file) : (path ?? undefined),
    content: exact?.toWellFormed() === body ? exact : body,
    tags: (own.tags ?? []).flatMap((tag) => bareTag(tag ?? "") || []),
    metadata: {
      ...Object.fromEntries(Object.entries(properties).filter(([key, value]) => !isOurs(key) && value !== null)),
      ...own["tandem-metadata"],
    },
    createdAt: own["tandem-created"],
    updatedAt: own["tandem-updated"],
    order: own["tandem-order"],
    attachments: (own["tandem-attachments"] ?? []).map((link) => link.replace(/^\[\[|(\|.*)?\]\]$/g, "")),
    creator: own["tandem-creator"],
    audience: own["tandem-audience"],
    foreign: own["tandem-foreign"],
    granted: own["tandem-granted"],
  };
}

function split(text: string): { properties: Record<string, unknown>; body: string } {
  const parts = splitFrontMatter(text);
  const hasProperty = STARTS_WITH_PROPERTY.test(text);
  if (!parts && hasProperty) throw broken("is not closed. End it with a line of three dashes");
  // Three dashes alone draw a line, and what YAML takes for a comment between two such lines is a heading.
  const plain = { properties: {}, body: text };
  if (!parts) return plain;
  try {
    const properties = parseFrontMatter(parts.head);
    return Object.keys(properties).length === 0 && parts.head.includes("#") ? plain : { properties, body: parts.body };
  } catch (error) {
    if (!hasProperty) return plain;
    throw broken(`is not valid YAML (${messageOf(error)}). Mend it, or put the value in quotes`);
  }
}

const isOurs = (key: string) => Object.hasOwn(Properties.shape, key);
const pathOf = (file: string) => cleanPath(file.normalize("NFC"));

/** Bare where that can mean nothing else, and otherwise as JSON, which is YAML too and holds any value exactly. */
function spell(value: unknown): string {
  if (typeof value === "string" && PLAIN.test(value) && !KEYWORD.test(value)) return value;
  return JSON.stringify(value).replace(
    /[\u007f-\u00a0\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function broken(problem: string): TandemError {
  return new TandemError("invalid_request", `Its front matter ${problem}.`);
}
