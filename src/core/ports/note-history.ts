import { z } from "zod";
import { Note } from "./vault.ts";

/** Who made a version or a deletion. */
export const Author = z.object({
  kind: z.enum(["owner", "agent", "person", "outside", "other"]).describe("outside is another program, in a folder."),
  name: z.string().optional().describe("The agent's or the person's."),
  messageId: z.string().optional().describe("The message in whose turn the agent did it."),
});
export type Author = z.infer<typeof Author>;

/** What a note was before one change or deletion. */
export const NoteVersion = Note.extend({
  version: z.int().describe("Counts from 1."),
  by: Author,
  replacedBy: Author,
  replacedAt: z.string(),
  wasDeleted: z.boolean().describe("Whether it ended with the note's deletion."),
  diff: z.string().optional().describe("From this version to the next, as a unified diff of their Markdown files."),
});
export type NoteVersion = z.infer<typeof NoteVersion>;

const deletion = { deletedAt: z.string(), deletedBy: Author };

export const Trash = z.object({
  notes: z.array(Note.pick({ id: true, path: true, tags: true }).extend({ preview: z.string(), ...deletion })),
  tags: z.array(z.object({ tag: z.string(), notes: z.int().describe("How many carried it."), ...deletion })),
  files: z.array(
    z.object({
      path: z.string().describe("Names it in the trash."),
      name: z.string(),
      size: z.int(),
      noteId: z.string().optional().describe("The note that it was taken off."),
      wasReplaced: z.boolean().describe("Whether it is the earlier version of a file that is still there."),
      ...deletion,
    }),
  ),
});
export type Trash = z.infer<typeof Trash>;

/** A note, or a tag, that one turn has written. */
export const TurnChange = z.object({
  vault: z.string(),
  id: z.string().describe("The note's id, or the tag."),
  path: z.string().optional(),
  change: z.enum(["created", "changed", "deleted", "deleted-tag"]),
  state: z.enum(["standing", "edited-since", "undone"]),
  version: z.int().optional().describe("The version from before the turn."),
});
export type TurnChange = z.infer<typeof TurnChange>;
