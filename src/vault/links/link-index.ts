import { isDeepStrictEqual } from "node:util";
import { LINK_FACETS, linkFacets, linkKey } from "../../core/link-spans.ts";
import { type NoteHead, TAGS, type VaultView } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { MAX } from "../capacity.ts";
import { allOf, viewFilters } from "../embedded/filters.ts";
import { decodeHead } from "../embedded/rows.ts";
import { forText } from "../markdown/long-texts.ts";
import type { NoteBody } from "../patch.ts";

const NAMES_PER_READ = 500;
const FACETS_PER_WRITE = 1000;

/** A message's note is left out: messages would bury the other backlinks, and are never rewritten. */
const indexedPart = ({ path, content, metadata, tags }: NoteBody) =>
  tags.includes(TAGS.message) ? { content: "", metadata: {} } : { path, content, metadata };

/** A thread's note gets new metadata at each turn, and seldom a link with it. */
function hasSameLinks(one: ReturnType<typeof indexedPart>, other: typeof one): boolean {
  const besideContent = (part: typeof one) => linkFacets({ ...part, content: "" });
  return one.content === other.content && isDeepStrictEqual(besideContent(one), besideContent(other));
}

/** Writes the facets of a note's name and links, in place of those that it had `before`. */
export async function indexLinks(tx: Db, noteSeq: number, note: NoteBody, before?: NoteBody): Promise<void> {
  if (before && hasSameLinks(indexedPart(before), indexedPart(note))) return;
  if (before) {
    const names = Object.values(LINK_FACETS);
    await tx.deleteFrom("note_facets").where("note_seq", "=", noteSeq).where("name", "in", names).execute();
  }
  const part = indexedPart(note);
  const rows = (await forText(part.content)("linkFacets", part)).map((facet) => ({ note_seq: noteSeq, ...facet }));
  while (rows.length > 0) await tx.insertInto("note_facets").values(rows.splice(0, FACETS_PER_WRITE)).execute();
}

/** The notes that have one of `names` as their own name, or as the target of a link. The newest come first. */
export async function findByLinkFacet(
  db: Db,
  vault: string,
  facet: keyof typeof LINK_FACETS,
  names: string[],
  view?: VaultView,
): Promise<NoteHead[]> {
  const keys = [...new Set(names.map(linkKey))];
  const heads = new Map<number, NoteHead>();
  for (let start = 0; start < keys.length; start += NAMES_PER_READ) {
    // SQLite keeps the order of a cross join.
    const rows = await db
      .selectFrom("note_facets as listed")
      .crossJoin("notes")
      .selectAll("notes")
      .whereRef("notes.seq", "=", "listed.note_seq")
      .where("listed.name", "=", LINK_FACETS[facet])
      .where("listed.value", "in", keys.slice(start, start + NAMES_PER_READ))
      .where(allOf(viewFilters(vault, view)))
      .orderBy("listed.note_seq", "desc")
      .limit(MAX.pageNotes)
      .execute();
    for (const row of rows) heads.set(row.seq, { ...decodeHead(row), audience: row.audience });
  }
  return [...heads.values()];
}
