import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type ListedNote, MIRRORS, type Note, type NotePatch, TAGS, type Writer } from "../../core/ports/vault.ts";
import { type Db, type Row, type Tx, transact, upsert } from "../../db/database.ts";
import { MAX } from "../capacity.ts";
import { nextTick } from "../embedded/feed.ts";
import { type Provenance, provenanceAfterRemoval, provenanceAfterWrite, UNMARKED } from "../embedded/provenance.ts";
import { BLANK, type NoteBody } from "../patch.ts";
import { isAddressable } from "./listing.ts";

const ANYONE: Writer = { kind: "other" };

/** A note from a list, or a whole one. */
type Seen = ListedNote | Note;

/** What a poll of the vault found in place of the `version` that was known when it began. */
export interface Sighting {
  id: string;
  known?: string;
  /** Absent when the note is gone. */
  note?: Seen;
}

/** The tag for which Tandem follows a note, if it does. Its own messages and empty thread notes tell it nothing. */
export function followedTag(note: Pick<Seen, "id" | "tags" | "metadata" | "content"> & { byteSize?: number }) {
  if (!isAddressable(note.id) || note.id.length > MAX.nameLength) return undefined;
  const tag = [TAGS.definition, TAGS.job, TAGS.thread, TAGS.inbound].find((one) => note.tags.includes(one));
  if (tag === TAGS.thread && !(note.byteSize ?? note.content)) return undefined;
  return tag === TAGS.inbound && note.metadata[MIRRORS] ? undefined : tag;
}

/** A vault can change tags and metadata without a new `updatedAt`. */
export function versionOf({ updatedAt, path, tags, metadata }: Seen): string {
  return hash("sha256", JSON.stringify([updatedAt, path, tags.toSorted(), metadata]), "base64url");
}

export const noteIn = (row: Row<"remote_notes"> | undefined): Note | undefined =>
  JSON.parse(row?.note_json ?? "null") ?? undefined;
export const provenanceIn = (row: Row<"remote_notes"> | undefined): Provenance =>
  row ? JSON.parse(row.provenance_json) : UNMARKED;

export type NoteCache = ReturnType<typeof createNoteCache>;

/**
 * What Tandem last saw of the notes that it follows in a remote vault. That gives the vault the two things that it
 * lacks: a feed of changes, and provenance. Only what the owner stated through Tandem is the owner's word. Any other
 * difference from the last sight is someone else's, even if the owner made it there.
 */
export function createNoteCache({ db, vault, onChange }: { db: Db; vault: string; onChange(): void }) {
  const rowsIn = (from: Db) => from.selectFrom("remote_notes").where("vault", "=", vault);
  const find = (from: Db, id: string) => rowsIn(from).selectAll().where("id", "=", id).executeTakeFirst();

  async function save(tx: Tx, id: string, note: Seen | undefined, provenance: Provenance, tick: number): Promise<void> {
    const tag = (note && followedTag(note)) ?? null;
    const row = {
      tag,
      tick,
      path: tag === TAGS.thread && note?.path && isAddressable(note.path) ? note.path : null,
      version: note ? versionOf(note) : "",
      note_json: note && tag !== TAGS.inbound ? JSON.stringify(note) : null,
      provenance_json: JSON.stringify(provenance),
    };
    await upsert(tx, "remote_notes", { vault, id }, row);
  }

  /** Drops a message. One that was a definition before keeps its marks, in case it becomes one again. */
  async function forget(tx: Tx, id: string): Promise<void> {
    const old = await find(tx, id);
    if (old && provenanceIn(old).foreign.metadata.length > 0)
      return save(tx, id, undefined, provenanceIn(old), old.tick);
    await tx
      .deleteFrom("remote_notes")
      .where((row) => row.and({ vault, id }))
      .execute();
  }

  /** Puts a note's new state into the feed. Says whether that was news to anyone. */
  async function record(tx: Tx, id: string, note: Seen | undefined, writer: Writer, stated: NotePatch = {}) {
    const old = await find(tx, id);
    if (!(note && followedTag(note)) && (!old?.tag || old.tag === TAGS.inbound)) {
      if (old?.tag) await forget(tx, id);
      return false;
    }
    const [past, before] = [provenanceIn(old), noteIn(old) ?? BLANK];
    // Of a message, only its writer matters.
    const after = note && followedTag(note) !== TAGS.inbound && { content: "", ...note };
    const provenance = after
      ? withStated(provenanceAfterWrite(past, { before, after, patch: {}, writer: ANYONE }), after, stated, writer)
      : provenanceAfterRemoval(past, before, writer);
    await save(tx, id, note, provenance, await nextTick(tx));
    return true;
  }

  async function change(id: string, note: Note | undefined, writer: Writer, stated?: NotePatch): Promise<void> {
    const isIdle = !(note && followedTag(note)) && !(await find(db, id))?.tag;
    if (!isIdle && (await transact(db, (tx) => record(tx, id, note, writer, stated)))) onChange();
  }

  return {
    forget: (id: string) => transact(db, (tx) => forget(tx, id)),
    removed: (id: string, writer: Writer) => change(id, undefined, writer),
    known: () => rowsIn(db).select(["id", "tag", "version"]).execute(),
    after: (tick: number, limit: number) =>
      rowsIn(db).selectAll().where("tick", ">", tick).orderBy("tick").limit(limit).execute(),

    /** Makes one of Tandem's own writes, and records it. */
    async write(expected: NoteBody & { id: string }, patch: NotePatch, writer: Writer, send: () => Promise<Note>) {
      // If the answer is lost, the next poll finds the message. It must not then pass for a person's, free of all caps.
      if (writer.kind === "agent" && followedTag(expected) === TAGS.inbound) {
        await transact(db, async (tx) => {
          const old = await find(tx, expected.id);
          await save(tx, expected.id, noteIn(old), { ...provenanceIn(old), writer }, old?.tick ?? 0);
        });
      }
      const note = await send();
      await change(note.id, note, writer, patch);
      return note;
    },

    /** Tandem's own remarks are no change, unless they were made on top of one that it has not seen. */
    async annotated(before: Note, after: Note): Promise<Note> {
      await transact(db, async (tx) => {
        const old = await find(tx, after.id);
        if (old?.version !== versionOf(before) || !old.tag) return;
        if (!followedTag(after)) return void (await forget(tx, after.id));
        await save(tx, after.id, after, provenanceIn(old), old.tick);
      });
      return after;
    },

    /** Has every note that is followed go, as if it were deleted. */
    async clear(tx: Tx): Promise<void> {
      for (const { id } of await rowsIn(tx).select("id").where("tag", "is not", null).execute()) {
        await record(tx, id, undefined, ANYONE);
      }
    },

    /** Records what a poll found, in this order. A note that Tandem has written since is left for the next poll. */
    async saw(sightings: Sighting[]): Promise<void> {
      await transact(db, async (tx) => {
        const isRemoved = !(await tx
          .selectFrom("remote_vaults")
          .select("name")
          .where("name", "=", vault)
          .executeTakeFirst());
        for (const { id, known, note } of isRemoved ? [] : sightings) {
          if ((await find(tx, id))?.version === known) await record(tx, id, note, ANYONE);
        }
      });
    },
  };
}

/** Credits a writer with what they stated, as far as the vault then held exactly that. */
function withStated(past: Provenance, after: NoteBody, stated: NotePatch, writer: Writer): Provenance {
  const holds = ([key, value]: [string, unknown]) => isDeepStrictEqual(after.metadata[key] ?? null, value);
  const patch = {
    content: stated.content === after.content ? stated.content : undefined,
    metadata: Object.fromEntries(Object.entries(stated.metadata ?? {}).filter(holds)),
  };
  return provenanceAfterWrite(past, { before: after, after, patch, writer });
}
