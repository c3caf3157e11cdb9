import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { NoteDraft } from "../core/ports/vault.ts";
import { MAX, requireAtMost } from "./capacity.ts";
import { noteDraft } from "./input.ts";

export function parseBatch(notes: unknown[]): NoteDraft[] {
  requireAtMost(MAX.batch, notes.length, "notes in a batch", "Send several batches.");
  return parse(z.object({ notes: z.array(noteDraft) }), { notes }, "The batch").notes;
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
