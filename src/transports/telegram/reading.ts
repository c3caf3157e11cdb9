import type { Chat, Message, MessageOrigin, User, UserFromGetMe } from "grammy/types";
import { localTime, oneLine } from "../../core/text.ts";
import { metaFrom } from "../common/words.ts";
import { allBlocks, linkToUser, markdownOf } from "./rich-message.ts";

const SERVICE =
  /^(new_chat_|left_chat_|delete_chat_|pinned_|(general_)?forum_topic_|video_chat_|migrate_|boost_|chat_\w+_set$|\w+_chat_created$|write_access_|message_auto_delete_)/;

export type Me = Pick<UserFromGetMe, "id" | "username" | "can_read_all_group_messages">;

export interface Attachment {
  kind: string;
  file_id: string;
  file_size?: number;
  name: string;
  mimeType: string;
}

/** For each kind of file, the extension and type that it has if Telegram names none. */
const MEDIA = {
  document: ["bin", "application/octet-stream"],
  voice: ["ogg", "audio/ogg"],
  audio: ["mp3", "audio/mpeg"],
  video: ["mp4", "video/mp4"],
  video_note: ["mp4", "video/mp4"],
  animation: ["mp4", "video/mp4"],
  photo: ["jpg", "image/jpeg"],
} as const;

/** A message has one file at most, unless it is a rich one. */
export function attachmentsOf(message: Message): Attachment[] {
  const inBlocks = allBlocks(message.rich_message?.blocks ?? []).flatMap((block, at) => {
    const holder =
      block.type === "voice_note" ? { voice: block.voice_note } : (block as Pick<Message, keyof typeof MEDIA>);
    return fileIn(holder, `${message.message_id}-${at + 1}`);
  });
  return [...fileIn(message, String(message.message_id)), ...inBlocks];
}

/** `id` goes into the name of a file that has none. */
function fileIn(holder: Pick<Message, keyof typeof MEDIA>, id: string): Attachment[] {
  for (const kind of Object.keys(MEDIA) as (keyof typeof MEDIA)[]) {
    // A photo comes in several sizes, the largest last.
    const file: (Pick<Attachment, "file_id" | "file_size"> & { file_name?: string; mime_type?: string }) | undefined =
      kind === "photo" ? holder.photo?.at(-1) : holder[kind];
    if (!file) continue;
    const [extension, usualType] = MEDIA[kind];
    const { file_id, file_size, file_name = `${kind}-${id}.${extension}`, mime_type = usualType } = file;
    return [{ kind, file_id, file_size, name: file_name, mimeType: mime_type }];
  }
  return [];
}

export function nameOf(who: User | Chat): string {
  const name = "title" in who && who.title ? who.title : [who.first_name, who.last_name].filter(Boolean).join(" ");
  return oneLine(who.username ? `${name} (@${who.username})` : name, 80) || String(who.id);
}

export function titleOf({ chat, is_topic_message, message_thread_id, reply_to_message }: Message): string {
  const topic = reply_to_message?.forum_topic_created?.name ?? `topic ${message_thread_id}`;
  return is_topic_message ? `${nameOf(chat)}: ${topic}` : nameOf(chat);
}

export const isService = (message: Message) => Object.keys(message).some((key) => SERVICE.test(key));

/** Whether reading a message failed because it has a shape that we do not know. */
export const isMisshapen = (error: unknown) => error instanceof TypeError || error instanceof RangeError;

export const wordsOf = ({ text, caption, rich_message }: Message) =>
  text ?? caption ?? markdownOf(rich_message?.blocks ?? []);

/** Whether a message gives one of these commands, Telegram's own `/start`, or any command to a bot that it names. */
export function isCommand({ text = "", forward_origin }: Message, commands: string[]): boolean {
  const [, name, bot] = /^(?:@\w+[\s,:]+)?\/(\w+)(@\w+)?(?:\s|$)/.exec(text) ?? [];
  if (forward_origin || name === undefined) return false;
  return bot !== undefined || [...commands, "start"].includes(name.toLowerCase());
}

/** In a topic, a message that replies to nothing names the topic's first message. */
export const repliedTo = ({ reply_to_message: replied }: Message) =>
  replied && !replied.forum_topic_created ? (replied as Message) : undefined;

/** Whether a message in a group is meant for the bot. */
export function isAddressed(message: Message, me: Me, commands: string[]): boolean {
  const words = wordsOf(message);
  return (
    repliedTo(message)?.from?.id === me.id ||
    commands.includes(/^\/(\w+)(\s|$)/.exec(words)?.[1] ?? "") ||
    new RegExp(`@${me.username}\\b`, "i").test(words) ||
    words.includes(linkToUser(me.id)) ||
    (message.entities ?? message.caption_entities ?? []).some(
      (one) => one.type === "text_mention" && one.user.id === me.id,
    )
  );
}

export function isForAnotherBot(message: Message, me: Me): boolean {
  const bot = /^\/\w+@(\w+)/.exec(wordsOf(message))?.[1];
  return !message.forward_origin && bot !== undefined && bot.toLowerCase() !== me.username.toLowerCase();
}

/** What an agent reads. A forwarded or edited text follows a line that says so, and is thus never a command. */
export function textOf(message: Message, me: Me, isEdit: boolean): string {
  const own = wordsOf(message)
    .replace(new RegExp(`^(/\\w+)@${me.username}\\b|^@${me.username}\\b[\\s,:]+(?=\\S)`, "i"), "$1")
    .replace(/^\/start(\s+[\w-]+)?$/, "/help");
  const links = (message.entities ?? message.caption_entities ?? []).flatMap((entity) =>
    entity.type === "text_link" ? [`[Link: ${entity.url}]`] : [],
  );
  const origin = message.forward_origin;
  const lead = [
    isEdit && "[An earlier message was edited. It now reads:]",
    origin && `[Forwarded from ${originOf(origin)}, first written ${localTime(new Date(origin.date * 1000))}:]`,
  ].filter(Boolean);
  const body = (lead.length > 0 ? wordsOf(message) : own) || described(message);
  return body || attachmentsOf(message).length > 0 ? [...lead, body, ...links].filter(Boolean).join("\n") : "";
}

function described({ location, venue, contact, sticker, poll }: Message): string {
  const place = venue ? `${venue.title}, ${venue.address}, at ` : "";
  if (location) return `[Location: ${place}${location.latitude}, ${location.longitude}]`;
  if (contact)
    return `[Contact: ${[contact.first_name, contact.last_name, contact.phone_number].filter(Boolean).join(" ")}]`;
  if (sticker) return `[Sticker: ${sticker.emoji ?? "no emoji"}]`;
  return poll ? `[Poll: ${poll.question} ${poll.options.map(({ text }) => text).join(" / ")}]` : "";
}

function originOf(origin: MessageOrigin): string {
  switch (origin.type) {
    case "user":
      return nameOf(origin.sender_user);
    case "hidden_user":
      return oneLine(origin.sender_user_name, 80);
    case "chat":
      return nameOf(origin.sender_chat);
    default:
      return origin.chat ? nameOf(origin.chat) : "someone";
  }
}

/** What a message replies to, which may be a part of another message, or a message of another chat. */
function quoteOf(message: Message, me: Me) {
  const replied = repliedTo(message);
  const whole = replied && (wordsOf(replied) || described(replied) || attachmentsOf(replied)[0]?.name);
  const origin = replied?.forward_origin ?? message.external_reply?.origin;
  const sender = replied?.sender_chat ?? replied?.from;
  // An agent is not told its bot's name.
  const name = sender?.id === me.id ? `you (@${me.username})` : sender && nameOf(sender);
  return {
    quote: message.quote?.text ?? whole,
    quote_from: origin ? originOf(origin) : name,
    quote_id: replied?.message_id,
  };
}

/** The strings that go with a message, most of them under the names that Parachute Agent gave them. */
export function metaOf(message: Message, me: Me, from: User, file?: Attachment): Record<string, string> {
  return metaFrom({
    source: "telegram",
    message_id: message.message_id,
    user: from.username ?? from.first_name,
    user_id: from.id,
    ts: new Date((message.edit_date ?? message.date) * 1000).toISOString(),
    attachment_kind: file?.kind,
    attachment_file_id: file?.file_id,
    attachment_size: file?.file_size,
    attachment_mime: file?.mimeType,
    ...quoteOf(message, me),
  });
}
