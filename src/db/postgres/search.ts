import { type RawBuilder, sql } from "kysely";
import type { SearchIndex } from "../dialect.ts";
import { fold } from "../search-words.ts";

/** A `tsvector` keeps at most 256 positions of a word, so a text is indexed in passages no longer than that. */
const PASSAGE_WORDS = 256;
/** Passages overlap by this much, so a phrase up to this length is whole in one. A longer one is sought in pieces. */
const PHRASE_WORDS = 32;
/** Indexing takes up to 2 s a megabyte. So slices are stored as they are, and indexed this many passages at a time without the write lock. */
const PASSAGES_AT_ONCE = 16;

/** As on SQLite: Porter's stems, and no stop words. */
const SET_UP = [
  "create text search dictionary tandem (template = snowball, language = porter)",
  "create text search configuration tandem (parser = default)",
  "alter text search configuration tandem add mapping for asciiword, word, numword, uint, sfloat with tandem",
  "create table note_search (note_seq bigint not null, words tsvector, unindexed text)",
  "create index note_search_by_note on note_search (note_seq)",
  "create index note_search_by_words on note_search using gin (words)",
  "create index note_search_unindexed on note_search (note_seq) where unindexed is not null",
];

export const postgresSearch: SearchIndex = {
  setUp: SET_UP.map((statement) => sql.raw(statement)),
  setUpSlices: [],
  add: (noteSeq, words) => insert(noteSeq, words, sql`to_tsvector('tandem', passage)`),
  addSlice: (noteSeq, _number, words) => [insert(noteSeq, words, sql`null, passage`)],
  async catchUp(db) {
    const { numAffectedRows } =
      await sql`update note_search set words = to_tsvector('tandem', unindexed), unindexed = null
      where ctid = any(array(
        select ctid from note_search where unindexed is not null
        order by note_seq limit ${sql.lit(PASSAGES_AT_ONCE)} for update skip locked
      ))`.execute(db);
    return Boolean(numAffectedRows);
  },
  remove: (noteSeq) => sql`delete from note_search where note_seq = ${noteSeq}`,
  removeSlices: () => [],
  matching(phrases) {
    const pieces = phrases.flatMap((phrase) => runsOf(phrase, PHRASE_WORDS, 1));
    const selects = (pieces.length > 0 ? pieces : [""]).map((piece) =>
      holding(sql`phraseto_tsquery('tandem', ${piece})`),
    );
    return { whole: sql`select note_seq from (${sql.join(selects, sql` intersect `)}) found` };
  },
  starting(start, words) {
    const query = [`'${start}':*`, ...words.map((word) => `'${word}'`)].join(" | ");
    return { whole: holding(sql`to_tsquery('tandem', ${query})`) };
  },
};

function insert(noteSeq: number, words: string, columns: RawBuilder<unknown>): RawBuilder<unknown> {
  const passages = runsOf(words, PASSAGE_WORDS, PHRASE_WORDS);
  return sql`insert into note_search select ${noteSeq}, ${columns} from unnest(${passages}::text[]) passage`;
}

function holding(query: RawBuilder<unknown>): RawBuilder<unknown> {
  return sql`select distinct note_seq from note_search where words @@ ${query}
    or unindexed is not null and to_tsvector('tandem', unindexed) @@ ${query}`;
}

/** Case and accents are folded here, since what the server does with them depends on its locale. */
function runsOf(text: string, length: number, overlap: number): string[] {
  const words = fold(text).split(/ +/);
  const step = length - overlap;
  const count = Math.max(1, Math.ceil((words.length - overlap) / step));
  return Array.from({ length: count }, (_, run) => words.slice(run * step, run * step + length).join(" "));
}
