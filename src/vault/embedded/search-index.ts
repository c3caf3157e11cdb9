import { setTimeout as sleep } from "node:timers/promises";
import type { RawBuilder, SqlBool } from "kysely";
import { TAGS } from "../../core/ports/vault.ts";
import { type Db, snapshot } from "../../db/database.ts";
import type { Scope } from "../../db/scope.ts";
import { transactIn } from "../../db/scoped-writes.ts";
import { addSliceToSearch, addToSearch, catchUpSearch, removeFromSearch } from "../../db/search.ts";
import type { NoteBody } from "../patch.ts";
import { loadNote } from "./rows.ts";

// A short note is indexed in the transaction that writes it. A long one would take seconds, so that transaction only
// lists it, and it is then indexed a slice at a time. A search first waits for the listed notes that it could find.

const SLICE_LENGTH = 2 ** 15;
/** Slices overlap by twice the longest search, so a phrase is whole in one. */
const OVERLAP = 2000;
/** A note that is being typed is not indexed after each key. */
const PAUSE_MS = 500;
/** A search goes ahead without a note that is rewritten this often while it waits. */
const MAX_ROUNDS = 3;
/** No other scope has this table, so a write of a long note never runs beside the indexing of a slice. */
const SCOPE: Scope = { tables: ["unindexed_notes"], lock: "search-index" };

/** A message's path is only its channel and id, and would make the channel's name find every message. */
function searchText({ path = "", content, tags }: NoteBody): string {
  return tags.includes(TAGS.message) ? content : `${path}\n${content}`;
}

const isLong = ({ content }: NoteBody) => content.length > SLICE_LENGTH;
/** Leaves room for any path, since a change of tags alone can add that to the text. */
const sliceCount = ({ content }: NoteBody) => Math.ceil((content.length + OVERLAP) / SLICE_LENGTH);

export async function indexNote(tx: Db, seq: number, note: NoteBody): Promise<void> {
  if (!isLong(note)) return addToSearch(tx, seq, searchText(note));
  await tx.insertInto("unindexed_notes").values({ note_seq: seq, slices_done: 0 }).execute();
}

export async function unindexNote(tx: Db, seq: number, note: NoteBody): Promise<void> {
  if (isLong(note)) await tx.deleteFrom("unindexed_notes").where("note_seq", "=", seq).execute();
  await removeFromSearch(tx, seq, { hasSlices: isLong(note) });
}

/** Fills an empty search index. */
export async function indexAllNotes(tx: Db): Promise<void> {
  await tx.deleteFrom("unindexed_notes").execute();
  for (const { seq } of await tx.selectFrom("notes").select("seq").execute())
    await indexNote(tx, seq, (await loadNote(tx, seq)).note);
}

/** Begins and ends between two words, so that half of one is never found as a word. */
function sliceOf(text: string, number: number): string {
  const boundaryFrom = (at: number) =>
    at + Math.max(0, text.slice(at, at + OVERLAP / 4).search(/[^\p{L}\p{N}\p{M}\p{Cs}]/u));
  const start = number === 0 ? 0 : boundaryFrom(number * SLICE_LENGTH);
  return text.slice(start, boundaryFrom((number + 1) * SLICE_LENGTH + OVERLAP));
}

/** Any node may index any note, also at the same time as another, and goes on where a dead one stopped. */
export function createIndexer(db: Db) {
  const underWay = new Map<number, Promise<void>>();
  let isDue = false;
  let background = Promise.resolve();

  /** Stops if the note is written meanwhile, since that lists it under a new id. */
  async function indexSlices(id: number): Promise<void> {
    const listing = (from: Db) =>
      from.selectFrom("unindexed_notes").selectAll().where("id", "=", id).executeTakeFirst();
    const stored = await snapshot(db, async (tx) => {
      const listed = await listing(tx);
      return listed && loadNote(tx, listed.note_seq);
    });
    if (!stored) return;
    const [text, count] = [searchText(stored.note), sliceCount(stored.note)];

    async function addNext(tx: Db): Promise<boolean> {
      const listed = await listing(tx);
      if (!listed) return false;
      const { note_seq, slices_done } = listed;
      await addSliceToSearch(tx, note_seq, slices_done, sliceOf(text, slices_done));
      const hasMore = slices_done + 1 < count;
      const advance = tx.updateTable("unindexed_notes").set({ slices_done: slices_done + 1 });
      await (hasMore ? advance.where("id", "=", id) : tx.deleteFrom("unindexed_notes").where("id", "=", id)).execute();
      return hasMore;
    }
    while (await transactIn(db, SCOPE, addNext));
  }

  /** Says whether any note was listed. */
  async function indexListed(test?: RawBuilder<SqlBool>): Promise<boolean> {
    const all = db.selectFrom("unindexed_notes as listed").select("listed.id").orderBy("listed.id");
    const passing = (passes: RawBuilder<SqlBool>) =>
      all.where(({ exists, selectFrom }) =>
        exists(selectFrom("notes").select("seq").whereRef("seq", "=", "listed.note_seq").where(passes)),
      );
    const listed = await (test ? passing(test) : all).execute();
    for (const { id } of listed) {
      const work = underWay.get(id) ?? indexSlices(id).finally(() => underWay.delete(id));
      underWay.set(id, work);
      await work;
      // A search has no need to wait for this.
      if (!test) await catchUpSearch(db);
    }
    return listed.length > 0;
  }

  return {
    /** Indexes the listed notes in the background, after a pause. If that fails, the next write or search tries again. */
    indexSoon(): void {
      if (isDue) return;
      isDue = true;
      background = background
        .then(async () => {
          await sleep(PAUSE_MS, undefined, { ref: false });
          isDue = false;
          await indexListed();
          await catchUpSearch(db);
        })
        .catch(() => {});
    },

    /** Resolves once the notes that pass `test` are indexed. */
    async indexed(test: RawBuilder<SqlBool>): Promise<void> {
      for (let round = 0; round < MAX_ROUNDS && (await indexListed(test)); round++);
    },
  };
}
