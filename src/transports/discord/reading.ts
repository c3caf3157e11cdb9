import {
  type APIAttachment,
  type APIMessage,
  type APIRole,
  type APIUser,
  MessageFlags,
  Routes,
} from "discord-api-types/v10";
import { CallFailed, type ChannelHost, type Received } from "../../core/ports/channel.ts";
import { clip } from "../../core/text.ts";
import { deadline } from "../../network/deadline.ts";
import { readPress, STALE_BUTTON } from "../common/buttons.ts";
import { CHANNEL_PREFIX } from "../common/fields.ts";
import { bytesOf, TRANSFER_MS } from "../common/network.ts";
import { metaFrom } from "../common/words.ts";
import type { DiscordApi } from "./api.ts";

const UNREADABLE = "That kind of message cannot be read. Send text, a voice message or a file.";
const NO_CONTENT = "Discord shows me a message here only if it mentions me.";

export interface Me {
  id: string;
  name: string;
  application: string;
  /** Whether it has the intent for the content of all messages. Without it, only direct ones and mentions have any. */
  readsAll: boolean;
}

type Press = { id: string; token: string; user: APIUser; value: string };
export type Item = { chat: string } & ({ message: APIMessage } | { press: Press });

const nameOf = ({ global_name, username }: APIUser) => global_name ?? username;

/** A message's text as its writer saw it, without the word to the bot that it begins with. */
function wordsOf({ content, mentions }: Pick<APIMessage, "content" | "mentions">, botId: string): string {
  const named = (mark: string, id: string) => {
    const user = mentions.find((one) => one.id === id);
    return user ? `@${nameOf(user)}` : mark;
  };
  return content.replace(new RegExp(`^\\s*<@!?${botId}>[\\s,:]*(?=\\S)`), "").replace(/<@!?(\d+)>/g, named);
}

/** Says what stored events mean. */
export function createReader(api: DiscordApi, host: ChannelHost, me: () => Promise<Me>) {
  const attachmentsOf = ({ attachments, message_snapshots = [] }: APIMessage) => [
    ...attachments,
    ...message_snapshots.flatMap(({ message }) => message.attachments),
  ];
  const fetchFile = ({ url }: APIAttachment) => bytesOf(fetch(url, { signal: deadline(TRANSFER_MS, host.stopping) }));

  /** A file's address runs out, and the message then has a new one. */
  async function download({ channel_id, id }: APIMessage, file: APIAttachment): Promise<Buffer> {
    return fetchFile(file).catch(async (failure: CallFailed) => {
      if (![403, 404].includes(failure.status)) throw failure;
      const now = await api.get<APIMessage>(Routes.channelMessage(channel_id, id));
      const renewed = attachmentsOf(now).find((one) => one.id === file.id);
      if (renewed) return fetchFile(renewed);
      throw new CallFailed(400, "the file is no longer there");
    });
  }

  /** An invitation gives the bot a role of its own name, which Discord offers beside it for a mention. This makes that one of the bot. */
  async function withRoleAsBot(message: APIMessage, bot: Me): Promise<APIMessage> {
    if (message.mention_roles.length === 0) return message;
    const channel = await api.channel(message.channel_id);
    const guild = "guild_id" in channel ? channel.guild_id : undefined;
    const roles = guild ? await api.get<APIRole[]>(Routes.guildRoles(guild)) : [];
    const own = roles.find(({ id, tags }) => tags?.bot_id === bot.id && message.mention_roles.includes(id));
    if (!own) return message;
    const self = { id: bot.id, username: bot.name, global_name: null, discriminator: "0", avatar: null };
    const content = message.content.replaceAll(`<@&${own.id}>`, `<@${bot.id}>`);
    return { ...message, content, mentions: [...message.mentions, self] };
  }

  async function groupOf(chat: string, { id, mentions, referenced_message }: APIMessage, bot: Me) {
    const [channelId = "", thread] = chat.slice(CHANNEL_PREFIX.length).split(":");
    const isOurThread = await host.state.get(`thread:${chat}`);
    const isMentioned =
      [...mentions, referenced_message?.author].some((user) => user?.id === bot.id) ||
      (Boolean(isOurThread) && mentions.length === 0);
    const name = (await api.channel(channelId).catch(() => undefined))?.name ?? channelId;
    // A thread that begins with a word to the bot needs no more mentions. It has the id of that message.
    return {
      group: { name: `#${name}`, isMentioned },
      state: thread === id ? { [`thread:${chat}`]: true } : undefined,
    };
  }

  async function readMessage(chat: string, written: APIMessage): Promise<Received> {
    const bot = await me();
    const message = await withRoleAsBot(written, bot);
    const { id, author, timestamp, referenced_message: replied, message_snapshots = [], sticker_items = [] } = message;
    const { group, state } = chat === author.id ? {} : await groupOf(chat, message, bot);
    const own = wordsOf(message, bot.id);
    const text = [
      own,
      ...message_snapshots.map((forward) => `[Forwarded:]\n${wordsOf({ ...forward.message, mentions: [] }, bot.id)}`),
      ...sticker_items.map(({ name }) => `[Sticker: ${name}]`),
    ]
      .filter(Boolean)
      .join("\n\n");
    const files = attachmentsOf(message).map((file) => ({
      name: file.filename,
      mimeType: file.content_type ?? "application/octet-stream",
      fetch: () => download(message, file),
    }));
    return {
      ...{ sourceId: id, from: { id: author.id, name: nameOf(author) }, group, state, text, files },
      title: group && `${group.name}: ${clip(own, 60)}`,
      notice: text || files.length > 0 ? undefined : group && !bot.readsAll ? NO_CONTENT : UNREADABLE,
      meta: metaFrom({
        ...{ source: "discord", message_id: id, user: author.username, user_id: author.id },
        ts: new Date(timestamp).toISOString(),
        ...(replied && {
          quote: wordsOf(replied, bot.id),
          quote_from: replied.author.id === bot.id ? `you (@${bot.name})` : nameOf(replied.author),
          quote_id: replied.id,
        }),
      }),
    };
  }

  async function readButton({ id, token, user, value }: Press): Promise<Received | undefined> {
    const { application } = await me();
    function answer(content?: string): void {
      const body = { content, flags: MessageFlags.Ephemeral, allowed_mentions: { parse: [] } };
      if (content) api.post(Routes.webhook(application, token), { body, auth: false }).catch(() => {});
    }
    const press = readPress(value);
    if (!press) return void answer(STALE_BUTTON);
    const from = { id: user.id, name: nameOf(user) };
    const meta = { source: "discord", user_id: user.id };
    return { sourceId: `press:${id}`, from, meta, text: press.text, button: { question: press.question, answer } };
  }

  return ([item]: [Item, ...Item[]]) =>
    "press" in item ? readButton(item.press) : readMessage(item.chat, item.message);
}
