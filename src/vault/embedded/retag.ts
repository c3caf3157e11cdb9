import type { VaultView, Writer } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { noSuchTag } from "../missing.ts";
import { declaredTags, retireDeclaration } from "./declarations.ts";
import { TAG } from "./facets.ts";
import { facetIn, viewFilters } from "./filters.ts";
import { reviseNote } from "./notes.ts";
import { findMatches } from "./plan.ts";
import { loadNote } from "./rows.ts";

interface Retag {
  tag: string;
  /** Absent when the tag just goes. */
  successor?: string;
  writer: Writer;
  view?: VaultView;
}

/** Takes a tag off its notes, as an ordinary write of each. Answers how many those were. */
export async function retag(tx: Db, { tag, successor, writer, view }: Retag): Promise<number> {
  if (tag === successor) return 0;
  const filters = [facetIn(TAG, [tag]), ...viewFilters(view)];
  const matches = await findMatches(tx, filters, { by: "seq", direction: "asc" }, MAX.retagged + 1);
  requireAtMost(MAX.retagged, matches.length, "notes for one change of a tag", "Untag some of them first.");
  if (matches.length === 0) {
    const declared = await declaredTags(tx);
    if (!declared.some((other) => other.tag === tag || other.parent_names?.includes(tag))) throw noSuchTag(tag);
  }
  const patch = { tags: { remove: [tag], add: successor === undefined ? [] : [successor] } };
  for (const { seq } of matches) await reviseNote(tx, await loadNote(tx, seq), patch, writer);
  await retireDeclaration(tx, tag, successor);
  return matches.length;
}
