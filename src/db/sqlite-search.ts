import { sql } from "kysely";
import type { SearchIndex } from "./dialect.ts";

/** FTS5. The index holds no second copy of the text. */
export const sqliteSearch: SearchIndex = {
  setUp: [
    sql`create virtual table note_search using fts5(
      text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
    )`,
  ],
  add: (noteSeq, words) => sql`insert into note_search (rowid, text) values (${noteSeq}, ${words})`,
  remove: (noteSeq) => sql`delete from note_search where rowid = ${noteSeq}`,
  matching: (phrases) =>
    sql`select rowid as note_seq from note_search where note_search match ${`"${phrases.join('" "')}"`}`,
  starting(start, words) {
    const query = [`"${start}" *`, ...words.map((word) => `"${word}"`)].join(" OR ");
    return sql`select rowid as note_seq from note_search where note_search match ${query}`;
  },
};
