import { sql } from "kysely";
import { routeChannel } from "../agents/routing.ts";
import { FIRST_OWNER, isGroup } from "../core/audience.ts";
import { type FileContent, type Part, TANDEM } from "../core/message.ts";
import { type Db, startsWith, type Tx } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import { findPerson } from "../people/people.ts";
import type { Lanes } from "../queue/lanes.ts";
import { chatIn, chatKey, dispatch } from "./chats.ts";
import type { MessageStore } from "./message-store.ts";
import type { TurnContext } from "./rows.ts";
import { markUnread } from "./unread.ts";
import { markPosted } from "./unseen.ts";

interface Post {
  /** A second post with the same key is dropped. */
  key: string;
  text: string;
  sender: string;
  channel?: string;
  /** Who it is for, if not the audience of the message that it is about. */
  to?: string;
  isReply?: boolean;
  parts?: Part[];
  isPartial?: boolean;
  files?: FileContent[];
}

export type Outbox = ReturnType<typeof createOutbox>;

/** Sends what an agent or Tandem says about a message: stores it, and queues it for its vault and its chat. */
export function createOutbox({ lanes, messages }: { lanes: Lanes; messages: MessageStore }) {
  async function post(tx: Tx, about: TurnContext, post: Post) {
    const { key, channel, to: audience = about.audience, isReply, parts = [], isPartial, ...content } = post;
    const outbound = {
      ...content,
      source: "outbound",
      source_id: key,
      direction: "outbound",
      thread_id: about.thread_id,
      channel: channel ?? about.answer_channel,
      audience,
      person: about.person,
      definition_id: about.definition_id,
      subject: audience === about.audience ? about.subject : null,
      in_reply_to: isReply ? about.id : null,
      parts_json: parts.length > 1 ? JSON.stringify(parts) : null,
      partial: isPartial ? 1 : 0,
    } as const;
    const row = await messages.insert(tx, outbound, about.id);
    if (!row) return undefined;
    const chat = audience === about.audience ? await chatIn(tx, row.channel, about) : undefined;
    const hasTransport = await dispatch(tx, lanes, row.channel, { chat, messageId: row.id, about: about.id }, audience);
    // A transport says where a message has appeared once it has sent it.
    const isOwnChat = row.channel === about.channel && about.author === "person";
    if (!hasTransport && !isOwnChat) await markPosted(tx, row);
    // A webhook or a watched folder has a transport, and sends nothing.
    const isEventsChannel = about.sender === `event:${row.channel}`;
    if (!hasTransport || isEventsChannel) await markUnread(tx, lanes, row, about);
    await messages.announceMessage(tx, about, row, { isReply, hasFiles: Boolean(post.files?.length) });
    return row;
  }

  /** Tandem's own words to whoever is waiting on a message: once for each key and chat. */
  async function notify(tx: Tx, about: TurnContext, key: string, words: string, isReply = false) {
    const channel = await noticeChannelOf(tx, about);
    const text = channel === about.channel ? words : withOrigin(about, words);
    const chat = (await chatIn(tx, channel, about)) ?? (about.audience === FIRST_OWNER ? "" : about.audience);
    return post(tx, about, { key: `${key}:${channel}:${chat}`, text, sender: TANDEM, channel, isReply });
  }

  /** Tandem's own words about someone else's message, to the owner wherever they are: once for each key. */
  async function notifyOwner(tx: Tx, about: TurnContext, key: string, words: string) {
    const channel = await ownersChannel(tx, about);
    return post(tx, about, {
      key: `${key}:${channel}:`,
      text: withOrigin({ ...about, sender: await senderForOwner(tx, about) }, words),
      sender: TANDEM,
      channel,
      to: FIRST_OWNER,
    });
  }

  return { post, notify, notifyOwner };
}

const withOrigin = ({ sender, channel }: TurnContext, words: string) =>
  `${words}\n\n(About a message from ${sender} to ${channel}.)`;

/** Names the person as the owner knows them. A chat account chooses its own name, and a job's does not say whose it is. */
async function senderForOwner(db: Db, { sender, author, person }: TurnContext): Promise<string> {
  const name = (await findPerson(db, person))?.name;
  if (name === undefined) return sender;
  return author === "person" && !isGroup(person) ? name : `${sender}, for ${name},`;
}

/** Where a message's audience will see what Tandem has to say about it. */
export async function noticeChannelOf(db: Db, about: TurnContext): Promise<string> {
  const chosen =
    about.notice_channel ?? (about.audience === FIRST_OWNER ? (await readSettings(db)).noticeChannel : null);
  return chosen !== null && (await routeChannel(db, chosen)) ? chosen : about.answer_channel;
}

/** Where the owner is likeliest to look: the channel that they have chosen, else a bot of theirs, else the web chat. */
export async function ownersChannel(db: Db, about: TurnContext): Promise<string> {
  const { noticeChannel } = await readSettings(db);
  if (noticeChannel !== null && (await routeChannel(db, noticeChannel))) return noticeChannel;

  const bot = await botOf(db, FIRST_OWNER);
  return bot?.name ?? (await routeChannel(db, about.channel))?.agent?.name ?? about.answer_channel;
}

/** The bot on which a person is likeliest to be found, and their account there. */
export function botOf(db: Db, person: string, preferred = "") {
  return (
    db
      .selectFrom("channels")
      .innerJoin("chat_accounts", "chat_accounts.transport", "channels.transport")
      .select(["channels.name", "party"])
      .where("person", "=", person)
      .orderBy((row) => row("channels.name", "=", preferred), "desc")
      // A bot that has them on its stored list comes first. Any other has them only if an access file does.
      .orderBy(
        ({ exists, selectFrom }) =>
          exists(
            selectFrom("channel_state")
              .select("key")
              .whereRef("channel", "=", "channels.name")
              .where("key", "=", sql<string>`'allowed:' || party`),
          ),
        "desc",
      )
      .orderBy(
        ({ selectFrom }) =>
          selectFrom("threads")
            .select(sql<string>`coalesce(max(last_turn_at), '')`.as("at"))
            .whereRef("channel", "=", "channels.name")
            .where("audience", "=", person)
            .where(startsWith("key", chatKey(""))),
        "desc",
      )
      .limit(1)
      .executeTakeFirst()
  );
}
