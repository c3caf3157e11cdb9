import type { ChannelHost, Received } from "../../core/ports/channel.ts";
import { clip } from "../../core/text.ts";
import { readPress, STALE_BUTTON } from "../common/buttons.ts";
import { metaFrom } from "../common/words.ts";
import type { SlackApi } from "./api.ts";
import type { Item, Message, Press } from "./events.ts";
import { commandMarks, mentionsIn, typedText } from "./text.ts";

const QUOTE_LENGTH = 30_000;
const MOST_NAMES = 20;

export interface Me {
  id: string;
  name: string;
  team: string;
}

/** A thread in which a message has been accepted. One that began with a word to the bot `isOurs`, and needs no mention. */
export interface KnownThread {
  at: number;
  isOurs: boolean;
}

type Place = Pick<Item, "chat" | "channel">;

/** Says what stored events mean. */
export function createReader(api: SlackApi, host: ChannelHost, me: () => Promise<Me>) {
  const { toSlash } = commandMarks(host.commands);
  const names = new Map<string, string>();

  /** A name is nice to have, so the id stands in for it whenever Slack gives none. */
  async function nameOf(id: string): Promise<string> {
    const lookUp = () =>
      api.call(async (slack) => {
        if (!/^[UW]/.test(id)) return (await slack.conversations.info({ channel: id })).channel?.name;
        const { user } = await slack.users.info({ user: id });
        return user?.profile?.display_name || user?.real_name || user?.name;
      });
    const name = names.get(id) ?? (await lookUp().catch(() => undefined));
    if (name) names.set(id, name);
    return name ?? id;
  }

  async function withNames(text: string): Promise<string> {
    for (const id of [...new Set(mentionsIn(text))].slice(0, MOST_NAMES)) await nameOf(id);
    return typedText(text, (id) => names.get(id) ?? id);
  }

  /** What a thread held before the agent was drawn into it. Without that, the message still goes on. */
  async function earlierIn(channel: string, { ts, thread_ts = ts }: Message): Promise<string> {
    const asking = api.call((slack) => slack.conversations.replies({ channel, ts: thread_ts, latest: ts, limit: 100 }));
    const { messages = [] } = (await asking.catch(() => undefined)) ?? {};
    const { id } = await me();
    const lines = await Array.fromAsync(
      messages.filter((one) => one.ts !== ts),
      async ({ user, text = "" }) =>
        `${user === id ? "you" : user ? await nameOf(user) : "a bot"}: ${await withNames(text)}`,
    );
    return clip(lines.join("\n"), QUOTE_LENGTH);
  }

  async function readMessage({ chat, channel }: Place, message: Message): Promise<Received> {
    const { user, ts, thread_ts, files, attachments } = message;
    const [bot, raw, isDirect] = [await me(), message.text ?? "", chat === user];
    const threadKey = isDirect ? thread_ts && `thread:${user}:${thread_ts}` : `thread:${chat}`;
    const known = threadKey ? await host.state.get<KnownThread>(threadKey) : undefined;
    const mentioned = mentionsIn(raw);
    const isMentioned = mentioned.includes(bot.id) || Boolean(known?.isOurs && mentioned.length === 0);
    const isReply = thread_ts !== undefined && thread_ts !== ts;

    const own = await withNames(raw.replace(new RegExp(`^\\s*<@${bot.id}(\\|[^>]*)?>[\\s,:]*(?=\\S)`), ""));
    const shared = await Array.fromAsync(
      attachments.filter(({ is_share }) => is_share),
      async ({ author_name, text }) => `[Forwarded from ${author_name ?? "someone"}:]\n${await withNames(text ?? "")}`,
    );
    const from = { id: user, name: await nameOf(user) };
    const group = isDirect ? undefined : { name: `#${await nameOf(channel)}`, isMentioned };
    return {
      sourceId: `${channel}:${ts}`,
      from,
      group,
      title: group && `${group.name}: ${clip(own, 60)}`,
      text: [toSlash(own.trim()), ...shared].filter(Boolean).join("\n\n"),
      files: files.map((file) => ({
        name: file.name ?? file.id,
        // A voice clip may come in a container for video.
        mimeType:
          file.mimetype?.replace(/^video/, file.subtype === "slack_audio" ? "audio" : "$&") ??
          "application/octet-stream",
        fetch: () => api.download(file),
      })),
      meta: metaFrom({
        ...{ source: "slack", message_id: ts, user: from.name, user_id: user, thread_ts },
        ts: new Date(Number(ts) * 1000).toISOString(),
        quote: isReply && !known && (isDirect || isMentioned) ? await earlierIn(channel, message) : undefined,
      }),
      state: threadKey
        ? { [threadKey]: { at: Date.now(), isOurs: known?.isOurs ?? !isReply } satisfies KnownThread }
        : undefined,
    };
  }

  async function readButton(
    { channel }: Place,
    { user, message, actions: [action] }: Press,
  ): Promise<Received | undefined> {
    function answer(text?: string): void {
      const aside = { channel, user: user.id, thread_ts: message.thread_ts };
      if (text) api.call((slack) => slack.chat.postEphemeral({ ...aside, text })).catch(() => {});
    }
    const press = readPress(action.value);
    if (!press) return void answer(STALE_BUTTON);
    return {
      sourceId: `${channel}:press:${user.id}:${action.action_ts}`,
      from: { id: user.id, name: await nameOf(user.id) },
      text: press.text,
      meta: metaFrom({ source: "slack", user_id: user.id, thread_ts: message.thread_ts }),
      button: { question: press.question, answer },
    };
  }

  return async function read([item]: [Item, ...Item[]]): Promise<Received | undefined> {
    if ("hasLeft" in item) return void (await host.noteDeparture(item.chat));
    if ("press" in item) return readButton(item, item.press);
    return item.message.user === (await me()).id ? undefined : readMessage(item, item.message);
  };
}
