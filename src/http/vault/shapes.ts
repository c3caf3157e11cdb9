import { z } from "zod";

const fields = z.record(z.string(), z.unknown());

export const attachment = z.object({ id: z.string(), path: z.string(), mimeType: z.string() });

export const note = z.object({
  id: z.string(),
  content: z.string(),
  path: z.string().optional(),
  tags: z.array(z.string()),
  metadata: fields,
  createdAt: z.string(),
  updatedAt: z.string(),
  attachments: z.array(attachment).optional(),
});

const listedNotes = z.array(
  note.extend({ content: z.string().optional(), byteSize: z.int().optional(), preview: z.string().optional() }),
);

export const noteList = z.union([listedNotes, z.object({ notes: listedNotes, next_cursor: z.string() })]);

const declared = z.object({ description: z.string(), fields, parent_names: z.array(z.string()) }).partial();

export const declaredTag = declared.extend({ tag: z.string() });
export const countedTag = declared.extend({ name: z.string(), count: z.int() });
