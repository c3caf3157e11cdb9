import { sql } from "kysely";
import { type NoteQuery, TAGS } from "../../core/ports/vault.ts";
import type { Db } from "../../db/database.ts";
import { notesMatching, notesWithPrefix } from "../../db/search.ts";
import { NAME_FACET } from "../../db/search-names.ts";
import { type Candidate, type Collection, LISTED } from "../search/rank.ts";
import type { Search, Term } from "../search/terms.ts";
import { ORDINARY, TAG } from "./facets.ts";
import { amongAll, either, type Filter, facetIn, facetStartsWith, listedBy, not } from "./filters.ts";
import { findMatches, type Match } from "./plan.ts";
import { decodeHead } from "./rows.ts";

const SCORED = 200;
/** Counting stops at `LISTED`, and a collection that has so many is taken to have this many. */
const LARGE = 5 * LISTED;
const NEWEST_FIRST = { by: "seq", direction: "desc" } as const;

type Item = Candidate & Match;

/** The notes that pass `filters`, for a ranked search: first people's own, and then Tandem's messages and threads. */
export async function* collectionsOf(db: Db, filters: Filter[], { tag = [] }: NoteQuery, { required }: Search) {
  const written = either([facetIn(ORDINARY.name, [ORDINARY.value]), facetIn(TAG, [TAGS.definition, TAGS.job])]);
  const isForMessages = tag.length > 0 && tag.every((one) => one.startsWith(TAGS.message));
  for (const kind of isForMessages ? [[]] : [[written], [not(written)]]) {
    const all = [...filters, ...kind];
    yield collection(db, required ? [await withPhrases(db, all, required)] : all);
  }
}

/** Phrases are costly to find, so that is done once and not for each term. */
async function withPhrases(db: Db, filters: Filter[], phrases: string): Promise<Filter> {
  const matches = await findMatches(db, [listedBy(notesMatching(db, phrases)), ...filters], NEWEST_FIRST, LARGE);
  const seqs = sql.raw([0, ...matches.map(({ seq }) => seq)].join());
  return {
    test: sql`(seq + 0) in (${seqs})`,
    sources: [sql`select seq as note_seq from notes where seq in (${seqs})`],
  };
}

function collection(db: Db, filters: Filter[]): Collection<Item> {
  async function list(...more: Filter[]): Promise<Item[]> {
    const matches = await findMatches(db, [...more, ...filters], NEWEST_FIRST, LISTED);
    return matches.map((match) => ({ ...match, order: match.seq, bytes: match.content_bytes }));
  }

  function holds({ text, isPrefix }: Term): Filter {
    // One letter begins too many words to list.
    if (!isPrefix || text.length < 2) return listedBy(notesMatching(db, text));
    const { whole, sliced } = notesWithPrefix(db, text);
    return either([whole, ...(sliced ? [sliced] : [])].map(amongAll));
  }

  return {
    scored: SCORED,
    size: () => list().then(({ length }) => (length < LISTED ? length : LARGE)),
    holding: (terms) => list(...terms.map(holds)),
    named: (key, isPrefix) => list(isPrefix ? facetStartsWith(NAME_FACET, key) : facetIn(NAME_FACET, [key])),
    async read(items, whole) {
      const bySeq = new Map(items.map((item) => [item.seq, item]));
      const wholeSeqs = sql.join([0, ...Array.from(whole, ({ seq }) => seq)]);
      const rows = await db
        .selectFrom("notes")
        .selectAll()
        .select(
          sql<string>`case when seq in (${wholeSeqs})
            then (select content from note_contents where note_seq = seq) else preview end`.as("text"),
        )
        .where("seq", "in", [...bySeq.keys()])
        .execute();
      return new Map(
        rows.flatMap((row) => {
          const item = bySeq.get(row.seq);
          return item ? [[item, { ...decodeHead(row), content: JSON.parse(row.text) }] as const] : [];
        }),
      );
    },
  };
}
