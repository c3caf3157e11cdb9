import pLimit from "p-limit";
import type { z } from "zod";
import { parse } from "../../core/parse.ts";
import type { ListedNote, NotePage, NoteQuery, TagDeclaration, Vault, VaultView } from "../../core/ports/vault.ts";
import { fitPage, MAX } from "../capacity.ts";
import { decodeCursor, encodeCursor } from "../embedded/query.ts";
import { noteQuery } from "../input.ts";
import { canRead } from "../limits-rules.ts";
import { rankedPage, rankedSearchOf } from "../search/rank.ts";
import type { Search } from "../search/terms.ts";
import { withDescendants } from "../tags.ts";
import { remoteCollections } from "./collections.ts";
import { getById, listAll, listed, listPage, listPages } from "./listing.ts";
import { matcherFor } from "./matching.ts";
import type { Wire } from "./wire.ts";

const READS_AT_ONCE = 8;

const changedAt = (note: ListedNote) => Date.parse(note.updatedAt);

/** Queries that give the same answers whatever the vault's version, and whatever it makes of a token's limits. */
export function remoteQueries(
  wire: Wire,
  declaredTags: () => Promise<TagDeclaration[]>,
): Pick<Vault, "query" | "count"> {
  /** In the order of creation, and at least `enough` if there are so many. */
  async function find(query: NoteQuery, view: VaultView, enough: number, since?: number): Promise<ListedNote[]> {
    const declared = query.tag || query.exclude_tag ? await declaredTags() : [];
    const matches = matcherFor(query, declared);
    const tags = query.tag?.length ? withDescendants(query.tag, declared) : view.tags;
    const { path, path_prefix, sort, search } = query;
    const narrowing = {
      path,
      path_prefix,
      sort,
      "meta[updated_at][gte]": since ? new Date(since).toJSON() : undefined,
    };
    const found: ListedNote[] = [];
    for await (const page of search?.trim() ? [await searched(tags, search, sort)] : listPages(wire, tags, narrowing)) {
      found.push(...page.filter((note) => canRead(view, note) && matches(note)));
      if (found.length >= enough) break;
    }
    return found;
  }

  /** A vault ranks its hits and gives them all at once. In quotes, no word is taken for its search syntax. */
  async function searched(tags: string[] | undefined, text: string, sort: NoteQuery["sort"]): Promise<ListedNote[]> {
    const phrases = (text.match(/"[^"]*"|[^\s"]+/g) ?? []).filter((phrase) => /[\p{L}\p{N}]/u.test(phrase));
    const search = phrases.map((phrase) => `"${phrase.replace(/["\p{Cc}]/gu, " ").trim()}"`).join(" ");
    const hits = search ? await listPage(wire, tags, { search, limit: MAX.pageNotes }) : [];
    hits.sort((one, other) => one.createdAt.localeCompare(other.createdAt));
    return sort === "desc" ? hits.reverse() : hits;
  }

  async function withContent(notes: ListedNote[], view: VaultView): Promise<ListedNote[]> {
    const wanted = fitPage(notes, ({ byteSize }) => byteSize, {});
    const whole = await pLimit(READS_AT_ONCE).map(wanted, ({ id }) => getById(wire, id));
    return whole.flatMap((note, at) => (note && canRead(view, note) ? [{ ...wanted[at], ...listed(note) }] : []));
  }

  async function findRanked(query: z.output<typeof noteQuery>, view: VaultView, ranked: Search): Promise<ListedNote[]> {
    const read = async (notes: ListedNote[]) =>
      (await withContent(notes, view)).map(({ id, content = "" }) => ({ id, content }));
    const remote = { find: (search: string) => find({ ...query, search, sort: "desc" }, view, Infinity), read };
    const page = await rankedPage(await remoteCollections(remote, ranked), ranked, query);
    return page.map(({ item, ...found }) => ({ ...item.note, ...found }));
  }

  return {
    async query(input, view = {}): Promise<NotePage> {
      const query = parse(noteQuery, input, "The query");
      const { offset, limit, include_content } = query;
      const filled = async (notes: ListedNote[]) => (include_content ? withContent(notes, view) : notes);
      const bytesOf = (note: ListedNote) => (include_content ? note.byteSize : 0);

      async function pageOf(notes: ListedNote[]): Promise<NotePage> {
        const page = fitPage(notes, bytesOf, input);
        return { notes: await filled(page), ...(page.length < notes.length && { nextOffset: offset + page.length }) };
      }

      const ranked = rankedSearchOf(query);
      if (ranked) return pageOf(await findRanked(query, view, ranked));
      if (query.sort === "updated" && query.cursor === undefined) {
        // Not every version can sort by change, so all are listed.
        const notes = await find({ ...query, sort: "desc" }, view, Infinity);
        notes.sort((one, other) => changedAt(other) - changedAt(one));
        return pageOf(notes.slice(offset, offset + limit));
      }
      if (query.cursor === undefined)
        return pageOf((await find(query, view, offset + limit)).slice(offset, offset + limit));
      const after = decodeCursor(query);
      const later = (await find(query, view, Infinity, after)).filter((note) => changedAt(note) > after);
      later.sort((one, other) => changedAt(one) - changedAt(other));
      const page = fitPage(later.slice(0, limit), bytesOf, { maxBytes: input.maxBytes ?? MAX.pageBytes });
      // The cursor is a time, so a page ends after all the notes that were changed in its last millisecond.
      const last = page.map(changedAt).at(-1) ?? after;
      const notes = await filled(later.filter((note) => changedAt(note) <= last));
      return { notes, nextCursor: encodeCursor(last, query) };
    },

    async count(view = {}) {
      const notes = (await listAll(wire, view.tags)).filter((note) => canRead(view, note));
      const tags = new Map<string, number>();
      for (const tag of notes.flatMap((note) => note.tags)) tags.set(tag, (tags.get(tag) ?? 0) + 1);
      return { notes: notes.length, tags };
    },
  };
}
