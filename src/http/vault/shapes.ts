import { z } from "zod";
import { Attachment, Note, type Vault } from "../../core/ports/vault.ts";
import type { Principal } from "../../core/principal.ts";

import { NoteAccess } from "../../vault/access.ts";
import { Relinked } from "../../vault/links/rename.ts";

const fields = z.record(z.string(), z.unknown());

export const note = Note.extend({ attachments: z.array(Attachment).optional(), access: NoteAccess.optional() });

export const writtenNote = note.extend({ relinked: Relinked.optional().describe("If the write has moved it.") });

const listedNotes = z.array(
  note.extend({
    content: z.string().optional(),
    byteSize: z.int().optional(),
    preview: z.string().optional(),
    passage: z.string().optional().describe("With sort=relevance: the part that matches best, as plain text."),
    matches: z
      .array(z.array(z.int()).length(2))
      .optional()
      .describe("The [start, end) of each matched word in the passage, in UTF-16 code units."),
  }),
);

export const noteList = z.union([listedNotes, z.object({ notes: listedNotes, next_cursor: z.string() })]);

const declared = z.object({ description: z.string(), fields, parent_names: z.array(z.string()) }).partial();

export const declaredTag = declared.extend({ tag: z.string() });
export const countedTag = declared.extend({ name: z.string(), count: z.int() });

/** The vault in a route's path, as the caller may use it. */
export type VaultFor = (params: { vault: string }, principal: Principal) => Promise<Vault>;
