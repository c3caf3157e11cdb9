import { wordsIn } from "../../../src/db/search-words.ts";
import { countHits, hitsIn } from "../../../src/vault/search/passage.ts";
import { parseSearch } from "../../../src/vault/search/terms.ts";

const [K1, B] = [1.2, 0.75];

/**
 * Plain BM25 on whole notes, as a function from a question to paths. To be fair, it has Tandem's stems, common words
 * and splitting of Chinese and Japanese, and a note's text includes its path, aliases and tags.
 */
export function plainBm25(notes) {
  const texts = notes.map(({ path, tags, metadata, content }) =>
    wordsIn([path, ...tags, ...(metadata.aliases ?? []), content].join("\n")),
  );
  const average = texts.reduce((sum, words) => sum + words.length, 0) / texts.length;
  return (question) => {
    const { terms } = parseSearch(question);
    const counts = texts.map((words) => countHits(hitsIn(words, terms)));
    const scores = notes.map(({ path }) => ({ path, score: 0 }));
    for (const term of terms) {
      const holders = counts.filter((count) => count.has(term)).length;
      const idf = Math.log(1 + (notes.length - holders + 0.5) / (holders + 0.5));
      for (const [index, words] of texts.entries()) {
        const count = counts[index].get(term) ?? 0;
        scores[index].score += (idf * count * (K1 + 1)) / (count + K1 * (1 - B + (B * words.length) / average));
      }
    }
    return scores
      .filter(({ score }) => score > 0)
      .sort((one, other) => other.score - one.score)
      .map(({ path }) => path);
  };
}
