import { basename } from "node:path";
import type { ReactionTypeEmoji } from "grammy/types";
import mime from "mime";
import { createAccess } from "../../channels/admission.ts";
import { createChatClient } from "../../channels/calls.ts";
import { diagnose } from "../../channels/faults.ts";
import { showTurns } from "../../channels/previews.ts";
import { RetryLater, TandemError } from "../../core/errors.ts";
import type { Channel, ChannelHost } from "../../core/ports/channel.ts";
import { type Address, currentId, parseAddress } from "./address.ts";
import { type BotApi, CallFailed, isRefusal } from "./api.ts";
import { render } from "./markdown.ts";
import { poll } from "./poll.ts";
import type { Me } from "./reading.ts";
import { createReceiver, type Item } from "./receive.ts";
import { mayWriteTo, ownerOf } from "./rules.ts";
import { createSender, NO_PREVIEW } from "./send.ts";
import { split } from "./split.ts";
import { statusOf } from "./status.ts";

/** An access file is mended without a word to us. */
const RECHECK_MS = 15_000;

/** One bot, put together. `file` is where its access file would be. */
export function openBot(api: BotApi, host: ChannelHost, file: string): Channel {
  /** A failed call, in the port's terms. */
  function explain(error: unknown): never {
    if (!(error instanceof CallFailed)) throw error;
    if (isRefusal(error) || error.status === 403)
      throw new TandemError("invalid_request", `Telegram refused that (${error.message}).`);
    const { detail, fix, until } = diagnose(error, { channel: host.name, count: 4 });
    throw new RetryLater(`${detail} ${fix}`, new Date(until));
  }

  const me = async () => (await host.state.get<Me>("me")) ?? api.call("getMe", {}).catch(explain);
  const access = createAccess({ host, file, username: async () => (await me()).username });
  const line = createChatClient({ api, host, migrate: access.migrate });
  const send = createSender({ api, line });
  const take = createReceiver({ api, line, host, access, me });

  async function admittedAddress(chat?: string): Promise<Address> {
    const rules = await access.rules();
    const later = new Date(Date.now() + RECHECK_MS);
    if (rules.fileError) throw new RetryLater(`${file} is invalid. Replies wait until it is mended.`, later);
    if (rules.policy === "disabled")
      throw new RetryLater("The bot is switched off. Replies wait until it is on.", later);
    const chosen = chat ?? ownerOf(rules);
    if (chosen === undefined)
      throw new TandemError("forbidden", `Nobody is paired with the bot. Run \`tandem channel invite ${host.name}\`.`);
    const address = parseAddress(chosen);
    const id = String(await currentId(host.state, address.chat_id));
    if (mayWriteTo(rules, id)) return address;
    throw new TandemError(
      "forbidden",
      `Chat ${id} is not allowed to use the bot, so the bot does not write there. \`tandem channel access ${host.name}\` shows who is.`,
    );
  }

  async function targetOf({ chat, messageId }: { chat?: string; messageId: string }) {
    if (!/^\d{1,10}$/.test(messageId))
      throw new TandemError("invalid_request", `"message_id" must be the number that Telegram gave the message.`);
    return { chat_id: (await admittedAddress(chat)).chat_id, message_id: Number(messageId) };
  }

  return {
    access: access.forOwner,
    status: () => statusOf(host, access, file),
    take: (item, progress) => take(item as Item, progress),

    async listen(inbox, signal) {
      const addressOf = (chat: string) => admittedAddress(chat).catch(() => undefined);
      const polled = new AbortController();
      const previews = showTurns({ line, host, addressOf }, polled.signal);
      await poll({ api, host }, inbox, signal).finally(() => {
        polled.abort();
        return previews;
      });
    },

    async send(message, progress) {
      const to = message.isAside && message.chat ? parseAddress(message.chat) : await admittedAddress(message.chat);
      return { ids: await send(to, message, progress).catch(explain), chat: message.chat ?? String(to.chat_id) };
    },

    async edit({ text, ...target }) {
      const [part, ...more] = split(render(text), 4096);
      if (!part || more.length > 0)
        throw new TandemError("invalid_request", `"text" must be 1 to 4,096 characters. Send more as a reply.`);
      const place = await targetOf(target);
      const caption = { caption: part.text, caption_entities: part.entities };
      await line
        .call("editMessageText", { ...place, ...part, ...NO_PREVIEW }, { isOptional: true })
        .catch((error) => {
          // The words that go with a file are its caption.
          if (!isRefusal(error, /no text in the message/)) throw error;
          return line.call("editMessageCaption", { ...place, ...caption }, { isOptional: true });
        })
        .catch((error) => isRefusal(error, /not modified/) || explain(error));
    },

    async react({ emoji, ...target }) {
      // Telegram's list has no variation selectors.
      const reaction = [{ type: "emoji", emoji: emoji.replaceAll("\uFE0F", "") } as ReactionTypeEmoji];
      await line
        .call("setMessageReaction", { ...(await targetOf(target)), reaction }, { isOptional: true })
        .catch((error) => {
          if (!isRefusal(error, /REACTION_INVALID/)) explain(error);
          throw new TandemError("invalid_request", `Telegram has no such reaction. Use one such as 👍 👎 👀 🤔 or 🎉.`);
        });
    },

    async download(fileId) {
      const { path, bytes } = await api.download(fileId).catch(explain);
      return { bytes, name: basename(path), mimeType: mime.getType(path) ?? "application/octet-stream" };
    },
  };
}
