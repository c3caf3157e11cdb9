import { type RawBuilder, sql } from "kysely";
import type { Db } from "./database.ts";

/** These scripts put no spaces between words, so each character is indexed as one, and found as part of a phrase. */
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]/gu;
const PHRASE_OR_WORD = /"[^"]*"|[^\s"]+/g;
const NOT_WORDS = /[^\p{L}\p{N}\p{M} ]+/gu;

/** Full-text search, on SQLite's FTS5. The index holds no second copy of the text. */
export async function createSearchIndex(db: Db): Promise<void> {
  await sql`create virtual table note_search using fts5(
    text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
  )`.execute(db);
}

export async function addToSearch(db: Db, noteSeq: number, text: string): Promise<void> {
  await sql`insert into note_search (rowid, text) values (${noteSeq}, ${wordsOf(text)})`.execute(db);
}

export async function removeFromSearch(db: Db, noteSeq: number): Promise<void> {
  await sql`delete from note_search where rowid = ${noteSeq}`.execute(db);
}

/** Selects the `note_seq` of notes that hold each word and quoted phrase. Nothing else in `text` is syntax. */
export function notesMatching(text: string): RawBuilder<unknown> {
  const phrases = (text.match(PHRASE_OR_WORD) ?? []).map(wordsOf).filter(Boolean);
  return sql`select rowid as note_seq from note_search where note_search match ${`"${phrases.join('" "')}"`}`;
}

function wordsOf(text: string): string {
  return text.replace(UNSPACED, " $& ").replace(NOT_WORDS, " ").trim();
}
