import { sql } from "kysely";
import { callsOf } from "../../core/worker-calls.ts";
import type { SearchIndex } from "../dialect.ts";
import type { mergeSlices } from "./merge.ts";

const inWorker = callsOf<{ mergeSlices: typeof mergeSlices }>("sqlite-worker");

/** The index holds no second copy of the text. */
const FTS5 = sql`fts5(
      text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
    )`;

const MAX_SLICES = 4096;
const MERGE_IS_DUE = sql`insert or ignore into note_search_merge_due values (1)`;

const rowOf = (noteSeq: number, slice: number) => BigInt(noteSeq * MAX_SLICES + slice);
const slicesWith = (query: string) =>
  sql`select distinct rowid / ${sql.lit(MAX_SLICES)} as note_seq from note_search_slices where note_search_slices match ${query}`;
const notesWith = (query: string) => sql`select rowid as note_seq from note_search where note_search match ${query}`;

/** FTS5. A short note is one row, so the index lists those in order. Slices of long ones have a table of their own. */
export const sqliteSearch: SearchIndex = {
  setUp: [sql`create virtual table note_search using ${FTS5}`],
  setUpSlices: [
    sql`create virtual table note_search_slices using ${FTS5}`,
    // A merge moves all the places of one word at once, which can take seconds, so it is left to `catchUp`.
    sql`insert into note_search_slices (note_search_slices, rank) values ('automerge', 0), ('crisismerge', 1000)`,
    sql`create table note_search_merge_due (is_due integer primary key)`,
  ],
  add: (noteSeq, words) => sql`insert into note_search (rowid, text) values (${noteSeq}, ${words})`,
  addSlice: (noteSeq, number, words) => [
    sql`insert into note_search_slices (rowid, text) values (${rowOf(noteSeq, number)}, ${words})`,
    MERGE_IS_DUE,
  ],
  remove: (noteSeq) => sql`delete from note_search where rowid = ${noteSeq}`,
  removeSlices: (noteSeq) => [
    sql`delete from note_search_slices where rowid >= ${rowOf(noteSeq, 0)} and rowid < ${rowOf(noteSeq + 1, 0)}`,
    MERGE_IS_DUE,
  ],
  async catchUp(db) {
    const ifDue = sql<{
      file: string;
    }>`select file from note_search_merge_due, pragma_database_list where name = 'main'`;
    const [due] = (await ifDue.execute(db)).rows;
    // The connection is held, since a write on it would block this thread until the other had committed.
    if (due) await db.connection().execute(() => inWorker("mergeSlices", due.file));
    return due !== undefined;
  },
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
