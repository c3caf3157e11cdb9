import { sql } from "kysely";
import type { Db } from "../../db/database.ts";
import { allOf, type Filter, type Source } from "./filters.ts";

/** How many entries of an index are read to judge it. */
const SAMPLE = 500;
/** Testing this many notes costs less than judging another index. */
const FEW = 50;
/** Each source takes a statement of its own. */
const MAX_SOURCES = 32;

export type Walk =
  | { by: "seq"; direction: "asc" | "desc" }
  | { by: "tick"; direction: "asc" }
  | { by: "updated_at"; direction: "desc"; vault: string };

export interface Match {
  seq: number;
  tick: number;
  updated_at: string;
  content_bytes: number;
  metadata_bytes: number;
}

/**
 * The first `count` notes that pass every filter. It follows the index of the rarest filter and tests the rest, so
 * the cost goes with the page and not with the vault. A database cannot make that choice itself: its statistics
 * know how common a tag is on average, not how common this one is.
 */
export async function findMatches(db: Db, filters: Filter[], walk: Walk, count: number): Promise<Match[]> {
  const lead = await rarest(db, filters, walk);
  const rest = allOf(filters.filter((filter) => filter !== lead));
  const matches = new Map<number, Match>();
  for (const source of lead?.sources ?? [undefined]) {
    // SQLite keeps the order of a cross join.
    const from = source
      ? sql`(${source}) listed cross join notes where notes.seq = listed.note_seq and`
      : sql`notes where ${walk.by === "updated_at" ? sql`vault = ${walk.vault} and` : sql``}`;
    const column = sql.ref(source && walk.by === "seq" ? "listed.note_seq" : walk.by);
    // Notes can share a time.
    const order = walk.by === "updated_at" ? sql`updated_at desc, seq` : column;
    const { rows } = await sql<Match>`select seq, tick, updated_at, content_bytes, metadata_bytes from ${from} ${rest}
      order by ${order} ${sql.raw(walk.direction)} limit ${count}`.execute(db);
    for (const row of rows) matches.set(row.seq, row);
  }
  const sign = walk.direction === "asc" ? 1 : -1;
  const compare = (a: Match, b: Match) =>
    Number(a[walk.by] > b[walk.by]) - Number(a[walk.by] < b[walk.by]) || a.seq - b.seq;
  return [...matches.values()].sort((a, b) => sign * compare(a, b)).slice(0, count);
}

/** A condition on `notes` for visiting every note that passes, in no order. */
export async function everyMatch(db: Db, filters: Filter[]): Promise<Filter["test"]> {
  const lead = await rarest(db, filters, { by: "seq", direction: "asc" });
  if (!lead?.sources?.length) return allOf(filters);
  const listed: Filter = { test: sql`seq in (${sql.join(lead.sources, sql` union all `)})` };
  return allOf(filters.map((filter) => (filter === lead ? listed : filter)));
}

async function rarest(db: Db, filters: Filter[], walk: Walk): Promise<Filter | undefined> {
  const inOrder = (filter: Filter) => walk.by === "seq" && !filter.unordered;
  const candidates = filters.filter(({ sources }) => sources && sources.length <= MAX_SOURCES);
  if (candidates.length === 1 && candidates.every(inOrder)) return candidates[0];
  let best: Filter | undefined;
  let lowest = Number.POSITIVE_INFINITY;
  for (const filter of candidates) {
    let sum = 0;
    for (const source of filter.sources ?? []) {
      if (sum < lowest) sum += await density(db, source, inOrder(filter) ? walk.direction : undefined);
    }
    if (sum < lowest) [best, lowest] = [filter, sum];
    if (lowest <= FEW * Number.EPSILON) break;
  }
  return best;
}

/** The share of notes that a source lists where the walk begins. A long one that would need sorting is of no use. */
async function density(db: Db, source: Source, direction: Walk["direction"] | undefined): Promise<number> {
  const order = direction ? sql`order by note_seq ${sql.raw(direction)}` : sql``;
  const { rows } = await sql<{ size: number; span: number }>`
    select count(*) as size, max(note_seq) - min(note_seq) + 1 as span
    from (select note_seq from (${source}) listed ${order} limit ${SAMPLE}) sample`.execute(db);
  const { size = 0, span = 1 } = rows[0] ?? {};
  if (size < SAMPLE) return size * Number.EPSILON;
  return direction ? size / span : Number.POSITIVE_INFINITY;
}
