import { titleKey } from "../../db/search-names.ts";
import { fold, isUnspaced, stem, wordsIn } from "../../db/search-words.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { isCommon } from "./common-words.ts";

/** Each term takes statements of its own. Words past these are left out. */
const MAX_TERMS = 24;
const UNSPACED_RUN = /([\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}ー]+)/u;

/** One word of a search. */
export interface Term {
  /** As it was typed, but folded. */
  text: string;
  /** One stem, or each character of a Chinese or Japanese word. */
  stems: string[];
  /** Whether it also matches the start of a word. */
  isPrefix: boolean;
}

export interface Search {
  terms: Term[];
  /** The quoted phrases, as a plain search. Empty if there are none. */
  required: string;
  /** The `titleKey` of a note that is called just this. */
  title: string;
}

/** Reads what was typed. With `prefix`, the last word is unfinished unless a space or a sign follows it. */
export function parseSearch(text: string, prefix = false): Search {
  const words = splitWords(text);
  const last = words.at(-1) ?? "";
  const unfinished = prefix && fold(text).endsWith(last) && !isUnspaced(last) ? last : undefined;
  const telling = words.filter((word) => !isCommon(word) || word === unfinished);
  const terms = new Map<string, Term>();
  for (const word of telling.length > 0 ? telling : words) {
    const stems = wordsIn(word).map((part) => stem(part.text));
    const key = stems.join(" ");
    if (!terms.get(key)?.isPrefix) terms.set(key, { text: word, stems, isPrefix: word === unfinished });
  }
  const phrases = text.match(/"[^"]*"/g)?.filter((phrase) => wordsIn(phrase).length > 0) ?? [];
  const required = phrases.join(" ");
  requireAtMost(MAX.quotedWords, wordsIn(required).length, "quoted words in a ranked search", "Quote fewer.");
  return { terms: [...terms.values()].slice(0, MAX_TERMS), required, title: titleKey(text) };
}

/** Only a search is split by dictionary. In a note its words are sought as runs of characters, however that would be split. */
function splitWords(text: string): string[] {
  return text.split(UNSPACED_RUN).flatMap((part, index) => {
    if (index % 2 === 0) return wordsIn(part).map((word) => word.text);
    const segments = new Intl.Segmenter("ja", { granularity: "word" }).segment(part);
    return Array.from(segments, ({ segment }) => segment);
  });
}
