import { wordsIn } from "../db/search-words.ts";
import { bestHits, countHits, hitsIn } from "../vault/search/passage.ts";
import { parseSearch } from "../vault/search/terms.ts";

/** A long text around the passage that search would choose for a question, as it was written and with its cuts marked. */
export function excerpt(text: string, question: string, length: number): string {
  if (text.length <= length) return text;
  const words = wordsIn(text);
  const terms = parseSearch(question.replaceAll('"', " ")).terms.map((term) => ({ ...term, weight: 1, nameWeight: 0 }));
  const hits = hitsIn(words, terms);
  // A word that is all over the text says little about where to look.
  for (const [term, count] of countHits(hits)) term.weight = 1 / count;
  const best = bestHits(hits, terms).hits.toSorted((one, other) => other.term.weight - one.term.weight);
  const middle = words[best[0]?.first ?? 0]?.start ?? 0;
  const start = Math.max(0, Math.min(middle - Math.floor(length / 2), text.length - length));
  const end = start + length;
  return `${start > 0 ? "…" : ""}${text.slice(start, end).toWellFormed()}${end < text.length ? "…" : ""}`;
}
