import { parse } from "../../core/parse.ts";
import { type ChangeRange, writingFor } from "../../core/ports/vault.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import type { Tx } from "../../db/database.ts";
import type { Scope } from "../../db/scope.ts";
import type { Work } from "../../queue/lanes.ts";
import { type Delivery, sendLane } from "../../queue/vault-lanes.ts";
import { nextTick } from "../embedded/feed.ts";
import { isInVault } from "../embedded/filters.ts";
import { insertNotes, reviseNote } from "../embedded/notes.ts";
import { decodeStored, type StoredNote } from "../embedded/rows.ts";
import { noteDraft } from "../input.ts";
import { BLANK, draftAsPatch } from "../patch.ts";
import { MIRROR_WRITER, messageDraft, threadDraft } from "./mirror.ts";
import { type ClaimOf, loadMessages, loadThreads } from "./mirrored.ts";

// Nearly every delivery is a short new message or a thread's new metadata. The embedded vault takes a run of those in
// one transaction with few statements, since its feed lets only one writer in at a time. `mirror.ts` has all the rest.

const MAX_NOTE_BYTES = 32 * 1024;

export const BATCH_SCOPE: Scope = {
  tables: ["notes", "note_contents", "note_facets", "deleted_notes", "vault_clock", "work", "events"],
  lock: sendLane(EMBEDDED),
};

type Draft = ReturnType<typeof noteDraft.parse> & { id: string; path: string };

/** A note to write: a new one, unless it is a thread's and has been `stored` before. */
interface Write {
  draft: Draft;
  audience: string;
  isThread: boolean;
  stored?: StoredNote;
}

const noteIdOf = (delivery: Delivery) =>
  "threadId" in delivery ? delivery.threadId : "messageId" in delivery ? delivery.messageId : "";

/** Writes the notes of as many `deliveries` as it can, from the first on. Undefined if the first needs the mirror. */
export async function writeBatch(
  tx: Tx,
  deliveries: Work<Delivery>[],
  claimOf: ClaimOf,
): Promise<{ done: Work<Delivery>[]; changes: ChangeRange } | undefined> {
  const possible = await plainWrites(
    tx,
    deliveries.map(({ payload }) => payload),
    claimOf,
  );
  const end = deliveries.findIndex(({ payload }) => !possible.has(noteIdOf(payload)));
  const done = end < 0 ? deliveries : deliveries.slice(0, end);
  const writes = [...new Set(done.flatMap(({ payload }) => possible.get(noteIdOf(payload)) ?? []))];
  if (writes.length === 0) return undefined;

  const first = await nextTick(tx, writes.length);
  const additions = writes
    .filter(({ stored }) => !stored)
    .map(({ draft, audience }) => ({
      id: draft.id,
      patch: draftAsPatch(draft, BLANK),
      writer: writingFor(audience, MIRROR_WRITER),
    }));
  if (additions.length > 0) await insertNotes(tx, EMBEDDED, additions, first);
  let tick = first + additions.length;
  for (const { stored, draft } of writes)
    if (stored) await reviseNote(tx, stored, { metadata: draft.metadata }, MIRROR_WRITER, tick++);
  return { done, changes: { after: String(first - 1), upTo: String(tick - 1) } };
}

/** By the note's id, the writes that have nothing out of the ordinary and no other note in their way. */
async function plainWrites(tx: Tx, deliveries: Delivery[], claimOf: ClaimOf): Promise<Map<string, Write>> {
  const messageIds = deliveries.flatMap((one) => ("messageId" in one ? one.messageId : []));
  const threadIds = deliveries.flatMap((one) => ("threadId" in one ? one.threadId : []));
  const messages = await loadMessages(tx, messageIds, { claimOf, maxBytes: MAX_NOTE_BYTES });
  const writeOf = (draft: unknown, audience: string, isThread: boolean): Write => ({
    draft: parse(noteDraft, draft, "The note") as Draft,
    audience,
    isThread,
  });
  const wanted = [
    ...messages.flatMap((one) => (one.fromNote || one.hasFiles ? [] : writeOf(messageDraft(one), one.audience, false))),
    ...(await loadThreads(tx, threadIds)).map((one) => writeOf(threadDraft(one), one.audience, true)),
  ];
  if (wanted.length === 0) return new Map();

  const refs = wanted.flatMap(({ draft }) => [draft.id, draft.path]);
  const holders = await tx
    .selectFrom("notes")
    .leftJoin("note_contents", (join) => join.onRef("note_seq", "=", "seq").on("content_bytes", "<=", MAX_NOTE_BYTES))
    .selectAll("notes")
    .select(["content", "source"])
    .where(isInVault(EMBEDDED))
    .where((note) => note.or([note("id", "in", refs), note("path", "in", refs)]))
    .execute();
  return new Map(
    wanted.flatMap((write): [string, Write][] => {
      const { id, path } = write.draft;
      const own = holders.find((note) => note.id === id);
      if (own)
        return write.isThread && own.content !== null
          ? [[id, { ...write, stored: decodeStored({ ...own, content: own.content }) }]]
          : [];
      const isTaken = holders.some((note) => [id, path].some((ref) => ref === note.id || ref === note.path));
      return isTaken ? [] : [[id, write]];
    }),
  );
}
