import { z } from "zod";
import type { Transport } from "../../core/ports/channel.ts";
import { CHANNEL_PREFIX } from "../common/fields.ts";
import { DiscordConfig } from "./config.ts";

export const discord: Transport<DiscordConfig> = {
  service: "Discord",
  label: "A Discord bot",
  config: DiscordConfig,
  steps: [
    {
      text: "Create an application.",
      link: {
        label: "Open the developer portal",
        url: "https://discord.com/developers/applications?new_application=true",
      },
    },
    { text: "Under Bot, switch on Message Content Intent. Then press Reset Token, and copy the token." },
  ],
  fields: {
    token: {
      kind: "secret",
      label: "Bot token",
      hint: "Once it is saved, you get the link that adds the bot to your server.",
    },
    apiUrl: {
      kind: "url",
      label: "API server",
      hint: "Only for one other than discord.com.",
      placeholder: "https://discord.com/api",
    },
  },
  id: z
    .string()
    .trim()
    .regex(
      /^(channel-)?[1-9]\d{0,19}$/,
      `must be a user's id, or ${CHANNEL_PREFIX} and a channel's id, and not a name`,
    ),
  idHint: `A user’s id, or ${CHANNEL_PREFIX} and a channel’s id. Developer Mode lets you copy them.`,
  groupPrefix: CHANNEL_PREFIX,
  // A token begins with the bot's id.
  identify: ({ token }) => token.slice(0, token.indexOf(".")),
  verify: async (config) => (await import("./api.ts")).checkToken(config),
  open: async (config, host) => (await import("./channel.ts")).openBot(config, host),
};
