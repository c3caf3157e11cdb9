import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import type { NoteHead, Vault, VaultLimits } from "../core/ports/vault.ts";
import { isSharedWith, requireChangeableBy } from "./limits-notes.ts";
import { viewOf } from "./limits-rules.ts";

export const NoteAccess = z.object({
  canChange: z.boolean().describe("Its text and its properties, and adding files."),
  canDelete: z.boolean().describe("Also moving and tagging it, and taking files off."),
  isShared: z.boolean().describe("Whether it is the owner's, and shared with the caller by a tag."),
});

/** Gives the function that says what `limits` allow for a note that they show. It asks the checks that a write meets. */
export async function accessWithin(vault: Vault, limits: VaultLimits) {
  const view = viewOf(limits, await vault.declaredTags());
  const allows = async (before: NoteHead, after?: NoteHead) =>
    limits.access !== "read" &&
    requireChangeableBy(vault, limits, view, before, after).then(
      () => true,
      (error) => (error instanceof TandemError ? false : Promise.reject(error)),
    );
  return async (note: NoteHead): Promise<z.infer<typeof NoteAccess>> => ({
    canChange: await allows(note, note),
    canDelete: await allows(note),
    isShared: await isSharedWith(vault, view, note),
  });
}
