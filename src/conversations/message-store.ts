import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { routeChannel, vaultOfChannel } from "../agents/routing.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import type { TurnEvent } from "../core/events.ts";
import { storableName } from "../core/files.ts";
import type { FileContent } from "../core/message.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { type Reason, wordReason } from "../core/reasons.ts";
import { oneLine } from "../core/text.ts";
import { storeBlob } from "../db/blobs.ts";
import type { Db, Row, Tx } from "../db/database.ts";
import { requireLock } from "../db/scope.ts";
import type { Basics, Lanes } from "../queue/lanes.ts";
import { type Delivery, sendLane } from "../queue/vault-lanes.ts";
import { next, type StateEvent } from "./message-state.ts";
import {
  hasNotes,
  type Inbound,
  type InboundHeader,
  listFiles,
  loadThread,
  NOTE_SOURCE,
  textOf,
  turnLane,
} from "./rows.ts";

const NOTES_PER_DELIVERY = 100;
/** The notes that a turn begins with wait this long for those that it ends with, to be written together. */
const GATHER_MS = 1000;

type NewMessage = Pick<
  Row<"messages">,
  "source" | "source_id" | "thread_id" | "channel" | "audience" | "person" | "direction" | "sender"
> &
  Partial<
    Pick<Row<"messages">, "id" | "definition_id" | "subject" | "in_reply_to" | "state" | "parts_json" | "partial">
  > & {
    text: string;
    files?: FileContent[];
    extra?: Record<string, string>;
  };

/** The message that an event is about, and where its watchers are. */
export type About = Pick<Inbound, "id" | "thread_id" | "answer_channel" | "audience">;

interface MessageStoreDeps extends Basics<"lanes" | "bus"> {
  /** Runs in the transaction of every change of state. */
  onStateChange(tx: Tx, inbound: InboundHeader): Promise<void>;
}

export type MessageStore = ReturnType<typeof createMessageStore>;

/** Writes messages, their states and their timelines, each time with the note and the live news that go with them. */
export function createMessageStore({ lanes, bus, onStateChange }: MessageStoreDeps) {
  /** Queues a write to a vault. A notice about someone else's thread gets no note. */
  async function deliver(
    tx: Tx,
    message: Pick<Row<"messages">, "thread_id" | "audience" | "vault">,
    delivery: Delivery,
    gatherMs?: number,
  ): Promise<void> {
    const thread = await loadThread(tx, message.thread_id);
    if (hasNotes(thread) && thread.audience === message.audience)
      await lanes.add(tx, sendLane(message.vault), delivery, { gatherMs });
  }

  async function updateThreadNote(tx: Tx, threadId: string, gatherMs?: number): Promise<void> {
    const thread = await loadThread(tx, threadId);
    if (hasNotes(thread)) await lanes.add(tx, sendLane(await notesVaultOf(tx, thread)), { threadId }, { gatherMs });
  }

  function announce(about: About, event: TurnEvent): void {
    bus.publish("turn", about.answer_channel, {
      ...event,
      messageId: about.id,
      threadId: about.thread_id,
      audience: about.audience,
    });
  }

  /** Adds to a message's timeline, and tells those who watch. */
  async function record(tx: Tx, about: About, event: TurnEvent): Promise<void> {
    await addEvent(tx, about.id, event);
    tx.afterCommit(() => announce(about, event));
  }

  /** Undefined if a message with this source and source id is already stored. */
  async function insert(tx: Tx, message: NewMessage, about?: string): Promise<Row<"messages"> | undefined> {
    const { text, files = [], extra = {}, id = randomUUID(), ...columns } = message;
    const json = { text_json: JSON.stringify(text), extra_json: JSON.stringify(extra) };
    const vault = await notesVaultOf(tx, message);
    requireLock(tx, turnLane(message.thread_id));
    const row = await tx
      .insertInto("messages")
      .values({ ...columns, ...json, id, vault, created_at: new Date().toISOString() })
      .onConflict((conflict) => conflict.doNothing())
      .returningAll()
      .executeTakeFirst();
    if (!row) return undefined;
    for (const [position, { name, mimeType, bytes }] of files.entries()) {
      const file = { id: randomUUID(), name: storableName(name), mime_type: oneLine(mimeType, 100) };
      const digest = await storeBlob(tx, bytes);
      await tx
        .insertInto("files")
        .values({ ...file, message_id: id, position, size: bytes.length, digest })
        .execute();
    }

    await deliver(tx, row, { messageId: id, about: about ?? id }, row.direction === "inbound" ? GATHER_MS : 0);
    return row;
  }

  /** The one place where an inbound message changes state. Throws if the event cannot happen to it. */
  async function changeState<Message extends InboundHeader>(
    tx: Tx,
    inbound: Message,
    event: StateEvent,
    reason?: Reason,
  ): Promise<Message> {
    const { id, state: from } = inbound;
    requireLock(tx, turnLane(inbound.thread_id));
    const state = next(from, event);
    const reason_json = reason ? JSON.stringify(reason) : null;
    // The channel may have passed to another agent while the message waited.
    const definition_id = event === "start" ? await answererOf(tx, inbound.channel) : undefined;
    async function update(): Promise<boolean> {
      const own = tx.updateTable("messages").where((row) => row.and({ id, state: from }));
      return (await own.set({ state, reason_json, definition_id }).executeTakeFirstOrThrow()).numUpdatedRows > 0n;
    }
    const staysAsItIs = state === from && reason_json === inbound.reason_json;
    if (!state || !(staysAsItIs || (await update())))
      throw new Error(`Message ${id} was taken to be ${from}, and "${event}" cannot happen to it`);

    const changed = { ...inbound, state, reason_json, ...(definition_id !== undefined && { definition_id }) };
    await onStateChange(tx, changed);
    await record(tx, inbound, { kind: "state", state, reason: reason && wordReason(reason) });
    // The thread's status follows from the states of its messages.
    if (state !== from && inbound.task !== "none")
      await updateThreadNote(tx, inbound.thread_id, state === "running" ? GATHER_MS : 0);
    return changed;
  }

  /** Shows an outbound message to those who watch its channel. */
  async function announceMessage(
    tx: Tx,
    about: Omit<About, "answer_channel">,
    row: Row<"messages">,
    { isReply, hasFiles = true }: { isReply?: boolean; hasFiles?: boolean } = {},
  ): Promise<void> {
    const { id, sender, audience, channel: answer_channel } = row;
    const files = hasFiles ? (await listFiles(tx, [id])).map(({ id, name }) => ({ id, name })) : [];
    const event = { kind: "message", id, sender, text: textOf(row), files, isReply } as const;
    tx.afterCommit(() => announce({ ...about, answer_channel, audience }, event));
  }

  return {
    insert,
    changeState,
    record,
    announce,
    announceMessage,
    updateThreadNote,
    updateNote: (tx: Tx, inbound: InboundHeader) => deliver(tx, inbound, { messageId: inbound.id }),

    /** Gives an inbound message the words of its voice notes. A note that someone else has written stays as it is. */
    async addWords(tx: Tx, inbound: Inbound, words: string): Promise<Inbound> {
      const text_json = JSON.stringify([textOf(inbound), words].filter(Boolean).join("\n\n"));
      await tx.updateTable("messages").set({ text_json }).where("id", "=", inbound.id).execute();
      if (inbound.source !== NOTE_SOURCE) await deliver(tx, inbound, { messageId: inbound.id, isReworded: true });
      return { ...inbound, text_json };
    },

    /** Gives an outbound message another text, in its note too. */
    async reword(tx: Tx, id: string, text: string): Promise<void> {
      const row = await tx
        .updateTable("messages")
        .set({ text_json: JSON.stringify(text), parts_json: null })
        .where("id", "=", id)
        .returningAll()
        .executeTakeFirst();
      if (!row) return;
      await deliver(tx, row, { messageId: id, isReworded: true });
      await announceMessage(tx, row, row);
    },

    /** Removes the notes of a thread and of its messages, from every vault that has some. */
    async removeNotes(tx: Tx, threadId: string): Promise<void> {
      const messages = await tx
        .selectFrom("messages")
        .select(["id", "vault"])
        .where("thread_id", "=", threadId)
        .execute();
      const thread = await loadThread(tx, threadId);
      if (!hasNotes(thread)) return;
      const all = [{ id: threadId, vault: await notesVaultOf(tx, thread) }, ...messages];
      for (const [vault, notes] of Map.groupBy(all, (note) => note.vault))
        await queueRemoval(
          tx,
          lanes,
          vault,
          notes.map(({ id }) => id),
        );
    },
  };
}

export async function queueRemoval(tx: Tx, lanes: Lanes, vault: string, ids: string[]): Promise<void> {
  for (let at = 0; at < ids.length; at += NOTES_PER_DELIVERY)
    await lanes.add(tx, sendLane(vault), { remove: ids.slice(at, at + NOTES_PER_DELIVERY) });
}

const answererOf = async (db: Db, channel: string) => (await routeChannel(db, channel))?.agent?.definitionId ?? null;

/**
 * Where an audience's notes about a channel go. For one that is gone, that is where they last went.
 * Only the embedded vault can keep audiences apart, so a remote one gets the owner's alone.
 */
export async function notesVaultOf(
  db: Db,
  { channel, audience }: { channel: string; audience: string },
): Promise<string> {
  if (audience !== FIRST_OWNER) return EMBEDDED;
  const latest = db
    .selectFrom("messages")
    .select("vault")
    .where((row) => row.and({ channel, audience }))
    .orderBy("seq", "desc");
  return (await vaultOfChannel(db, channel)) ?? (await latest.limit(1).executeTakeFirst())?.vault ?? EMBEDDED;
}

export const addEvent = (db: Db, messageId: string, event: TurnEvent) => addEvents(db, [{ messageId, event }]);

/** Adds to the timelines of messages, in this order. Those that have been deleted meanwhile are left out. */
export async function addEvents(db: Db, events: { messageId: string; event: TurnEvent }[]): Promise<void> {
  if (events.length === 0) return;
  const rows = events.map(({ messageId, event }, at) => sql`(${sql.lit(at)}, ${messageId}, ${JSON.stringify(event)})`);
  await db
    .insertInto("events")
    .columns(["message_id", "at", "event_json"])
    .expression(
      sql`select id, ${new Date().toISOString()}, column3
        from (values ${sql.join(rows)}) as added join messages on id = column2 order by column1`,
    )
    .execute();
}
