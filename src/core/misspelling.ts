import { distance } from "fastest-levenshtein";

const lettersOf = (word: string) => [...word].sort().join();

/** Whether someone who typed `typed` probably meant `word`. */
export function isMisspellingOf(typed: string, word: string): boolean {
  // Swapping two letters counts as two edits, and is the commonest slip of all.
  return distance(typed.slice(0, 64), word) <= (word.length > 6 ? 2 : 1) || lettersOf(typed) === lettersOf(word);
}
