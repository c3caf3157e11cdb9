import { sql } from "kysely";
import type { z } from "zod";
import type { Db } from "../../db/database.ts";
import type { ListedNote, NotePage, VaultView } from "../../model/vault.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import type { noteQuery } from "../input.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import { declaredTags } from "./declarations.ts";
import { TAG } from "./facets.ts";
import { queryFilters, viewFilters } from "./filters.ts";
import { findMatches, type Match, selectAllMatches } from "./plan.ts";
import { decodeHead } from "./rows.ts";

export async function queryNotes(db: Db, query: z.output<typeof noteQuery>, view?: VaultView): Promise<NotePage> {
  const { sort, offset, limit, include_content } = query;
  const declared = query.tag || query.exclude_tag ? await declaredTags(db) : [];
  const filters = [...queryFilters(query, declared), ...viewFilters(view)];
  if (query.cursor === undefined) {
    const matches = await findMatches(db, filters, { by: "seq", direction: sort }, offset + limit);
    return { notes: await loadPage(db, matches.slice(offset), include_content) };
  }
  const after = decodeCursor(query);
  filters.push({ test: sql`tick > ${after}` });
  const matches = await findMatches(db, filters, { by: "tick", direction: "asc" }, limit);
  return {
    notes: await loadPage(db, matches, include_content),
    nextCursor: encodeCursor(matches.at(-1)?.tick ?? after, query),
  };
}

export async function countNotes(db: Db, view?: VaultView): Promise<{ notes: number; tags: Map<string, number> }> {
  const filters = viewFilters(view);
  const visible = await selectAllMatches(db, filters);
  const total = await sql<{ count: number }>`select count(*) as count from (${visible}) visible`.execute(db);
  const facets = filters.length
    ? sql`(${visible}) visible cross join note_facets where note_seq = visible.seq and`
    : sql`note_facets where`;
  const byTag = await sql<{ value: string; count: number }>`
    select value, count(*) as count from ${facets} name = ${TAG} group by value`.execute(db);
  return {
    notes: Number(total.rows[0]?.count),
    tags: new Map(byTag.rows.map(({ value, count }) => [value, Number(count)])),
  };
}

async function loadPage(db: Db, matches: Match[], withContent: boolean): Promise<ListedNote[]> {
  if (matches.length === 0) return [];
  const bytes = matches.reduce((sum, note) => sum + note.metadata_bytes + (withContent ? note.content_bytes : 0), 0);
  requireAtMost(MAX.pageBytes, bytes, "bytes in a page", 'Lower "limit", or leave out "include_content".');
  const seqs = matches.map(({ seq }) => seq);
  const rows = await db
    .selectFrom("notes")
    .selectAll("notes")
    .$if(withContent, (select) => select.innerJoin("note_contents", "note_seq", "seq").select("content"))
    .where("seq", "in", seqs)
    .execute();
  const bySeq = new Map(rows.map((row) => [row.seq, row]));
  return seqs
    .flatMap((seq) => bySeq.get(seq) ?? [])
    .map((row) => ({
      ...decodeHead(row),
      ...(row.content !== undefined && { content: JSON.parse(row.content) }),
      byteSize: row.content_bytes,
      preview: JSON.parse(row.preview),
    }));
}
