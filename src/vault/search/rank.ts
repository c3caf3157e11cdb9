import { setImmediate as nextTurn } from "node:timers/promises";
import { TandemError } from "../../core/errors.ts";
import type { NoteQuery } from "../../core/ports/vault.ts";
import type { Named } from "../../db/search-names.ts";
import type { Passage, Weighted } from "./passage.ts";
import { inWholeNote, rarity, type Scored, scoreNote } from "./score.ts";
import { parseSearch, type Search, type Term } from "./terms.ts";

/** How many notes are listed for one term. */
export const LISTED = 1000;
/** How much text one ranking reads. Once that is spent, a note is judged by its names and its preview. */
const READ_BYTES = 20 * 2 ** 20;
/** A note of up to this size is always read. */
const SMALL_BYTES = 2 ** 15;
/** The daemon does other work after scoring this much. */
const TURN_LENGTH = 2 ** 17;

export interface Candidate {
  /** Differs between notes, and is greater for a newer one. */
  order: number | string;
  bytes: number;
}

/**
 * The notes that pass a query's filters and limits. Every list and count covers these alone, so notes that the caller
 * cannot see affect neither what is found nor its order. A list has at most `LISTED` notes.
 */
export interface Collection<Item extends Candidate> {
  /** How many of the candidates are read and scored. A search gives no more than these. */
  readonly scored: number;
  /** How many notes there are, roughly. */
  size(): Promise<number>;
  /** Notes that hold all of the terms in their text or path. */
  holding(terms: Term[]): Promise<Item[]>;
  /** Notes that have one of `nameKeys`, or with `isPrefix` one that begins so. */
  named(key: string, isPrefix: boolean): Promise<Item[]>;
  /** Each note, with its preview as its content unless it is among `whole`. */
  read(items: Item[], whole: Set<Item>): Promise<Map<Item, Named>>;
}

export type Ranked<Item> = Passage & { item: Item };

/** The search of a query that asks for ranking. Refuses a mix of parameters that has no meaning. */
export function rankedSearchOf({ sort, search = "", prefix, cursor }: NoteQuery): Search | undefined {
  const refuse = (message: string) => new TandemError("invalid_request", message);
  if (sort !== "relevance") {
    if (prefix && search.trim()) throw refuse('"prefix" is for a ranked search. Set "sort" to relevance, or drop it.');
    return undefined;
  }
  if (!search.trim()) throw refuse('Sorting by relevance needs words to rank by. Add "search", or drop "sort".');
  if (cursor !== undefined) throw refuse('A ranked search has no "cursor". Drop it, and page with "offset".');
  return parseSearch(search, prefix);
}

/** A page of the best notes of the first collection, followed by those of the next. */
export async function rankedPage<Item extends Candidate>(
  collections: Iterable<Collection<Item>> | AsyncIterable<Collection<Item>>,
  search: Search,
  { offset, limit }: { offset: number; limit: number },
): Promise<Ranked<Item>[]> {
  const ranked: Ranked<Item>[] = [];
  for await (const collection of search.terms.length > 0 ? collections : []) {
    ranked.push(...(await rank(collection, search)));
    if (ranked.length >= offset + limit) break;
  }
  return ranked.slice(offset, offset + limit);
}

/** An index only proposes notes. Their order comes from this code, and so is the same on every database. */
async function rank<Item extends Candidate>(collection: Collection<Item>, search: Search): Promise<Ranked<Item>[]> {
  const { terms, items } = await shortlist(collection, search);
  if (items.length === 0) return [];
  const whole = new Set<Item>();
  let unspent = READ_BYTES;
  for (const item of items) {
    if (item.bytes > Math.max(unspent, SMALL_BYTES)) continue;
    whole.add(item);
    unspent -= item.bytes;
  }
  const scored: (Scored & { item: Item })[] = [];
  let sinceTurn = 0;
  for (const [item, note] of await collection.read(items, whole)) {
    if (note.content.length > TURN_LENGTH) await nextTurn();
    const result = scoreNote(note, terms, search.title);
    // An index may propose a note for a word that only resembles the term.
    if (result.score > 0 || item.bytes > SMALL_BYTES) scored.push({ ...result, item });
    sinceTurn += note.content.length;
    if (sinceTurn > TURN_LENGTH) sinceTurn = await nextTurn(0);
  }
  return scored
    .sort((one, other) => other.exactness - one.exactness || other.score - one.score || newer(one.item, other.item))
    .map(({ item, passage, matches }) => ({ item, passage, matches }));
}

/** Weighs the terms, and picks the notes worth reading by which of the terms they have. */
async function shortlist<Item extends Candidate>(collection: Collection<Item>, search: Search) {
  const found = new Map<Item["order"], { item: Item; inText: Set<Term>; inName: Set<Term>; isExact?: boolean }>();
  const entries = (items: Item[]) =>
    items.map((item) => {
      const entry = found.get(item.order) ?? { item, inText: new Set<Term>(), inName: new Set<Term>() };
      found.set(item.order, entry);
      return entry;
    });
  const listHolders = async (terms: Term[]) => {
    const holders = entries(await collection.holding(terms));
    for (const { inText } of holders) for (const term of terms) inText.add(term);
    return holders;
  };

  const counts = new Map<Term, { notes: number; names: number }>();
  for (const term of search.terms) {
    const holders = await listHolders([term]);
    const key = term.isPrefix ? term.text : term.stems.slice(0, 2).join("");
    const named = entries(await collection.named(key, term.isPrefix));
    for (const { inName } of named) inName.add(term);
    counts.set(term, { notes: new Set([...holders, ...named]).size, names: named.length });
  }
  for (const entry of entries(await collection.named(search.title, false))) entry.isExact = true;

  // A list that was cut off has only the newest notes. An older one is found by the words that it has besides.
  const countOf = (term: Term) => counts.get(term)?.notes ?? 0;
  const present = search.terms.filter(countOf).sort((one, other) => countOf(one) - countOf(other));
  const [rarest, ...others] = present;
  const cutOff = others.filter((term) => countOf(term) >= LISTED);
  if (rarest) for (const term of cutOff) await listHolders([rarest, term]);
  if (cutOff.length > 0 && present.length > 2) await listHolders(present);

  const total = present.length > 1 ? await collection.size() : LISTED;
  const weight = (term: Term) => rarity(countOf(term), total);
  const nameWeight = (term: Term) => rarity(counts.get(term)?.names ?? 0, total);
  const sum = (some: Set<Term>, of: typeof weight) => [...some].reduce((before, term) => before + of(term), 0);
  const terms: Weighted[] = search.terms.map((term) => ({
    ...term,
    weight: weight(term),
    nameWeight: nameWeight(term),
  }));
  const items = Array.from(found.values(), ({ item, inText, inName, isExact = false }) => ({
    item,
    isExact,
    estimate: sum(inText, weight) * (1 + inWholeNote(1, item.bytes) / 4) + 2 * sum(inName, nameWeight),
  }))
    .sort((one, other) => +other.isExact - +one.isExact || other.estimate - one.estimate || newer(one.item, other.item))
    .slice(0, collection.scored)
    .map(({ item }) => item);
  return { terms, items };
}

const newer = (one: Candidate, other: Candidate) => (one.order > other.order ? -1 : 1);
