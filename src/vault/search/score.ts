import { type Named, noteNames, titleKey } from "../../db/search-names.ts";
import { wordsIn } from "../../db/search-words.ts";
import { bestPassage, countHits, hitsIn, type Passage, type Weighted } from "./passage.ts";

/** What a term adds from each place, as a multiple of its weight. Once in the best passage adds 1. */
const WORTH = { title: 1.5, tag: 0.75, folder: 0.4, wholeNote: 0.25 };
/** A note of this many bytes counts as neither short nor long. */
const USUAL_BYTES = 1000;

export interface Scored extends Passage {
  /** 2 if the search is the file's name, 1 if it is the first heading or an alias. It outranks any score. */
  exactness: number;
  score: number;
}

/** BM25's inverse document frequency, for a term that `holders` of `total` notes have. */
export const rarity = (holders: number, total: number) =>
  Math.log(1 + (Math.max(total - holders, 0) + 0.5) / (holders + 0.5));

/** BM25's share of a term's weight, for `count` occurrences in a note of that size. */
export const inWholeNote = (count: number, bytes: number) =>
  (2.2 * count) / (count + 1.2 * (0.25 + (0.75 * bytes) / USUAL_BYTES));

export function scoreNote(note: Named, terms: Weighted[], title: string): Scored {
  const { passage, matches, hits, score: passageScore } = bestPassage(note.content, terms);
  let score = passageScore;
  for (const [{ weight }, count] of countHits(hits))
    score += WORTH.wholeNote * weight * inWholeNote(count, note.content.length);

  const { titles, tags, folder } = noteNames(note);
  const inNames = new Map<Weighted, number>();
  const credit = (name: string, worth: (term: Weighted) => number) => {
    const words = wordsIn(name);
    const found = hitsIn(words, terms);
    // A name that the search covers says more than one that it touches.
    const covered = Math.min(1, found.reduce((sum, { first, last }) => sum + last - first + 1, 0) / words.length);
    for (const { term, strength } of found)
      inNames.set(term, Math.max(inNames.get(term) ?? 0, worth(term) * strength * (0.5 + covered / 2)));
  };
  for (const name of titles) credit(name, (term) => WORTH.title * term.nameWeight);
  for (const name of tags) credit(name, (term) => WORTH.tag * term.nameWeight);
  credit(folder, (term) => WORTH.folder * term.weight);
  for (const worth of inNames.values()) score += worth;

  const exact = titles.findIndex((name) => titleKey(name) === title);
  return { passage, matches, score, exactness: exact < 0 ? 0 : exact === 0 ? 2 : 1 };
}
