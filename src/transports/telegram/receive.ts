import { hash } from "node:crypto";
import type { CallbackQuery, Message, ReactionTypeEmoji, Update, User } from "grammy/types";
import type { TelegramAccess } from "../../channels/admission.ts";
import type { ChatClient } from "../../channels/calls.ts";
import { type Fault, faultKey } from "../../channels/faults.ts";
import { hasCode, messageOf } from "../../core/errors.ts";
import type { ChannelHost, Progress } from "../../core/ports/channel.ts";
import { chatOf, currentId, isGroup } from "./address.ts";
import type { BotApi } from "./api.ts";
import { fetchAttachments } from "./attachments.ts";
import { readPress } from "./buttons.ts";
import { createGestures, inOneAlbum, joinPastes, type Pending, pendingKey } from "./gestures.ts";
import * as read from "./reading.ts";
import { judge, ownerOf, type Rules } from "./rules.ts";

const UNREADABLE = "That kind of message cannot be read. Send text, a photo, a voice note or a file.";
const SHUT_OUT = "The bot's access file is invalid, so that was not taken. `tandem doctor` says why.";

/** An update in its chat's lane. */
export type Item = Update & {
  /** Set if its message was also stored as pending, so that an earlier message may take it along. */
  mayJoin?: true;
};

/** How far the taking of one update has come. */
interface Taking {
  /** The ids of the parts of a gesture that go into this message. A later one makes a message of its own. */
  parts?: string[];
  tries?: number;
}

export interface ReceiverDeps {
  api: BotApi;
  line: ChatClient;
  host: ChannelHost;
  access: TelegramAccess;
  me(): Promise<read.Me>;
}

/** What to store of an update, and in which chat's lane. Nothing for a kind that we do not read. */
export function sort(update: Update): { chat: string; item: Item; state: Record<string, Pending> } | undefined {
  const { message, edited_message, callback_query, my_chat_member, stopped_message_generation: stop } = update;
  const place = message ?? edited_message ?? callback_query?.message ?? my_chat_member ?? (stop && topical(stop));
  if (!Number.isSafeInteger(place?.chat?.id) || !place) return undefined;
  const chat = chatOf(place);
  if (!message) return { chat, item: update, state: {} };
  return { chat, item: { ...update, mayJoin: true }, state: { [pendingKey(message)]: { message, at: Date.now() } } };
}

const digestOf = (message: Message) => hash("sha256", read.wordsOf(message)).slice(0, 16);

/** Holds the digest of a message whose words were accepted under the id of an earlier part of its gesture. */
const joinedKey = ({ chat, message_id }: Message) => `joined:${chat.id}:${message_id}`;

const topical = <Place>(place: Place) => ({ ...place, is_topic_message: true }) as const;

/** Turns stored updates into messages. Taking one twice starts no second turn. */
export function createReceiver({ api, line, host, access, me }: ReceiverDeps) {
  const gestures = createGestures(host);
  const commands = host.commands.map(({ name }) => name);

  async function whereIs(place: Message) {
    const id = await currentId(host.state, place.chat.id);
    return { chatId: String(id), chat: chatOf({ ...place, chat: { ...place.chat, id } }) };
  }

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
  async function origin(rules: Rules, from: User, place: Message, sourceId: string, file?: read.Attachment) {
    const chat = {
      id: (await whereIs(place)).chat,
      title: read.titleOf(place),
      isOwners: ownerOf(rules) === String(place.chat.id),
    };
    const sender = `telegram:${read.nameOf(from)}`;
    const byOwner = ownerOf(rules) === String(from.id);
    return { chat, sender, byOwner, sourceId, meta: read.metaOf(place, await me(), from, chat.id, file) };
  }

  /** A message that is too large, or of a shape that we do not know, would fail each time. So it is not tried again. */
  const takeMessages = (messages: Message[], isEdit: boolean, progress: Progress) =>
    pass(messages, isEdit, progress).catch(async (err) => {
      const isMisshapen = read.isMisshapen(err);
      if (!messages[0] || !(isMisshapen || hasCode(err, "too_large", "invalid_request"))) throw err;
      if (isMisshapen) host.log.warn({ err, channel: host.name }, "a message could not be read");
      await host.say(chatOf(messages[0]), isMisshapen ? UNREADABLE : `Your message was not taken. ${messageOf(err)}`);
    });

  async function pass(messages: Message[], isEdit: boolean, progress: Progress): Promise<void> {
    const [first] = messages;
    // Other bots would answer ours for ever. An anonymous administrator also counts as one, but has a `sender_chat`.
    if (!first?.from || (first.from.is_bot && !first.sender_chat) || read.isService(first)) return;
    if (isEdit && read.wordsOf(first) === "") return;
    const { from } = first;
    const [{ chat, chatId }, userId] = [await whereIs(first), String(from.id)];
    const [bot, rules] = [await me(), await access.rules()];
    if (read.isForAnotherBot(first, bot)) return;

    if (rules.fileError && rules.people.some(({ id }) => id === chatId)) return host.say(chat, SHUT_OUT);

    const invitation = /^\/start ([\w-]+)$/.exec(first.text ?? "")?.[1];
    const mayJoin = invitation && !isGroup(chatId) && rules.policy !== "disabled";
    if (mayJoin && (await access.redeem(invitation, userId, read.nameOf(from)))) return;

    const verdict = judge(rules, chatId, userId);
    const isAddressed =
      !isGroup(chatId) || messages.some((one) => read.isAddressed(one, bot, commands, rules.file?.mentionPatterns));
    if (verdict.is === "unknown" && isAddressed) return access.requestPairing(chatId, read.nameOf(first.chat), chat);
    if (verdict.is !== "admitted" || (verdict.requireMention && !isAddressed)) return;

    // An album's caption may be on any of its parts, and an edit names that part.
    const [named = first, ...joined] = messages.filter(read.wordsOf);
    const id = await wordingOf(named, isEdit);
    if (id === undefined) return;
    const words = wordsOf(messages, bot, isEdit);
    const attachments = isEdit ? [] : attachmentsOf(messages, bot);
    const { files, missing } = await fetchAttachments({ api, host }, attachments, async () => {
      const { tries = 0, ...taking } = (progress.saved ?? {}) as Taking;
      await progress.save({ ...taking, tries: tries + 1 });
      return tries + 1;
    });

    if (words !== "" || files.length > 0) {
      const text = [words, ...missing.map((sentence) => `[${sentence}]`)].filter(Boolean).join("\n");
      const source = await origin(rules, from, first, id, messages.flatMap(read.attachmentsOf)[0]);
      await host.accept({ ...source, text, files, mayApprove: verdict.mayApprove });
      if (joined.length > 0)
        await host.state.set(Object.fromEntries(joined.map((one) => [joinedKey(one), digestOf(one)])));
      const emoji = rules.file?.ackReaction as ReactionTypeEmoji["emoji"] | undefined;
      const target = { chat_id: first.chat.id, message_id: first.message_id };
      if (emoji) void line.attempt("setMessageReaction", { ...target, reaction: [{ type: "emoji", emoji }] });
    }
    const isUnreadable = (one: Message) => read.textOf(one, bot, isEdit) === "" && read.attachmentsOf(one).length === 0;
    if (isAddressed && messages.some(isUnreadable)) await host.say(chat, UNREADABLE);
    if (missing.length > 0) await host.say(chat, missing.join("\n"));
  }

  async function takeGesture(first: Message, progress: Progress): Promise<void> {
    const { parts } = (progress.saved ?? {}) as Taking;
    const messages = parts ? await gestures.find(first, parts) : await gestures.gather(first);
    if (messages.length === 0) return;
    // A second attempt gets the same id as the first, so a part that it added would be dropped as a repeat.
    if (!parts) await progress.save({ parts: messages.map(({ message_id }) => String(message_id)) });
    await takeMessages(messages, false, progress);
    await gestures.markTaken(messages);
  }

  async function takePress({ id, from, data, message }: CallbackQuery): Promise<void> {
    const answer = (text?: string) =>
      void api.call("answerCallbackQuery", { callback_query_id: id, text, show_alert: Boolean(text) }).catch(() => {});
    const press = readPress(data);
    if (!press || !message) return answer("That button no longer works.");
    const rules = await access.rules();
    const verdict = judge(rules, String(message.chat.id), String(from.id));
    if (verdict.is !== "admitted" || !(verdict.mayApprove || press.answers))
      return answer("Only a person whom the owner has allowed by name can answer that.");
    // Said here, the buttons stay for another choice.
    if (press.text.startsWith("/always ") && ownerOf(rules) !== String(from.id))
      return answer("Only the owner can allow a tool for good. You can allow it once.");
    const place = { ...message, date: Math.floor(Date.now() / 1000) } as Message;
    await host.accept({
      ...(await origin(rules, from, place, await sourceIdOf(place, `press:${id}`))),
      ...press,
      mayApprove: verdict.mayApprove,
    });
    answer();
    void line.attempt("editMessageReplyMarkup", { chat_id: message.chat.id, message_id: message.message_id });
  }

  async function takeStop(stop: NonNullable<Update["stopped_message_generation"]>): Promise<void> {
    const [rules, id] = [await access.rules(), String(stop.chat.id)];
    if (judge(rules, id, id).is !== "admitted") return;
    const place = { ...topical(stop), date: Math.floor(Date.now() / 1000), message_id: 0 } as Message;
    const sourceId = await sourceIdOf(place, `stop:${stop.draft_id}`);
    const from = await origin(rules, { ...stop.chat, is_bot: false }, place, sourceId);
    await host.accept({ ...from, text: "/stop", mayApprove: false });
  }

  return async function take(update: Item, progress: Progress): Promise<void> {
    const { message, edited_message, callback_query, my_chat_member, stopped_message_generation: stop } = update;
    const chat = (message ?? my_chat_member)?.chat.id;
    // Whoever had shut the bot out may have let it back in.
    if (chat && (await host.state.get<Fault>(faultKey(chat)))?.kind === "blocked") await host.resume();

    if (message?.migrate_to_chat_id) await access.migrate(message.chat.id, message.migrate_to_chat_id);
    if (message?.migrate_from_chat_id) await access.migrate(message.migrate_from_chat_id, message.chat.id);
    if (message && (update.mayJoin || message.media_group_id)) return takeGesture(message, progress);
    if (message) return takeMessages([message], false, progress);
    if (edited_message) return takeMessages([edited_message], true, progress);
    if (callback_query) return takePress(callback_query);
    if (stop) return takeStop(stop);
  };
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
