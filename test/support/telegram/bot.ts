import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { ApiMethods, Chat, Message, MessageEntity, User } from "grammy/types";
import { checkKeyboard, checkText, checkUpload, createRateLimits, Refusal, Violation } from "./strictness.ts";
import { createUpdates } from "./updates.ts";

const REACTIONS = ["👀", "👍", "👎", "🤔", "✍", "❤", "🎉"];
const DRAFT_LIFE_MS = 30_000;

type Methods = { [Name in keyof ApiMethods]?: (args: Parameters<ApiMethods[Name]>[0]) => unknown };

/** A message of the bot's, as the chat now shows it. */
type Shown = Partial<Message> & { kind: string; file?: File; isDeleted?: boolean; isSilent?: boolean };

export const person = (id: number, first_name: string): User => ({ id, first_name, is_bot: false });

/** One bot as Telegram keeps it: the API's methods, and what the people on the other side can do and see. */
export function createBot(id: number) {
  const me = { id, is_bot: true, first_name: "Test bot", username: `test${id}_bot` };
  const updates = createUpdates();
  const chats = new Map<number, Chat & { topics: Set<number>; refusal?: Refusal }>();
  const shown: Shown[] = [];
  /** The latest draft of each chat or topic. It lapses, and any message of the bot's takes it away. */
  const drafts = new Map<string, { text: string; draft_id: number; can_stop?: boolean; at: number }>();
  const files = new Map<string, Uint8Array>();
  /** The button presses that still spin. */
  const presses = new Set<string>();
  const limit = createRateLimits();
  const privacy = { isOn: false };
  let lastId = 0;

  /** In privacy mode a group shows the bot only its commands and replies to it. A plain mention is not enough. */
  function isHidden({ chat, text, caption, reply_to_message }: Message): boolean {
    const words = text ?? caption;
    if (!privacy.isOn || chat.type === "private" || words === undefined) return false;
    return reply_to_message?.from?.id !== me.id && !new RegExp(`^/\\w+@${me.username}\\b`).test(words);
  }

  function reach({ chat_id, message_thread_id }: { chat_id?: number | string; message_thread_id?: number }) {
    const chat = chats.get(Number(chat_id));
    if (!chat) throw new Refusal(400, "Bad Request: chat not found");
    if (chat.refusal) throw chat.refusal;
    if (message_thread_id && !chat.topics.has(Number(message_thread_id)))
      throw new Refusal(400, "Bad Request: message thread not found");
    return chat;
  }

  function post(kind: string, args): Shown {
    const chat = reach(args);
    const [text, entities] = [args.text ?? args.caption, args.entities ?? args.caption_entities];
    if (kind !== "text") checkUpload(kind, args[kind]);
    if (kind === "text" || text !== undefined) checkText(text, entities, kind === "text" ? 4096 : 1024);
    if (args.parse_mode) throw new Violation("this server takes entities alone");
    checkKeyboard(args.reply_markup);
    limit(chat.id);
    drafts.delete(placeOf(args));
    const topic = args.message_thread_id && {
      message_thread_id: Number(args.message_thread_id),
      is_topic_message: true,
    };
    const { reply_markup, reply_parameters, disable_notification: isSilent } = args;
    const message = { message_id: ++lastId, date: now(), from: me, chat, kind, text, entities, ...topic };
    shown.push({
      ...message,
      reply_markup,
      reply_parameters,
      isSilent,
      file: kind === "text" ? undefined : args[kind],
    });
    return message;
  }

  function own(args): Shown {
    const { id } = reach(args);
    const found = shown.find((one) => one.chat.id === id && one.message_id === args.message_id && !one.isDeleted);
    if (!found) throw new Refusal(400, "Bad Request: message to edit not found");
    return found;
  }

  function reword(message: Shown, text: string, entities: MessageEntity[] = [], length: number): void {
    checkText(text, entities, length);
    limit(message.chat.id);
    if (isDeepStrictEqual([text, entities], [message.text, message.entities ?? []]))
      throw new Refusal(400, "Bad Request: message is not modified");
    Object.assign(message, { text, entities, reply_markup: undefined });
  }

  const methods: Methods = {
    getMe: () => ({ ...me, can_read_all_group_messages: !privacy.isOn }),
    getUpdates: updates.get,
    deleteWebhook({ drop_pending_updates } = {}) {
      if (drop_pending_updates) throw new Violation("that drops what people have sent");
      updates.webhook = false;
    },
    setMyCommands({ commands }) {
      if (
        commands.some(
          ({ command, description }) => !/^[a-z\d_]{1,32}$/.test(command) || !/^.{1,256}$/.test(description),
        )
      )
        throw new Violation("BOT_COMMAND_INVALID");
    },
    sendMessage: (args) => post("text", args),
    sendPhoto: (args) => post("photo", args),
    sendVoice: (args) => post("voice", args),
    sendDocument: (args) => post("document", args),
    sendChatAction: (args) => void reach(args),
    sendMessageDraft(args) {
      if (reach(args).type !== "private" || !args.draft_id) throw new Violation("drafts are for private chats");
      const { text = "", draft_id, can_stop } = args;
      // An empty one shows as "Thinking…".
      if (text !== "" || args.entities?.length > 0) checkText(text, args.entities);
      limit(args.chat_id);
      drafts.set(placeOf(args), { text, draft_id, can_stop, at: Date.now() });
    },
    editMessageText(args) {
      const message = own(args);
      if (message.file) throw new Refusal(400, "Bad Request: there is no text in the message to edit");
      reword(message, args.text, args.entities, 4096);
    },
    editMessageCaption: (args) => reword(own(args), args.caption, args.caption_entities, 1024),
    editMessageReplyMarkup(args) {
      const message = own(args);
      checkKeyboard(args.reply_markup);
      limit(message.chat.id);
      message.reply_markup = args.reply_markup;
    },
    deleteMessage: (args) => void Object.assign(own(args), { isDeleted: true }),
    setMessageReaction(args) {
      reach(args);
      if (args.reaction.length > 1) throw new Violation("REACTIONS_TOO_MANY");
      if (!args.reaction.every(({ emoji }) => REACTIONS.includes(emoji)))
        throw new Refusal(400, "Bad Request: REACTION_INVALID");
    },
    answerCallbackQuery({ callback_query_id, text = "" }) {
      if (!presses.delete(callback_query_id)) throw new Refusal(400, "Bad Request: query ID is invalid");
      if (text.length > 200) throw new Violation("MESSAGE_TOO_LONG");
    },
    getFile({ file_id }) {
      if (!files.has(file_id)) throw new Refusal(400, "Bad Request: invalid file_id");
      if (files.get(file_id).length > 20 * 2 ** 20) throw new Refusal(400, "Bad Request: file is too big");
      return { file_id, file_unique_id: file_id, file_path: `files/${file_id}` };
    },
  };

  /** A chat or a topic, as `from` sees it. */
  function chat(place: Chat, from: User, topic?: number) {
    if (!chats.has(place.id)) chats.set(place.id, { ...place, topics: new Set() });
    const known = chats.get(place.id);
    if (topic) known.topics.add(topic);
    const inTopic = topic && { message_thread_id: topic, is_topic_message: true };
    const messages = () =>
      shown.filter((one) => one.chat.id === place.id && one.message_thread_id === topic && !one.isDeleted);
    function draft() {
      const latest = drafts.get(placeOf({ chat_id: place.id, message_thread_id: topic }));
      return latest && Date.now() - latest.at < DRAFT_LIFE_MS ? latest : undefined;
    }
    return {
      draft,
      id: place.id,
      known,
      messages,
      texts: () => messages().map(({ text }) => text),
      as: (other: User) => chat(place, other, topic),
      topic: (id: number) => chat(place, from, id),

      /** Takes a text, or any fields of a message. */
      write(content: string | Partial<Message>): Message {
        const fields = typeof content === "string" ? { text: content } : content;
        const message = { message_id: ++lastId, date: now(), from, chat: place, ...inTopic, ...fields };
        if (!isHidden(message)) updates.push({ message });
        return message;
      },

      /** Sends a text as a client does: in parts of 4,096 characters at most, cut at a break, and trimmed. */
      paste(text: string): Message[] {
        return partsOfPaste(text).map((part) => this.write(part));
      },

      pressStop(): void {
        if (!draft()?.can_stop) throw new Error("The chat shows no stop button.");
        updates.push({ stopped_message_generation: { chat: place, draft_id: draft().draft_id } });
      },

      edit: (message: Message, text: string) =>
        updates.push({ edited_message: { ...message, text, edit_date: now() } }),

      /** Takes a button's label, or the data that a forged press would have. */
      press(message: Shown, label: string): string {
        const data = message.reply_markup?.inline_keyboard.flat().find(({ text }) => text === label)?.callback_data;
        const id = String(++lastId);
        presses.add(id);
        updates.push({ callback_query: { id, from, message, chat_instance: "1", data: data ?? label } });
        return id;
      },

      block(isBlocked: boolean): void {
        known.refusal = isBlocked ? new Refusal(403, "Forbidden: bot was blocked by the user") : undefined;
        const [old_chat_member, new_chat_member] = (isBlocked ? ["member", "kicked"] : ["kicked", "member"]).map(
          (status) => ({ status, user: me }),
        );
        updates.push({ my_chat_member: { chat: place, from, date: now(), old_chat_member, new_chat_member } });
      },
    };
  }

  const newToken = () => `${id}:${randomBytes(26).toString("base64url")}`;
  return {
    ...{ me, methods, updates, files, privacy, newToken, token: newToken() },
    /** Each call as it arrived: `{method, args, at}`. */
    calls: [],
    /** Runs before each call. It may wait, throw a `Refusal`, or give "disconnect" to have the call take effect unanswered. */
    intercept: undefined,

    callsOf(method: string) {
      return this.calls.filter((call) => call.method === method).map(({ args }) => args);
    },
    privately: (user: User) => chat({ id: user.id, type: "private", first_name: user.first_name }, user),
    group: (id: number, from: User, type = "supergroup") => chat({ id, type, title: "Garden club" }, from),

    /** The fields with which a message names a file that someone has uploaded. */
    file(bytes: Uint8Array | string, fields = {}) {
      const file_id = `file${++lastId}`;
      files.set(file_id, Buffer.from(bytes));
      return { file_id, file_unique_id: file_id, file_size: files.get(file_id).length, ...fields };
    },
  };
}

export function partsOfPaste(text: string): string[] {
  if (text.length <= 4096) return [text];
  const cut = ["\n\n", "\n", " "].map((gap) => text.lastIndexOf(gap, 4095)).find((at) => at > 2048) ?? 4096;
  return [text.slice(0, cut).trim(), ...partsOfPaste(text.slice(cut).trim())];
}

const placeOf = ({ chat_id, message_thread_id = 0 }) => `${chat_id}:${message_thread_id}`;

const now = () => Math.floor(Date.now() / 1000);
