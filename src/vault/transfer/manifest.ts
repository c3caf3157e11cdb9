import { z } from "zod";
import { isRef, tagDeclaration } from "../input.ts";
import { audienceId, Facts } from "./note-file.ts";

/** Holds what has no room in a note's file. Obsidian passes over a folder whose name starts with a dot. */
export const MANIFEST = ".tandem/vault.json";

const plain = z.string().min(1).refine(isRef, "must be short, plain text");

export const Manifest = z.object({
  format: z.literal([1, 2], "is not 1 or 2. A later Tandem made this export, so import it with that one"),
  tags: z.array(tagDeclaration),
  files: z.array(
    z.object({
      /** Where it is in the folder. The rest is what the vault knows of it. */
      file: z.string(),
      path: plain,
      name: z.string(),
      mimeType: z.string(),
      /** It came from a folder, and `file` is its place among the notes. */
      isPlaced: z.boolean().optional(),
      audience: audienceId.optional(),
      attachments: z.array(z.object({ noteId: z.string(), id: plain, mimeType: z.string() })),
    }),
  ),
  /** The notes that came from files, to which an export adds nothing. */
  notes: z
    .array(
      Facts.extend({
        file: z.string(),
        /** The metadata that Tandem has set, and as null what it has removed. */
        remarks: z.record(z.string(), z.unknown()).optional(),
        /** The `#tags` in its text that the note does not have. */
        untagged: z.array(z.string()).optional(),
      }),
    )
    .default([]),
});
export type Manifest = z.input<typeof Manifest>;
