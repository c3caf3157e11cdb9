import type { Db } from "./database.ts";
import { isPostgres, type Matches } from "./dialect.ts";
import { postgresSearch } from "./postgres/search.ts";
import { UNSPACED } from "./search-words.ts";
import { sqliteSearch } from "./sqlite/search.ts";

/** The most letters of an ending, such as "-ization", that stemming takes off, and the fewest that it leaves. */
const [LONGEST_ENDING, SHORTEST_STEM] = [7, 3];
const PHRASE_OR_WORD = /"[^"]*"|[^\s"]+/g;
const NOT_WORDS = /[^\p{L}\p{N}\p{M} ]+/gu;

const indexOf = (db: Db) => (isPostgres(db) ? postgresSearch : sqliteSearch);

export async function createSearchIndex(db: Db): Promise<void> {
  for (const statement of indexOf(db).setUp) await statement.execute(db);
}

export async function createSliceIndex(db: Db): Promise<void> {
  for (const statement of indexOf(db).setUpSlices) await statement.execute(db);
}

export async function addToSearch(db: Db, noteSeq: number, text: string): Promise<void> {
  await indexOf(db).add(noteSeq, wordsOf(text)).execute(db);
}

export async function addSliceToSearch(db: Db, noteSeq: number, number: number, text: string): Promise<void> {
  for (const statement of indexOf(db).addSlice(noteSeq, number, wordsOf(text))) await statement.execute(db);
}

export async function removeFromSearch(db: Db, noteSeq: number, { hasSlices }: { hasSlices: boolean }): Promise<void> {
  const { remove, removeSlices } = indexOf(db);
  for (const statement of [remove(noteSeq), ...(hasSlices ? removeSlices(noteSeq) : [])]) await statement.execute(db);
}

/** Does what the writes of slices have put off. Until then, searches are only slower. */
export async function catchUpSearch(db: Db): Promise<void> {
  while (await indexOf(db).catchUp(db));
}

/** Selects the `note_seq` of notes that hold each word and quoted phrase. Nothing else in `text` is syntax. */
export function notesMatching(db: Db, text: string): Matches {
  return indexOf(db).matching((text.match(PHRASE_OR_WORD) ?? []).map(wordsOf).filter(Boolean));
}

/**
 * Selects the `note_seq` of notes with a word that begins with `start`, and of some more. The index has only stems, so
 * "runni" must also find "run", and "hopi" must find "hope".
 */
export function notesWithPrefix(db: Db, start: string): Matches {
  const stems: string[] = [];
  for (let end = Math.max(SHORTEST_STEM, start.length - LONGEST_ENDING); end < start.length; end++) {
    const kept = start.slice(0, end);
    if (/^[a-z]+$/.test(kept)) stems.push(kept, ...(start[end] === "i" ? [`${kept}e`] : []));
  }
  return indexOf(db).starting(wordsOf(start), stems);
}

function wordsOf(text: string): string {
  return text.replace(UNSPACED, " $& ").replace(NOT_WORDS, " ").trim();
}
