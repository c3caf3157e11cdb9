import { fold, stem, type Word, wordsIn } from "../../db/search-words.ts";
import type { Term } from "./terms.ts";

const PASSAGE_WORDS = 40;
/** A passage is cut here even if it has few words. */
const PASSAGE_LENGTH = 600;
/** How many words before the first match are shown, at most. */
const LEAD_WORDS = 8;
/** Of a long note, only its most promising blocks are split into words. */
const BLOCK = { length: 1000, overlap: 200, kept: 6 };
/** What the start of a word counts for, against the whole word. */
const PREFIX_STRENGTH = 0.6;
/** What two words that follow each other as in the search add, as a share of the lighter one's weight. */
const ADJACENT = 0.2;

/** A term, and how much it tells: the rarer, the more. A word that many notes mention may still name only one. */
export type Weighted = Term & { weight: number; nameWeight: number };

/** Where a term occurs, counted in words. */
export interface Hit {
  term: Weighted;
  first: number;
  last: number;
  strength: number;
}

export interface Passage {
  passage: string;
  matches: [number, number][];
}

export function hitsIn(words: Word[], terms: Weighted[]): Hit[] {
  // A stem begins as its word does, and stemming is the costly step.
  const byInitial = Map.groupBy(terms, ({ text }) => text[0]);
  const hits: Hit[] = [];
  for (const [first, { text }] of words.entries()) {
    for (const term of byInitial.get(text[0]) ?? []) {
      const isWhole = term.stems.every((part, step) => isFormOf(words[first + step]?.text ?? "", part));
      if (!isWhole && !(term.isPrefix && text.startsWith(term.text))) continue;
      hits.push({ term, first, last: first + term.stems.length - 1, strength: isWhole ? 1 : PREFIX_STRENGTH });
    }
  }
  return hits;
}

/** What all forms of a word begin with. Stemming changes at most the last two letters of what it keeps. */
const rootOf = (stemmed: string) => stemmed.slice(0, Math.max(2, stemmed.length - 2));
const isFormOf = (word: string, stemmed: string) => word.startsWith(rootOf(stemmed)) && stem(word) === stemmed;

/** The stretch of a note that matches best, as plain text. Without a match it is the note's beginning. */
export function bestPassage(content: string, terms: Weighted[]): Passage & { score: number; hits: Hit[] } {
  const excerpt = excerptOf(content, terms);
  const read = (text: string) => {
    const words = wordsIn(text);
    return { text, words, hits: hitsIn(words, terms) };
  };
  const plain = read(withoutMarkup(excerpt));
  // A word may be only in the markup, such as a link's address.
  const marked = plain.hits.length === 0 ? read(oneSpaced(excerpt)) : plain;
  const { text, words, hits } = marked.hits.length > 0 ? marked : plain;
  const best = bestHits(hits, terms);
  return { ...show(text, words, best.hits), score: best.score, hits };
}

/** The hits that lie within one passage, and score the most together. */
export function bestHits(hits: Hit[], terms: Weighted[]): { score: number; hits: Hit[] } {
  let best = { score: 0, hits: [] as Hit[] };
  for (let from = 0, to = 0; from < hits.length; from++) {
    const end = (hits[from]?.first ?? 0) + PASSAGE_WORDS;
    while ((hits[to]?.first ?? end) < end) to++;
    const within = hits.slice(from, to);
    const score = scoreOf(within, terms);
    if (score > best.score) best = { score, hits: within };
    // Later passages have only some of these hits.
    if (to === hits.length) break;
  }
  return best;
}

/** How often each term occurs. */
export function countHits(hits: Hit[]): Map<Weighted, number> {
  const counts = new Map<Weighted, number>();
  for (const { term, strength } of hits) counts.set(term, (counts.get(term) ?? 0) + strength);
  return counts;
}

/** A word's repeats add less and less, so that a passage with more of the words wins. */
function scoreOf(hits: Hit[], terms: Weighted[]): number {
  let score = 0;
  for (const [{ weight }, count] of countHits(hits)) score += (weight * 1.4 * count) / (count + 0.4);
  const followed = new Set<Weighted>();
  for (const [index, { term, first }] of hits.entries()) {
    const before = hits[index - 1];
    if (!before || first - before.last > 2 || followed.has(term)) continue;
    if (terms[terms.indexOf(term) - 1] !== before.term) continue;
    followed.add(term);
    score += ADJACENT * Math.min(term.weight, before.term.weight);
  }
  return score;
}

function show(text: string, words: Word[], hits: Hit[]): Passage {
  const firstHit = hits[0]?.first ?? 0;
  let first = firstHit;
  const isNear = (word?: Word) => word && (words[firstHit]?.start ?? 0) - word.start < PASSAGE_LENGTH / 4;
  const beginsSentence = () => /[.!?]\s|[。！？]/.test(text.slice(words[first - 1]?.end, words[first]?.start));
  while (firstHit - first < LEAD_WORDS && isNear(words[first - 1]) && !beginsSentence()) first--;
  const start = words[first]?.start ?? 0;
  const next = words[Math.max(first + PASSAGE_WORDS, (hits.at(-1)?.last ?? 0) + LEAD_WORDS)];
  const passage = text
    .slice(start, Math.min(next?.start ?? text.length, start + PASSAGE_LENGTH))
    .replace(/[\uD800-\uDBFF]$/, "")
    .trimEnd();
  const matches: Passage["matches"] = [];
  for (const hit of hits) {
    const [from, to] = [(words[hit.first]?.start ?? 0) - start, (words[hit.last]?.end ?? 0) - start];
    const previous = matches.at(-1);
    if (from >= passage.length) break;
    if (previous && from <= previous[1]) previous[1] = Math.min(Math.max(previous[1], to), passage.length);
    else matches.push([from, Math.min(to, passage.length)]);
  }
  return { passage, matches };
}

/** A short note whole, and of a long one the blocks that seem to hold the most of the terms. */
function excerptOf(content: string, terms: Weighted[]): string {
  if (content.length <= BLOCK.length * (BLOCK.kept + 2)) return content;
  const probes = terms.map(({ stems, weight }) => {
    // Stemming may have put these endings there.
    const root = stems.join("").replace(/(?<=..)[ei]$|(?<=.b)le?$/, "");
    return { weight, root, atStart: new RegExp(/^\w/.test(root) ? `\\b${root}` : root) };
  });
  const blocks = [];
  for (let start = 0; start < content.length; start += BLOCK.length) {
    const folded = fold(content.slice(start, start + BLOCK.length + BLOCK.overlap));
    let weight = 0;
    for (const probe of probes) if (folded.includes(probe.root) && probe.atStart.test(folded)) weight += probe.weight;
    blocks.push({ start, weight });
  }
  const kept = blocks.sort((one, other) => other.weight - one.weight).slice(0, BLOCK.kept);
  const starts = kept.map(({ start }) => start).sort((one, other) => one - other);
  const parts = starts.map((start) => {
    const isContinued = starts.includes(start + BLOCK.length);
    const from = starts.includes(start - BLOCK.length) ? start : Math.max(0, start - BLOCK.overlap);
    const text = content.slice(from, start + BLOCK.length + (isContinued ? 0 : BLOCK.overlap));
    return isContinued ? text : `${text} … `;
  });
  return parts.join("").toWellFormed();
}

/** Drops the commonest Markdown. A parser would take far longer, and cannot read an excerpt. */
function withoutMarkup(markdown: string): string {
  return oneSpaced(
    markdown
      .replace(/!?\[\[(?:[^[\]|\n]*\|)?([^[\]|\n]*)\]\]/g, "$1")
      .replace(/!?\[([^[\]\n]*)\]\([^()\n]*\)/g, "$1")
      .replace(/^[ \t]*(?:(?:#{1,6}|>|[-*+]|\[[ xX]\])[ \t]+)+|^[-|: \t]{3,}$|^```.*/gm, "")
      .replace(/\*\*|~~|`/g, "")
      .replaceAll("|", " "),
  );
}

const oneSpaced = (text: string) => text.replace(/[\s\p{Cc}]+/gu, " ").trim();
