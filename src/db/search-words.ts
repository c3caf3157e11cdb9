import { stemmer } from "stemmer";

/** These scripts put no spaces between words, so each character is indexed as one, and found as part of a phrase. */
export const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]/gu;
const WORD = new RegExp(`${UNSPACED.source}|[[\\p{L}\\p{N}\\p{M}]--${UNSPACED.source}]+`, "gv");
/** Anything longer is a key or encoded data, and has no ending. */
const STEMMED_LENGTH = 40;

export interface Word {
  /** As `fold` gives it. */
  text: string;
  start: number;
  end: number;
}

/** Drops case and the accents of Latin letters. */
export function fold(text: string): string {
  if (!/[^ -~\s]/.test(text)) return text.toLowerCase();
  return text
    .normalize("NFD")
    .replace(/(\p{Script=Latin})\p{M}+/gu, "$1")
    .normalize("NFC")
    .toLowerCase();
}

/** Splits text where the full-text indexes do. */
export function wordsIn(text: string): Word[] {
  return Array.from(text.matchAll(WORD), ({ 0: word, index }) => ({
    text: fold(word),
    start: index,
    end: index + word.length,
  }));
}

/** Porter's stem of a folded word, as both databases index it. */
export const stem = (word: string) => (word.length > STEMMED_LENGTH ? word : stemmer(word));

export const isUnspaced = (text: string) => text.search(UNSPACED) >= 0;
