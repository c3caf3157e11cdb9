import { basename, join } from "node:path";
import type { ReactionTypeEmoji, Update } from "grammy/types";
import mime from "mime";
import { TandemError } from "../../core/errors.ts";
import { type Channel, type ChannelHost, isRefusedCall, type Previews } from "../../core/ports/channel.ts";
import { readAccessFile } from "./access-file.ts";
import { isGroup, parseAddress } from "./address.ts";
import { type Bot, type BotApi, connect, isBadToken } from "./api.ts";
import { render, unstyled } from "./markdown.ts";
import type { Me } from "./reading.ts";
import { createReceiver } from "./receive.ts";
import { NO_PREVIEW, type Step, sendStep, simplify, stepsFor } from "./send.ts";
import { split } from "./split.ts";

/** One bot, put together. */
export function openBot(config: Bot & { stateDir?: string }, host: ChannelHost): Channel<Update, Step> {
  const api = connect(config, host.stopping);
  const me = async () => (await host.state.get<Me>("me")) ?? api.call("getMe", {});
  const path = config.stateDir && join(config.stateDir, "access.json");

  return {
    ...createReceiver(api, host, me),
    split: stepsFor,
    send: (chat, step, context) => sendStep(api, chat, step, context),
    simplify,
    previews: previewsOf(api),
    accessFile: path ? { path, read: () => readAccessFile(path) } : undefined,
    invitation: async (code) => ({ url: `https://t.me/${(await me()).username}?start=${code}`, step: "press Start" }),

    async edit(chat, messageId, text) {
      const [part, ...more] = split(render(text), 4096);
      if (!part || more.length > 0)
        throw new TandemError("invalid_request", `"text" must be 1 to 4,096 characters. Send more as a reply.`);
      const target = targetOf(chat, messageId);
      await api
        .call("editMessageText", { ...target, ...part, ...NO_PREVIEW })
        .catch((error) => {
          // The words that go with a file are its caption.
          if (!isRefusedCall(error, /no text in the message/)) throw error;
          return api.call("editMessageCaption", { ...target, caption: part.text, caption_entities: part.entities });
        })
        .catch((error) => isRefusedCall(error, /not modified/) || Promise.reject(error));
    },

    removeButtons: (chat, messageId) => api.call("editMessageReplyMarkup", targetOf(chat, messageId)),

    async react(chat, messageId, emoji) {
      // Telegram's list has no variation selectors.
      const reaction = [{ type: "emoji", emoji: emoji.replaceAll("\uFE0F", "") } as ReactionTypeEmoji];
      await api.call("setMessageReaction", { ...targetOf(chat, messageId), reaction }).catch((error) => {
        if (!isRefusedCall(error, /REACTION_INVALID/)) throw error;
        throw new TandemError("invalid_request", `Telegram has no such reaction. Use one such as 👍 👎 👀 🤔 or 🎉.`);
      });
    },

    async download(fileId) {
      const { path, bytes } = await api.download(fileId);
      return { bytes, name: basename(path), mimeType: mime.getType(path) ?? "application/octet-stream" };
    },

    diagnose(failure) {
      if (isBadToken(failure)) {
        const fix = `Get the bot's token from @BotFather, and store it: \`tandem channel add ${host.name} --transport telegram\`. Replies wait until then.`;
        return { kind: "token", detail: "Telegram does not accept the bot's token. It may have been revoked.", fix };
      }
      if (failure.status !== 409) return undefined;
      if (/webhook/i.test(failure.message)) {
        const fix = `Stop the program that set it. Then save the channel again, which removes it: \`tandem channel add ${host.name}\`.`;
        return { kind: "webhook", detail: "The bot has a webhook, which gets its messages instead of Tandem.", fix };
      }
      const fix = "Stop that program. If you cannot find it, revoke the token with @BotFather and store the new one.";
      return { kind: "conflict", detail: "Another program is polling this bot, and may take its messages.", fix };
    },

    async status({ groups, file }) {
      const bot = await host.state.get<Me>("me");
      const found: { status: "ok" | "warn"; detail: string; fix?: string }[] = [
        { status: "ok", detail: bot ? `@${bot.username} is listening.` : "The bot is connecting." },
      ];
      if (bot && !bot.can_read_all_group_messages && groups.length > 0) {
        const status = groups.every(({ requireMention }) => requireMention) ? "ok" : "warn";
        const fix =
          "For more, make it an admin of the group, or turn off /setprivacy with @BotFather and add it again.";
        found.push({ status, detail: "In groups, Telegram may show the bot only commands and replies to it.", fix });
      }
      for (const [from, to] of await host.state.list("moved:")) {
        const detail = `Group ${from} is now the supergroup ${to}, and keeps its thread and rules.`;
        if (file?.groups.some(({ id }) => id === from))
          found.push({ status: "warn", detail, fix: `Put the new id in ${path}.` });
        else if (groups.some(({ id }) => id === String(to))) found.push({ status: "ok", detail });
      }
      return found;
    },
  };
}

function targetOf(chat: string, messageId: string) {
  if (/^\d{1,10}$/.test(messageId)) return { chat_id: parseAddress(chat).chat_id, message_id: Number(messageId) };
  throw new TandemError("invalid_request", `"message_id" must be the number that Telegram gave the message.`);
}

function previewsOf(api: BotApi): Previews {
  const endOf = (markdown: string) => split(render(markdown)).at(-1);
  let hasDrafts = true;
  return {
    typing: (chat) => api.call("sendChatAction", { ...parseAddress(chat), action: "typing" }),
    remove: (chat, messageId) => api.call("deleteMessage", targetOf(chat, messageId)),

    async show(chat, markdown, messageId) {
      const part = endOf(markdown);
      if (part && messageId)
        await api.call("editMessageText", { ...targetOf(chat, messageId), ...part, ...NO_PREVIEW });
      if (!part || messageId) return messageId;
      const silent = { ...parseAddress(chat), ...part, ...NO_PREVIEW, disable_notification: true };
      return String((await api.call("sendMessage", silent)).message_id);
    },

    drafts: {
      workIn: (chat) => hasDrafts && !isGroup(chat),
      async show(chat, markdown, draft_id) {
        // With no text, a draft reads "Thinking…".
        const draft = { ...parseAddress(chat), ...(endOf(markdown) ?? unstyled("")), draft_id, can_stop: true };
        await api.call("sendMessageDraft", draft).catch((error) => {
          // An older Bot API server does not know the method.
          hasDrafts = error.status !== 404;
          throw error;
        });
      },
    },
  };
}
