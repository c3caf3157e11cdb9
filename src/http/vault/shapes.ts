import { z } from "zod";
import { Attachment, Note } from "../../core/ports/vault.ts";

const fields = z.record(z.string(), z.unknown());

export const note = Note.extend({ attachments: z.array(Attachment).optional() });

const listedNotes = z.array(
  note.extend({ content: z.string().optional(), byteSize: z.int().optional(), preview: z.string().optional() }),
);

export const noteList = z.union([listedNotes, z.object({ notes: listedNotes, next_cursor: z.string() })]);

const declared = z.object({ description: z.string(), fields, parent_names: z.array(z.string()) }).partial();

export const declaredTag = declared.extend({ tag: z.string() });
export const countedTag = declared.extend({ name: z.string(), count: z.int() });
