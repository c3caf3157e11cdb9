import { z } from "zod";
import { FIRST_OWNER } from "../../core/audience.ts";
import { parse } from "../../core/parse.ts";
import type { Granted } from "../../core/ports/transfer.ts";
import type { Note, NoteChange } from "../../core/ports/vault.ts";
import { cleanPath, isRef } from "../input.ts";
import { fitsAsProperty, type parseNoteText } from "../markdown/note-text.ts";
import { spellProperty } from "../markdown/properties.ts";

// A note that came from no file, as Markdown. Its metadata are ordinary properties, and the rest are named `tandem-…`.

const time = z
  .string()
  .refine((text) => /^\d{4}-/.test(text) && !Number.isNaN(Date.parse(text)), "must be a time, as 2027-03-05T09:00:00Z")
  .transform((text) => new Date(text).toISOString());
const fields = z.record(z.string(), z.unknown());
const word = z.union([z.string(), z.number(), z.boolean()], "must be text").transform(String);

export const audienceId = word.pipe(z.string().regex(/^[\w-]{1,64}$/, "must be a person's or a group's id"));

/** What Tandem knows of a note, beside what the note says. */
export const Facts = z.object({
  "tandem-id": word.optional(),
  "tandem-created": time.optional(),
  "tandem-updated": time.optional(),
  /** How many notes were made before it within the same millisecond. */
  "tandem-order": z.int().default(0),
  /** Given when the file's name does not spell the path. Null for a note without one. */
  "tandem-path": z.string().nullish(),
  "tandem-attachments": z.array(z.string()).nullish(),
  /** The definition of the agent that created it. */
  "tandem-creator": word.pipe(z.string().refine(isRef, "must be a note's id")).optional(),
  /** The id of the person or group whose it is, unless it is the owner's. */
  "tandem-audience": audienceId.optional(),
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

export function factsOf(note: NoteFile, file: string): z.input<typeof Facts> {
  const { attachments, foreign } = note;
  return {
    "tandem-id": note.id,
    "tandem-created": note.createdAt,
    "tandem-updated": note.updatedAt,
    "tandem-order": note.order || undefined,
    "tandem-path": note.path === pathOf(file) ? undefined : (note.path ?? null),
    "tandem-attachments": attachments.length > 0 ? attachments.map((attached) => `[[${attached}]]`) : undefined,
    "tandem-creator": note.creator,
    "tandem-audience": note.audience === FIRST_OWNER ? undefined : note.audience,
    "tandem-foreign": foreign?.content || foreign?.metadata.length ? foreign : undefined,
    "tandem-granted": note.granted,
  };
}

export function writeNoteFile(note: NoteFile, file: string): string {
  const { content, tags } = note;
  const entries = Object.entries(note.metadata);
  const misfits = entries.filter(([key]) => !fitsAsProperty(key));
  const properties = [
    ...Object.entries({ tags: tags.length > 0 ? tags : undefined }),
    ...entries.filter(([key]) => fitsAsProperty(key)),
    ...Object.entries({
      ...factsOf(note, file),
      "tandem-metadata": misfits.length > 0 ? Object.fromEntries(misfits) : undefined,
      "tandem-content": content.isWellFormed() ? undefined : content,
    }),
  ];
  const lines = properties.flatMap(([key, value]) => (value === undefined ? [] : spellProperty(key, value)));
  return ["---", ...lines, "---", content].join("\n");
}

/** The note in a file that an export, Obsidian or a person wrote. Facts from the manifest replace the file's own. */
export function readNoteFile(
  { content, tags, metadata, properties }: ReturnType<typeof parseNoteText>,
  file: string,
  facts = parse(Facts, properties, "The front matter"),
): NoteFile {
  const path = facts["tandem-path"];
  return {
    id: facts["tandem-id"],
    path: path === undefined ? pathOf(file) : (path ?? undefined),
    content,
    tags,
    metadata,
    createdAt: facts["tandem-created"],
    updatedAt: facts["tandem-updated"],
    order: facts["tandem-order"],
    attachments: (facts["tandem-attachments"] ?? []).map((link) => link.replace(/^\[\[|\]\]$/g, "")),
    creator: facts["tandem-creator"],
    audience: facts["tandem-audience"],
    foreign: facts["tandem-foreign"],
    granted: facts["tandem-granted"],
  };
}

export const pathOf = (file: string) => cleanPath(file.normalize("NFC"));
