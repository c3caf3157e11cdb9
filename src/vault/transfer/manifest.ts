import { z } from "zod";
import { isRef, tagDeclaration } from "../input.ts";

/** Holds what belongs to no one note. Obsidian passes over a folder whose name starts with a dot. */
export const MANIFEST = ".tandem/vault.json";

const plain = z.string().min(1).refine(isRef, "must be short, plain text");

export const Manifest = z.object({
  format: z.literal(1, "is not 1. A later Tandem made this export, so import it with that one"),
  tags: z.array(tagDeclaration),
  files: z.array(
    z.object({
      /** Where it is in the folder. The rest is what the vault knows of it. */
      file: z.string(),
      path: plain,
      name: z.string(),
      mimeType: z.string(),
      attachments: z.array(z.object({ noteId: z.string(), id: plain, mimeType: z.string() })),
    }),
  ),
});
export type Manifest = z.input<typeof Manifest>;
