import { hash } from "node:crypto";
import type { CallbackQuery, Message, Update, User } from "grammy/types";
import { TandemError } from "../../core/errors.ts";
import { CallFailed, type Channel, type ChannelHost, type Received } from "../../core/ports/channel.ts";
import { readPress, STALE_BUTTON } from "../common/buttons.ts";
import { chatOf, isGroup } from "./address.ts";
import type { BotApi } from "./api.ts";
import { byMessageId, gestureOf, inOneAlbum, joinPastes } from "./gestures.ts";
import * as read from "./reading.ts";

const POLL_SECONDS = 50;
/** Two pollers throw each other out in turn, so a conflict is over only once a poll has lasted this long. */
const PROBE_SECONDS = 5;
/** Telegram keeps an update for a day, and after a longer silence may number the next one lower. */
const OFFSET_LIFE_MS = 24 * 3600_000;
const KINDS = [
  "message",
  "edited_message",
  "callback_query",
  "my_chat_member",
  "chat_member",
  "stopped_message_generation",
] as const;
const UNREADABLE = "That kind of message cannot be read. Send text, a photo, a voice note or a file.";

const digestOf = (message: Message) => hash("sha256", read.wordsOf(message)).slice(0, 16);

/** Holds the digest of a message whose words were accepted under the id of an earlier part of its gesture. */
const joinedKey = ({ chat, message_id }: Message) => `joined:${chat.id}:${message_id}`;

/** Where an update happened. Undefined for a kind that we do not read. */
function placeOf(update: Update) {
  const { message, edited_message, callback_query, my_chat_member, stopped_message_generation: stop } = update;
  const place = message ?? edited_message ?? callback_query?.message ?? my_chat_member ?? update.chat_member;
  return place ?? (stop && ({ ...stop, is_topic_message: true } as const));
}

/** The group that someone has left. A large group shows no message about that, and tells only a bot that is its administrator. */
function groupLeftIn({ message, chat_member }: Update) {
  if (message?.left_chat_member) return message.chat;
  const now = chat_member?.new_chat_member;
  const hasLeft = now && (now.status === "restricted" ? !now.is_member : ["left", "kicked"].includes(now.status));
  return hasLeft ? chat_member?.chat : undefined;
}

/** Polls for updates, and says what the stored ones mean. */
export function createReceiver(api: BotApi, host: ChannelHost, me: () => Promise<read.Me>) {
  const commands = host.commands.map(({ name }) => name);
  const sourceIdOf = async (place: Message, id: string) => `${(await me()).id}:${place.chat.id}:${id}`;

  /**
   * Each wording of a message has an id of its own, also one that comes back. Telegram reports edits that leave the
   * words as they were too. Those get no id, and so start no turn.
   */
  async function wordingOf(message: Message, isEdit: boolean): Promise<string | undefined> {
    const prefix = await sourceIdOf(message, `${message.message_id}:`);
    const digest = digestOf(message);
    const earlier = isEdit ? await host.accepted(prefix) : [];
    const latest = isEdit ? (earlier.at(-1) ?? (await host.state.get<string>(joinedKey(message)))) : undefined;
    return latest?.endsWith(digest) ? undefined : `${prefix}${earlier.length}:${digest}`;
  }

  /** What is the same for all that one person does in one chat. */
  async function origin(from: User, place: Message, sourceId: string, file?: read.Attachment) {
    const meta = read.metaOf(place, await me(), from, file);
    return { sourceId, meta, from: { id: String(from.id), name: read.nameOf(from) }, title: read.titleOf(place) };
  }

  async function readMessages(messages: Message[], isEdit: boolean): Promise<Received | undefined> {
    const [[first], bot] = [messages, await me()];
    // Other bots would answer ours for ever. An anonymous administrator also counts as one, but has a `sender_chat`.
    if (!first?.from || (first.from.is_bot && !first.sender_chat) || read.isService(first)) return undefined;
    if ((isEdit && read.wordsOf(first) === "") || read.isForAnotherBot(first, bot)) return undefined;
    // An album's caption may be on any of its parts, and an edit names that part.
    const [named = first, ...joined] = messages.filter(read.wordsOf);
    const sourceId = await wordingOf(named, isEdit);
    if (sourceId === undefined) return undefined;

    const isMentioned = messages.some((one) => read.isAddressed(one, bot, commands));
    const isUnreadable = (one: Message) => read.textOf(one, bot, isEdit) === "" && read.attachmentsOf(one).length === 0;
    return {
      ...(await origin(first.from, first, sourceId, messages.flatMap(read.attachmentsOf)[0])),
      ...(isGroup(first.chat.id) && {
        group: { name: read.nameOf(first.chat), isMentioned, words: messages.map(read.wordsOf) },
      }),
      text: wordsOf(messages, bot, isEdit),
      files: (isEdit ? [] : attachmentsOf(messages, bot)).map(({ file_id, name, mimeType }) => ({
        name,
        mimeType,
        fetch: async () => (await api.download(file_id)).bytes,
      })),
      notice: messages.some(isUnreadable) ? UNREADABLE : undefined,
      invitation: /^\/start ([\w-]+)$/.exec(first.text ?? "")?.[1],
      ...(joined.length > 0 && { state: Object.fromEntries(joined.map((one) => [joinedKey(one), digestOf(one)])) }),
    };
  }

  async function readButton({ id, from, data, message }: CallbackQuery): Promise<Received | undefined> {
    const answer = (text?: string) =>
      void api.call("answerCallbackQuery", { callback_query_id: id, text, show_alert: Boolean(text) }).catch(() => {});
    const press = readPress(data);
    if (!press || !message) return void answer(STALE_BUTTON);
    const place = { ...message, date: Math.floor(Date.now() / 1000) } as Message;
    const remove = () => api.call("editMessageReplyMarkup", { chat_id: place.chat.id, message_id: place.message_id });
    const button = { question: press.question, answer, remove };
    return { ...(await origin(from, place, await sourceIdOf(place, `press:${id}`))), text: press.text, button };
  }

  async function readUpdates([update, ...joined]: [Update, ...Update[]]): Promise<Received | undefined> {
    const { message, edited_message, callback_query, stopped_message_generation: stop } = update;
    if (message?.migrate_to_chat_id) await host.moveGroup(`${message.chat.id}`, `${message.migrate_to_chat_id}`);
    if (message?.migrate_from_chat_id) await host.moveGroup(`${message.migrate_from_chat_id}`, `${message.chat.id}`);
    const group = groupLeftIn(update);
    if (group) await host.noteDeparture(`${group.id}`);
    if (message) return readMessages([message, ...joined.flatMap((one) => one.message ?? [])].sort(byMessageId), false);
    if (edited_message) return readMessages([edited_message], true);
    if (callback_query) return readButton(callback_query);
    if (!stop) return undefined;
    const place = { ...placeOf(update), date: Math.floor(Date.now() / 1000), message_id: 0 } as Message;
    const sourceId = await sourceIdOf(place, `stop:${stop.draft_id}`);
    return { ...(await origin({ ...stop.chat, is_bot: false }, place, sourceId)), text: "/stop", button: {} };
  }

  return {
    /** Only at a start: a webhook that is set later is someone's doing, and stays until the owner has looked. */
    async start(inbox, signal) {
      const bot = await api.call("getMe", {}, signal);
      await api.call("deleteWebhook", {}, signal);
      await inbox.keep([], { me: bot });
      const menu = host.commands.map(({ name, does }) => ({ command: name, description: does }));
      void api.call("setMyCommands", { commands: menu }, signal).catch(() => {});
    },

    async listen(inbox, signal) {
      const stored = await host.state.get<{ next: number; at: number }>("offset");
      const offset = stored && Math.abs(Date.now() - stored.at) < OFFSET_LIFE_MS ? stored.next : undefined;
      const timeout = inbox.fault ? (inbox.fault === "conflict" ? PROBE_SECONDS : 0) : POLL_SECONDS;
      const updates = await api.call("getUpdates", { offset, timeout, allowed_updates: KINDS }, signal);
      if (!Array.isArray(updates)) throw new CallFailed(0, "its answer was no list of updates");
      const items = updates.flatMap((item) => {
        const place = item && placeOf(item);
        return place && Number.isSafeInteger(place.chat?.id) ? { chat: chatOf(place), item } : [];
      });
      const ids = updates.map((update) => update?.update_id).filter(Number.isSafeInteger);
      // Telegram drops every update below the offset, so the offset moves only with what is stored.
      if (ids.length > 0) await inbox.keep(items, { offset: { next: Math.max(...ids) + 1, at: Date.now() } });
    },

    gather(first, later) {
      const alone = { parts: [first], waitMs: 0 };
      if (!first.message) return alone;
      try {
        const messages = later.flatMap(({ message }) => message ?? []);
        const { parts, waitMs } = gestureOf(first.message, messages, commands);
        return { parts: [first, ...later].filter(({ message }) => message && parts.includes(message)), waitMs };
      } catch (error) {
        // The message of an unknown shape may be a later one, which is refused when its own turn comes.
        if (read.isMisshapen(error)) return alone;
        throw error;
      }
    },

    read: (updates) =>
      readUpdates(updates).catch((err) => {
        if (!read.isMisshapen(err)) throw err;
        host.log.warn({ err, channel: host.name }, "a message could not be read");
        throw new TandemError("invalid_request", UNREADABLE);
      }),
  } satisfies Partial<Channel<Update>>;
}

/** The words of a gesture. What an album repeats on each of its parts comes once. */
function wordsOf(messages: Message[], me: read.Me, isEdit: boolean): string {
  const parts = joinPastes(messages).map((message) => ({ message, text: read.textOf(message, me, isEdit) }));
  const isRepeat = ({ message, text }: (typeof parts)[number], at: number) =>
    parts.slice(0, at).some((earlier) => earlier.text === text && inOneAlbum(earlier.message, message));
  return parts.flatMap((part, at) => (part.text === "" || isRepeat(part, at) ? [] : part.text)).join("\n\n");
}

/** A question about another person's photo or file comes with it. */
function attachmentsOf(messages: Message[], me: read.Me): read.Attachment[] {
  const own = messages.flatMap(read.attachmentsOf);
  const [first] = messages;
  const replied = first && !read.wordsOf(first).startsWith("/") ? read.repliedTo(first) : undefined;
  const theirs = replied && replied.from?.id !== me.id ? read.attachmentsOf(replied) : [];
  return own.length > 0 ? own : theirs;
}
