import { sql } from "kysely";
import type { SearchIndex } from "./dialect.ts";

/** The index holds no second copy of the text. */
const FTS5 = sql`fts5(
      text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
    )`;

const MAX_SLICES = 4096;
const SLICES_PER_DELETE = 16;

const rowOf = (noteSeq: number, slice: number) => BigInt(noteSeq * MAX_SLICES + slice);
const slicesWith = (query: string) =>
  sql`select distinct rowid / ${sql.lit(MAX_SLICES)} as note_seq from note_search_slices where note_search_slices match ${query}`;
const notesWith = (query: string) => sql`select rowid as note_seq from note_search where note_search match ${query}`;

/** FTS5. A short note is one row, so the index lists those in order. Slices of long ones have a table of their own. */
export const sqliteSearch: SearchIndex = {
  setUp: [sql`create virtual table note_search using ${FTS5}`],
  setUpSlices: [sql`create virtual table note_search_slices using ${FTS5}`],
  add: (noteSeq, words) => sql`insert into note_search (rowid, text) values (${noteSeq}, ${words})`,
  addSlice: (noteSeq, number, words) =>
    sql`insert into note_search_slices (rowid, text) values (${rowOf(noteSeq, number)}, ${words})`,
  remove: (noteSeq) => sql`delete from note_search where rowid = ${noteSeq}`,
  // FTS5 merges in proportion to the rows deleted since its last flush, so each of these few gets its own.
  removeSlices: (noteSeq, count) =>
    Array.from({ length: Math.ceil(count / SLICES_PER_DELETE) }, (_, step) => step * SLICES_PER_DELETE).flatMap(
      (first) => [
        sql`delete from note_search_slices
        where rowid >= ${rowOf(noteSeq, first)} and rowid < ${rowOf(noteSeq, first + SLICES_PER_DELETE)}`,
        sql`insert into note_search_slices (note_search_slices) values ('flush')`,
      ],
    ),
  matching(phrases) {
    const quoted = (phrases.length > 0 ? phrases : [""]).map((phrase) => `"${phrase}"`);
    // The words of a search may be in different slices.
    const inSlices = sql.join(quoted.map(slicesWith), sql` intersect `);
    return { whole: notesWith(quoted.join(" ")), sliced: sql`select note_seq from (${inSlices}) found` };
  },
  starting(start, words) {
    const query = [`"${start}" *`, ...words.map((word) => `"${word}"`)].join(" OR ");
    return { whole: notesWith(query), sliced: slicesWith(query) };
  },
};
