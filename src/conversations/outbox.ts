import { randomUUID } from "node:crypto";
import { routeChannel } from "../agents/routing.ts";
import { vaultOfChannel } from "../agents/vaults.ts";
import { dropClaim } from "../attached/offer-rows.ts";
import type { Part } from "../core/answer.ts";
import type { TurnEvent } from "../core/events.ts";
import { storableName } from "../core/file-name.ts";
import { type FileContent, type MessageState, TANDEM } from "../core/message.ts";
import type { Bus } from "../core/ports/bus.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { oneLine } from "../core/text.ts";
import type { Db, Tx } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import type { Row } from "../db/tables/work.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Delivery } from "../queue/vault-lanes.ts";
import { sendLane } from "../queue/vault-lanes.ts";
import { chatIn, dispatch } from "./chats.ts";
import { type Inbound, isScratch, loadThread } from "./rows.ts";
import { markPosted } from "./unseen.ts";

const NOTES_PER_DELIVERY = 100;
/** An inbound message's note lets its turn go first, and is then written while Claude is at work. */
const HEAD_START_MS = 15;

type NewMessage = Pick<Row<"messages">, "source" | "source_id" | "thread_id" | "channel" | "direction" | "sender"> &
  Partial<Pick<Row<"messages">, "id" | "subject" | "in_reply_to" | "state" | "reason" | "parts_json" | "partial">> & {
    text: string;
    files?: FileContent[];
    extra?: Record<string, string>;
  };

/** The message that an event is about, and where its watchers are. */
export type About = Pick<Inbound, "id" | "thread_id" | "answer_channel">;

interface Post {
  /** A second post with the same key is dropped. */
  key: string;
  text: string;
  sender: string;
  channel?: string;
  isReply?: boolean;
  parts?: Part[];
  isPartial?: boolean;
  files?: FileContent[];
}

export type Outbox = ReturnType<typeof createOutbox>;

/** Writes down what happens in a conversation, each time with the delivery and the live news that go with it. */
export function createOutbox({ lanes, bus }: { lanes: Lanes; bus: Bus }) {
  /** Brings the note of a thread up to date. */
  async function deliver(tx: Tx, delivery: { threadId: string }): Promise<void> {
    const thread = await loadThread(tx, delivery.threadId);
    if (!isScratch(thread)) await lanes.add(tx, sendLane(await vaultFor(tx, thread.channel)), delivery);
  }

  async function send(tx: Tx, threadId: string, vault: string, delivery: Delivery, dueAt?: Date): Promise<void> {
    if (!isScratch(await loadThread(tx, threadId))) await lanes.add(tx, sendLane(vault), delivery, { dueAt });
  }

  function announce(about: About, event: TurnEvent): void {
    bus.publish("turn", about.answer_channel, { ...event, messageId: about.id, threadId: about.thread_id });
  }

  /** Adds to a message's timeline, and tells those who watch. */
  async function record(tx: Tx, about: About, event: TurnEvent): Promise<void> {
    await addEvent(tx, about.id, event);
    tx.afterCommit(() => announce(about, event));
  }

  /** Nothing if a message with this source and source id is already stored. */
  async function store(tx: Tx, message: NewMessage, about?: string): Promise<Row<"messages"> | undefined> {
    const { text, files = [], extra = {}, id = randomUUID(), ...columns } = message;
    const json = { text_json: JSON.stringify(text), extra_json: JSON.stringify(extra) };
    const vault = await vaultFor(tx, message.channel);
    const row = await tx
      .insertInto("messages")
      .values({ ...columns, ...json, id, vault, created_at: new Date().toISOString() })
      .onConflict((conflict) => conflict.doNothing())
      .returningAll()
      .executeTakeFirst();
    if (!row) return undefined;
    for (const [position, { name, mimeType, bytes }] of files.entries()) {
      const file = { id: randomUUID(), name: storableName(name), mime_type: oneLine(mimeType, 100) };
      await tx
        .insertInto("files")
        .values({ ...file, message_id: id, position, size: bytes.length, bytes })
        .execute();
    }
    const dueAt = row.direction === "inbound" ? new Date(Date.now() + HEAD_START_MS) : undefined;
    await send(tx, row.thread_id, vault, { messageId: id, about: about ?? id }, dueAt);
    return row;
  }

  /** Sends an outbound message in the course of answering `inbound`. */
  async function post(tx: Tx, inbound: Inbound, { key, channel, isReply, parts = [], isPartial, ...content }: Post) {
    const row = await store(
      tx,
      {
        ...content,
        source: "outbound",
        source_id: key,
        direction: "outbound",
        thread_id: inbound.thread_id,
        channel: channel ?? inbound.answer_channel,
        subject: inbound.subject,
        in_reply_to: isReply ? inbound.id : null,
        parts_json: parts.length > 1 ? JSON.stringify(parts) : null,
        partial: isPartial ? 1 : 0,
      },
      inbound.id,
    );
    if (!row) return undefined;
    const { id, sender, channel: answer_channel } = row;
    const chat = await chatIn(tx, answer_channel, inbound);
    const hasTransport = await dispatch(tx, lanes, answer_channel, { chat, messageId: id, about: inbound.id });
    // A transport says where a message has appeared once it has sent it.
    const isOwnChat = answer_channel === inbound.channel && inbound.author === "person";
    if (!hasTransport && !isOwnChat) await markPosted(tx, row);
    const files = await tx.selectFrom("files").select(["id", "name"]).where("message_id", "=", id).execute();
    tx.afterCommit(() =>
      announce({ ...inbound, answer_channel }, { kind: "message", id, sender, text: content.text, files, isReply }),
    );
    return row;
  }

  return {
    announce,
    record,
    store,
    post,
    deliver,

    /** Gives an outbound message another text, in its note too. */
    async reword(tx: Tx, id: string, text: string): Promise<void> {
      const row = await tx
        .updateTable("messages")
        .set({ text_json: JSON.stringify(text), parts_json: null })
        .where("id", "=", id)
        .returning(["thread_id", "channel", "sender", "vault"])
        .executeTakeFirst();
      if (!row) return;
      const { thread_id, channel: answer_channel, sender, vault } = row;
      await send(tx, thread_id, vault, { messageId: id, isReworded: true });
      const files = await tx.selectFrom("files").select(["id", "name"]).where("message_id", "=", id).execute();
      tx.afterCommit(() => announce({ id, thread_id, answer_channel }, { kind: "message", id, sender, text, files }));
    },

    /** Removes the notes of a thread and of its messages, from every vault that has some. */
    async removeNotes(tx: Tx, threadId: string): Promise<void> {
      const messages = await tx
        .selectFrom("messages")
        .select(["id", "vault"])
        .where("thread_id", "=", threadId)
        .execute();
      const thread = { id: threadId, vault: await vaultFor(tx, (await loadThread(tx, threadId)).channel) };
      for (const [vault, notes] of Map.groupBy([thread, ...messages], (note) => note.vault)) {
        const ids = notes.map(({ id }) => id);
        while (ids.length > 0) await send(tx, threadId, vault, { remove: ids.splice(0, NOTES_PER_DELIVERY) });
      }
    },

    /** Tandem's own words to whoever is waiting on `inbound`: once for each key and chat. */
    async notify(tx: Tx, inbound: Inbound, key: string, text: string, isReply = false) {
      const channel = await noticeChannelOf(tx, inbound);
      const origin =
        channel === inbound.channel ? "" : `\n\n(About a message from ${inbound.sender} to ${inbound.channel}.)`;
      const where = `${channel}:${(await chatIn(tx, channel, inbound)) ?? ""}`;
      return post(tx, inbound, { key: `${key}:${where}`, text: text + origin, sender: TANDEM, channel, isReply });
    },

    /** Every change of state ends an attached session's claim. */
    async setState(tx: Tx, about: About, state: MessageState, reason?: string): Promise<void> {
      const changed = await tx
        .updateTable("messages")
        .set({ state, reason: reason ?? null })
        .where("id", "=", about.id)
        .returning("vault")
        .executeTakeFirst();
      if (changed && (await dropClaim(tx, lanes, about.id)))
        await send(tx, about.thread_id, changed.vault, { messageId: about.id });
      await record(tx, about, { kind: "state", state, reason });
    },
  };
}

/** Where a channel's notes go. For one that is gone, that is where they last went. */
async function vaultFor(db: Db, channel: string): Promise<string> {
  const latest = db.selectFrom("messages").select("vault").where("channel", "=", channel).orderBy("seq", "desc");
  return (await vaultOfChannel(db, channel)) ?? (await latest.limit(1).executeTakeFirst())?.vault ?? EMBEDDED;
}

/** Does nothing if the message has been deleted meanwhile. */
export async function addEvent(db: Db, messageId: string, event: TurnEvent): Promise<void> {
  await db
    .insertInto("events")
    .columns(["message_id", "at", "event_json"])
    .expression(
      db
        .selectFrom("messages")
        .select(({ val }) => [
          "id",
          val(new Date().toISOString()).as("at"),
          val(JSON.stringify(event)).as("event_json"),
        ])
        .where("id", "=", messageId),
    )
    .execute();
}

/** Where a person will see what Tandem has to say about a message. */
export async function noticeChannelOf(db: Db, inbound: Inbound): Promise<string> {
  const chosen = inbound.notice_channel ?? (await readSettings(db)).noticeChannel;
  return chosen !== null && (await routeChannel(db, chosen)) ? chosen : inbound.answer_channel;
}
