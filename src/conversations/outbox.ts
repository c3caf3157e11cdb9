import { routeChannel } from "../agents/routing.ts";
import { type FileContent, type Part, TANDEM } from "../core/message.ts";
import type { Db, Tx } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import type { Lanes } from "../queue/lanes.ts";
import { chatIn, dispatch } from "./chats.ts";
import type { MessageStore } from "./message-store.ts";
import type { TurnContext } from "./rows.ts";
import { markPosted } from "./unseen.ts";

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

/** Sends what an agent or Tandem says about a message: stores it, and queues it for its vault and its chat. */
export function createOutbox({ lanes, messages }: { lanes: Lanes; messages: MessageStore }) {
  async function post(tx: Tx, about: TurnContext, { key, channel, isReply, parts = [], isPartial, ...content }: Post) {
    const outbound = {
      ...content,
      source: "outbound",
      source_id: key,
      direction: "outbound",
      thread_id: about.thread_id,
      channel: channel ?? about.answer_channel,
      subject: about.subject,
      in_reply_to: isReply ? about.id : null,
      parts_json: parts.length > 1 ? JSON.stringify(parts) : null,
      partial: isPartial ? 1 : 0,
    } as const;
    const row = await messages.insert(tx, outbound, about.id);
    if (!row) return undefined;
    const chat = await chatIn(tx, row.channel, about);
    const hasTransport = await dispatch(tx, lanes, row.channel, { chat, messageId: row.id, about: about.id });
    // A transport says where a message has appeared once it has sent it.
    const isOwnChat = row.channel === about.channel && about.author === "person";
    if (!hasTransport && !isOwnChat) await markPosted(tx, row);
    await messages.announceMessage(tx, about, row, isReply);
    return row;
  }

  /** Tandem's own words to whoever is waiting on a message: once for each key and chat. */
  async function notify(tx: Tx, about: TurnContext, key: string, text: string, isReply = false) {
    const channel = await noticeChannelOf(tx, about);
    const origin = channel === about.channel ? "" : `\n\n(About a message from ${about.sender} to ${about.channel}.)`;
    const where = `${channel}:${(await chatIn(tx, channel, about)) ?? ""}`;
    return post(tx, about, { key: `${key}:${where}`, text: text + origin, sender: TANDEM, channel, isReply });
  }

  return { post, notify };
}

/** Where a person will see what Tandem has to say about a message. */
export async function noticeChannelOf(db: Db, about: TurnContext): Promise<string> {
  const chosen = about.notice_channel ?? (await readSettings(db)).noticeChannel;
  return chosen !== null && (await routeChannel(db, chosen)) ? chosen : about.answer_channel;
}
