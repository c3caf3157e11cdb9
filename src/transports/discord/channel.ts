import { type APIMessage, MessageFlags, PermissionFlagsBits, RESTJSONErrorCodes, Routes } from "discord-api-types/v10";
import { TandemError } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import type { Channel, ChannelHost } from "../../core/ports/channel.ts";
import { gapFindings } from "../common/catch-up.ts";
import { splitMarkdown } from "../common/split.ts";
import { type Step, stepsFor } from "../common/steps.ts";
import { connect, isRefusal } from "./api.ts";
import type { DiscordConfig } from "./config.ts";
import { askWhoIAm, CLOSED_FOR_GOOD, createListener } from "./listen.ts";
import { render } from "./markdown.ts";
import { createReader, type Item, type Me } from "./reading.ts";
import { inChat, PART_LENGTH, QUIET, referenceTo, sendStep, simplify } from "./send.ts";

const PERMISSIONS = (
  [
    "ViewChannel",
    "SendMessages",
    "AttachFiles",
    "ReadMessageHistory",
    "AddReactions",
    "CreatePublicThreads",
    "SendMessagesInThreads",
  ] as const
).reduce((all, name) => all | PermissionFlagsBits[name], 0n);

/** One bot, put together. */
export function openBot(config: DiscordConfig, host: ChannelHost): Channel<Item, Step> {
  const api = connect(config, host.stopping);
  const partsOf = (markdown: string) => splitMarkdown(render(markdown), PART_LENGTH);
  const change = (chat: string, id: string, body: object) =>
    inChat(api, chat, ({ channel }) =>
      api.patch(Routes.channelMessage(channel, checked(id)), { body: { ...QUIET, ...body } }),
    );

  return {
    ...createListener(api, host, config.token),
    read: createReader(api, host, async () => (await host.state.get<Me>("me")) ?? askWhoIAm(api)),
    split: (message) => stepsFor(message, { render, length: PART_LENGTH, maxFileMb: 10 }),
    send: (chat, step, context) => sendStep(api, chat, step, context),
    simplify,
    removeButtons: (chat, id) => change(chat, id, { components: [] }),

    async edit(chat, id, text) {
      const [content, ...more] = partsOf(text);
      if (!content || more.length > 0)
        throw new TandemError("invalid_request", `"text" must be 1 to 1,890 characters. Send more as a reply.`);
      await change(chat, id, { content });
    },

    async react(chat, id, emoji) {
      // The message that began a thread is outside it.
      const where = chat.endsWith(`:${id}`) ? chat.slice(0, -id.length - 1) : chat;
      await inChat(api, where, ({ channel }) =>
        api.put(Routes.channelMessageOwnReaction(channel, checked(id), emoji)),
      ).catch((error) => {
        if (!isRefusal(error, RESTJSONErrorCodes.UnknownEmoji)) throw error;
        throw new TandemError("invalid_request", "Discord has no such reaction. Use an emoji, such as 👍 or 👀.");
      });
    },

    // A preview is removed without its chat's thread being known, so its id is `CHANNEL/MESSAGE`.
    previews: {
      typing: (chat) => inChat(api, chat, ({ channel }) => api.post(Routes.channelTyping(channel))),
      remove: (_, id) => api.delete(routeOfPreview(id)),
      async show(chat, markdown, id) {
        const content = partsOf(markdown).at(-1);
        if (content && id) await api.patch(routeOfPreview(id), { body: { ...QUIET, content } });
        if (!content || id) return id;
        return inChat(api, chat, async ({ channel, replyTo }) => {
          const flags = QUIET.flags | MessageFlags.SuppressNotifications;
          const body = { ...QUIET, flags, content, message_reference: referenceTo(replyTo) };
          return `${channel}/${(await api.post<APIMessage>(Routes.channelMessages(channel), { body })).id}`;
        });
      },
    },

    diagnose({ status, message }) {
      const again = `\`tandem channel add ${host.name} --transport discord\``;
      if (status === 401) {
        const fix = `Reset it in the developer portal, and store the new one: ${again}. Replies wait until then.`;
        return { kind: "token", detail: "Discord does not accept the bot's token.", fix };
      }
      if (!message.startsWith(CLOSED_FOR_GOOD)) return undefined;
      const fix = `Check the bot's intents in the developer portal. Then save the channel again: \`tandem channel add ${host.name}\`.`;
      return { kind: "closed", detail: `Discord will not have the bot connect: ${message}.`, fix };
    },

    async status({ groups }) {
      const me = await host.state.get<Me>("me");
      // A token begins with the bot's id, which is its application's too unless that is very old.
      const client_id = me?.application ?? Buffer.from(config.token.split(".")[0] ?? "", "base64").toString();
      const query = new URLSearchParams({ client_id, scope: "bot", permissions: String(PERMISSIONS) });
      const link = { label: "Add it to a server", url: `https://discord.com/oauth2/authorize?${query}` };
      const found: Omit<Finding, "check">[] = [
        { status: "ok", detail: me ? `@${me.name} is listening.` : "The bot is connecting.", link },
      ];
      if (me && !me.readsAll && groups.length > 0) {
        const fix = "Switch on Message Content Intent under Bot in the developer portal, and save the channel again.";
        found.push({ status: "warn", detail: "In a server, the bot can read only the messages that mention it.", fix });
      }
      return [...found, ...(await gapFindings(host, "Let the bot view that channel and read its history."))];
    },
  };
}

function checked(messageId: string): string {
  if (/^\d{1,20}$/.test(messageId)) return messageId;
  throw new TandemError("invalid_request", `"message_id" must be the number that Discord gave the message.`);
}

function routeOfPreview(id: string) {
  const [channel = "", message = ""] = id.split("/");
  return Routes.channelMessage(channel, message);
}
