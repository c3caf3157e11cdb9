import { hash } from "node:crypto";
import { z } from "zod";
import type { Transport } from "../../core/ports/channel.ts";
import { CHANNEL_PREFIX } from "../common/fields.ts";
import { SlackConfig } from "./config.ts";

const MANIFEST = {
  display_information: { name: "Tandem" },
  features: {
    bot_user: { display_name: "Tandem", always_online: true },
    app_home: { messages_tab_enabled: true, messages_tab_read_only_enabled: false },
  },
  oauth_config: {
    scopes: {
      bot: [
        ...["chat:write", "reactions:write", "users:read", "files:read", "files:write", "im:history", "im:write"],
        ...["channels:history", "channels:read", "groups:history", "groups:read"],
      ],
    },
  },
  settings: {
    socket_mode_enabled: true,
    interactivity: { is_enabled: true },
    event_subscriptions: { bot_events: ["message.im", "message.channels", "message.groups", "member_left_channel"] },
  },
};

export const slack: Transport<SlackConfig> = {
  service: "Slack",
  label: "A Slack app",
  config: SlackConfig,
  steps: [
    {
      text: "Create the app in your workspace. The link fills in all its settings.",
      link: {
        label: "Create the app",
        url: `https://api.slack.com/apps?new_app=1&manifest_json=${encodeURIComponent(JSON.stringify(MANIFEST))}`,
      },
    },
    { text: "Under Install App, install it, and copy the bot token." },
    { text: "Under Basic Information → App-Level Tokens, generate a token with the scope `connections:write`." },
  ],
  fields: {
    botToken: { kind: "secret", label: "Bot token", hint: "It begins with xoxb-." },
    appToken: { kind: "secret", label: "App-level token", hint: "It begins with xapp-." },
    apiUrl: {
      kind: "url",
      label: "API server",
      hint: "Only for one other than slack.com.",
      placeholder: "https://slack.com/api",
    },
  },
  id: z
    .string()
    .trim()
    .transform((id) => id.replace(/^(?=[CG])/, CHANNEL_PREFIX))
    .pipe(
      z
        .string()
        .regex(
          /^([UW]|channel-[CG])[A-Z\d]{1,30}$/,
          "must be a member id such as U012AB3CD, or a channel id, and not a name",
        ),
    ),
  idHint: `A member id, such as U012AB3CD, or ${CHANNEL_PREFIX} and a channel’s id.`,
  groupPrefix: CHANNEL_PREFIX,
  // An app-level token names its app, which stays the same when the tokens are renewed.
  identify: ({ appToken }) => /^xapp-\d+-(A\w+)-/.exec(appToken)?.[1] ?? hash("sha256", appToken),
  verify: async (config) => (await import("./api.ts")).checkTokens(config),
  open: async (config, host) => (await import("./channel.ts")).openApp(config, host),
};
