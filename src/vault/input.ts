import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { NoteDraft } from "../core/ports/vault.ts";
import { MAX, requireAtMost } from "./capacity.ts";
import { bareTag } from "./tags.ts";

/** No control character or half of a surrogate pair, which a database would refuse or alter. */
function isPlainText(text: string): boolean {
  return !/[\p{Cc}\p{Cs}]/u.test(text);
}

/** The one spelling of a path: no `.md`, and no slash or space at either end. */
export function cleanPath(path: string): string {
  const tidied = path
    .trim()
    .replace(/\/+/g, "/")
    .replace(/^\/|\/$|\.md$/gi, "");
  return tidied === path ? path : cleanPath(tidied);
}

/** Whether a note could have this as its id or path. */
export function isRef(ref: string): boolean {
  return ref.length <= MAX.pathLength && isPlainText(ref);
}

const plain = (maxLength: number) => z.string().max(maxLength).refine(isPlainText, "must have no control characters");

/** Checks the type first: the message for a wrong choice quotes it, and any JSON may be too deep to quote. */
const choice = <const Option extends string>(...options: Option[]) =>
  z.string().meta({ enum: options }).pipe(z.enum(options));

const name = plain(MAX.nameLength).min(1);

const path = plain(MAX.pathLength)
  .transform(cleanPath)
  .refine((clean) => !/(^|\/)\.\.?(\/|$)/.test(clean), 'must have no "." or ".." as a folder or name');

export const tagName = z
  .string()
  .transform(bareTag)
  .pipe(name.refine((tag) => !tag.includes(","), "must have no comma"));

/** An array or one string. Commas part tags in both. */
const tagList = (most: number) =>
  z
    .union([z.string(), z.array(z.string())], "must be a list of tags")
    .transform((tags) => [...new Set([tags].flat().join(",").split(",").map(bareTag).filter(Boolean))])
    .pipe(z.array(name).max(most));

const noteTags = tagList(MAX.tagsPerNote);

function isStorable(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => isStorable(inner, depth - 1));
}

/** An object whose keys are a caller's choice. A record alone would drop `__proto__` without a word. */
const keyed = <Value extends z.ZodType>(value: Value) =>
  z.preprocess(
    (input, context) => {
      const keys = typeof input === "object" && input !== null && !Array.isArray(input) ? Object.keys(input) : [];
      // A change may take away as many keys as it adds.
      requireAtMost(MAX.metadataKeys, keys.length / 2, "metadata keys", "Move some of it into the content.");
      if (keys.some((key) => key === "__proto__" || !name.safeParse(key).success)) {
        context.addIssue(
          `must have keys of 1 to ${MAX.nameLength} characters, with no control characters or __proto__`,
        );
      }
      return input;
    },
    z.record(z.string(), value),
  );

export const metadata = keyed(z.unknown()).refine(
  (fields) => isStorable(fields, MAX.metadataDepth),
  `must be nested at most ${MAX.metadataDepth} deep, and hold finite numbers only`,
);

export const noteDraft = z.object({
  content: z.string().optional().describe("Markdown."),
  id: name.optional().describe("Made up when absent."),
  path: path
    .nullish()
    .transform((given) => given || undefined)
    .describe("Unique, such as Projects/Roadmap."),
  tags: noteTags.optional(),
  metadata: metadata.optional(),
  if_exists: choice("ignore", "update", "replace")
    .optional()
    .describe("When the id or path is taken: keep that note, merge into it, or overwrite it. Default: fail."),
  if_updated_at: z.string().optional().describe("With if_exists: the updatedAt that the note must still have."),
});

/** Refuses a batch that is too long before it reads any of its notes. */
export const batchOf = <Draft extends z.ZodType>(draft: Draft) =>
  z.preprocess((notes) => {
    if (Array.isArray(notes)) requireAtMost(MAX.batch, notes.length, "notes in a batch", "Send several batches.");
    return notes;
  }, z.array(draft));

/** One note, or a batch. */
export const noteCreation = noteDraft
  .extend({ notes: batchOf(noteDraft).optional() })
  .refine(
    ({ notes, if_exists, ...single }) => !notes || Object.values(single).every((value) => value === undefined),
    'must have no field but "if_exists" beside "notes"',
  );

export const notePatch = z
  .object({
    content: z.string().optional().describe("Replaces the whole content."),
    append: z.string().optional().describe("Added at the end, with no separator."),
    prepend: z.string().optional().describe("Added at the start, with no separator."),
    content_edit: z
      .object({ old_text: z.string().min(1), new_text: z.string() })
      .optional()
      .describe("Replaces old_text, which must occur exactly once."),
    path: path.optional().describe("Moves the note."),
    metadata: metadata.optional().describe("Merged into the note's. A null removes its key."),
    tags: z
      .union(
        [
          z.strictObject({ add: noteTags.optional(), remove: noteTags.optional() }),
          noteTags.transform((add) => ({ add })),
        ],
        `must be {"add": [tags], "remove": [tags]}, with at most ${MAX.tagsPerNote} plain names in each`,
      )
      .optional()
      .describe("A plain list means add."),
    if_updated_at: z.string().optional().describe("The updatedAt that you last saw. Fails if the note has changed."),
    force: z.boolean().optional().describe("Write without if_updated_at."),
    if_missing: choice("create").optional().describe("Create the note if there is none."),
  })
  .refine(
    ({ content, content_edit, append, prepend }) =>
      [content, content_edit, append ?? prepend].filter((way) => way !== undefined).length <= 1,
    "must have only one of content, content_edit and append or prepend",
  );

const scalar = z.union([z.string(), z.number(), z.boolean()]);
const scalars = z.array(scalar).max(MAX.filterValues);
const comparisons = { eq: scalar, ne: scalar, gt: scalar, gte: scalar, lt: scalar, lte: scalar };

const fieldFilter = z.union(
  [scalar, z.strictObject({ ...comparisons, in: scalars, not_in: scalars, exists: z.boolean() }).partial()],
  "must be a value, or an object of eq, ne, gt, gte, lt, lte (a value), in, not_in (a list) and exists (true or false)",
);

export const noteOrder = choice("asc", "desc", "updated", "relevance").describe(
  "asc and desc go by creation. updated is the latest change first. relevance ranks a search.",
);

export const noteQuery = z.object({
  tag: tagList(MAX.filters).optional().describe("Notes with these tags, or with tags declared beneath them."),
  tag_match: choice("any", "all").default("any"),
  exclude_tag: tagList(MAX.filters).optional(),
  path: path.optional(),
  path_prefix: plain(MAX.pathLength)
    .transform((prefix) => prefix.replace(/^\/+/, ""))
    .optional(),
  search: z
    .string()
    .max(MAX.searchLength)
    .optional()
    .describe('Words and "quoted phrases" that must all occur. Sorted by relevance, only the phrases must.'),
  prefix: z.boolean().optional().describe("Sorted by relevance, the last word also matches the start of a word."),
  metadata: keyed(fieldFilter)
    .refine((filters) => Object.keys(filters).length <= MAX.filters, `must have at most ${MAX.filters} fields`)
    .optional()
    .describe('Such as {"status": "open", "due": {"lt": "2027-01-01"}}. Also takes created_at and updated_at.'),
  include_content: z.boolean().default(false).describe("Give each note's content in place of a preview."),
  sort: noteOrder.default("asc"),
  limit: z.int().min(0).max(MAX.pageNotes).default(50),
  offset: z.int().min(0).max(MAX.offset).default(0),
  cursor: z.string().optional().describe('Walks in order of change: "" to begin, then the last next_cursor.'),
});

export const tagDeclaration = z.object({
  tag: tagName,
  description: z.string().optional(),
  fields: metadata.optional().describe('The metadata that such notes have, such as {"due": {"type": "string"}}.'),
  parent_names: tagList(MAX.filters).optional().describe("A query for any of these tags finds this one too."),
});

export function parseBatch(notes: unknown[]): NoteDraft[] {
  return parse(z.object({ notes: batchOf(noteDraft) }), { notes }, "The batch").notes;
}

/** Handles drafts in turn. An error says which of them it is about. */
export async function eachDraft<Draft, Result>(drafts: Draft[], handle: (draft: Draft) => Promise<Result>) {
  const results: Result[] = [];
  try {
    for (const draft of drafts) results.push(await handle(draft));
    return results;
  } catch (error) {
    if (!(error instanceof TandemError)) throw error;
    const item_index = results.length;
    throw new TandemError(error.code, `notes[${item_index}]: ${error.message}`, { ...error.details, item_index });
  }
}
