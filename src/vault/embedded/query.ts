import { createHash } from "node:crypto";
import { sql } from "kysely";
import type { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import { loadBySize } from "../../core/pages.ts";
import type { ListedNote, NotePage, NoteQuery, VaultView } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { fitPage, MAX } from "../capacity.ts";
import type { noteQuery } from "../input.ts";
import type { Passage } from "../search/passage.ts";
import { rankedPage, rankedSearchOf } from "../search/rank.ts";
import { collectionsOf } from "./collections.ts";
import { declaredTags } from "./declarations.ts";
import { type Filter, queryFilters, viewFilters } from "./filters.ts";
import { everyMatch, findMatches, type Match, type Walk } from "./plan.ts";
import { decodeHead } from "./rows.ts";

type Query = z.output<typeof noteQuery> & Pick<NoteQuery, "maxBytes">;
type Hit = Match & { found?: Passage };

export async function filtersOf(db: Db, vault: string, query: Query, view?: VaultView): Promise<Filter[]> {
  // Whoever has only their own notes must not learn from them how the owner has arranged the tags.
  const declared =
    (query.tag || query.exclude_tag) && !view?.creator && !view?.sharedTags ? await declaredTags(db, vault) : [];
  return [...queryFilters(db, query, declared), ...viewFilters(vault, view)];
}

export async function queryNotes(db: Db, vault: string, query: Query, view?: VaultView): Promise<NotePage> {
  const { sort, offset, limit, include_content } = query;
  const ranked = rankedSearchOf(query);
  const filters = await filtersOf(db, vault, ranked ? { ...query, search: undefined } : query, view);
  const bytesOf = (hit: Hit) => hit.metadata_bytes + (include_content ? hit.content_bytes : 0);

  const load = (hits: Hit[]) =>
    loadBySize(
      hits.map((hit) => ({ ...hit, bytes: bytesOf(hit) })),
      (some) => loadNotes(db, some, include_content),
    );

  async function pageOf(hits: Hit[]): Promise<NotePage> {
    const page = fitPage(hits, bytesOf, query);
    return { notes: await load(page), ...(page.length < hits.length && { nextOffset: offset + page.length }) };
  }

  if (ranked) {
    const page = await rankedPage(collectionsOf(db, filters, query, ranked), ranked, query);
    return pageOf(page.map(({ item, ...found }) => ({ ...item, found })));
  }
  if (query.cursor === undefined) {
    const walk: Walk =
      sort === "updated"
        ? { by: "updated_at", direction: "desc", vault }
        : { by: "seq", direction: sort === "desc" ? "desc" : "asc" };
    return pageOf((await findMatches(db, filters, walk, offset + limit)).slice(offset));
  }
  const after = decodeCursor(query);
  filters.push({ test: sql`tick > ${after}` });
  const matches = await findMatches(db, filters, { by: "tick", direction: "asc" }, limit);
  const page = fitPage(matches, bytesOf, { maxBytes: query.maxBytes ?? MAX.pageBytes });
  return { notes: await load(page), nextCursor: encodeCursor(page.at(-1)?.tick ?? after, query) };
}

export async function countNotes(
  db: Db,
  vault: string,
  view?: VaultView,
): Promise<{ notes: number; tags: Map<string, number> }> {
  const groups = await db
    .selectFrom("notes")
    .select(({ fn }) => ["tags", fn.countAll().as("size")])
    .where(await everyMatch(db, viewFilters(vault, view)))
    .groupBy("tags")
    .execute();
  const counts = { notes: 0, tags: new Map<string, number>() };
  for (const group of groups) {
    const size = Number(group.size);
    counts.notes += size;
    for (const tag of JSON.parse(group.tags)) counts.tags.set(tag, (counts.tags.get(tag) ?? 0) + size);
  }
  return counts;
}

async function loadNotes(db: Db, matches: Hit[], withContent: boolean): Promise<ListedNote[]> {
  const seqs = matches.map(({ seq }) => seq);
  const rows = await db
    .selectFrom("notes")
    .selectAll("notes")
    .$if(withContent, (select) => select.innerJoin("note_contents", "note_seq", "seq").select("content"))
    .where("seq", "in", seqs)
    .execute();
  const bySeq = new Map(rows.map((row) => [row.seq, row]));
  return matches.flatMap(({ seq, found }) => {
    const row = bySeq.get(seq);
    if (!row) return [];
    return {
      ...decodeHead(row),
      ...(row.content !== undefined && { content: JSON.parse(row.content) }),
      byteSize: row.content_bytes,
      preview: JSON.parse(row.preview),
      ...found,
    };
  });
}

/** A place in the order of change, tied to the filters that it was reached under. */
export function encodeCursor(tick: number, query: NoteQuery): string {
  return `${tick.toString(36)}.${fingerprint(query)}`;
}

export function decodeCursor(query: NoteQuery): number {
  if ((query.sort ?? "asc") !== "asc" || query.offset) {
    throw new TandemError("invalid_request", 'A "cursor" walks forward in order of change. Drop "sort" and "offset".');
  }
  if (!query.cursor) return 0;
  const [, tick, filters] = /^([0-9a-z]{1,10})\.([0-9a-f]{12})$/.exec(query.cursor) ?? [];
  if (!tick) {
    throw new TandemError("cursor_invalid", '"cursor" is not a next_cursor of this vault. Begin with an empty one.');
  }
  if (filters !== fingerprint(query)) {
    throw new TandemError("cursor_query_mismatch", '"cursor" belongs to other filters. Begin with an empty one.');
  }
  return Number.parseInt(tick, 36);
}

function fingerprint({ tag, tag_match, exclude_tag, path, path_prefix, search, metadata = {} }: NoteQuery): string {
  const fields = Object.entries(metadata).map((field) => JSON.stringify(field));
  const filters = [tag?.toSorted(), tag_match, exclude_tag?.toSorted(), path, path_prefix, search, fields.sort()];
  return createHash("sha256").update(JSON.stringify(filters)).digest("hex").slice(0, 12);
}
