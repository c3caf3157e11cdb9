import { isAbsolute } from "node:path";
import { z } from "zod";
import type { Transport } from "../../core/ports/channel.ts";
import { serverUrl } from "../../core/server-url.ts";
import { telegramId } from "./address.ts";

const TOKEN = "must be a bot's token from @BotFather, such as 123456:ABC-def";

const Config = z.strictObject({
  token: z
    .string({ error: ({ input }) => (input === undefined ? "is required. @BotFather gives you one" : TOKEN) })
    .trim()
    .regex(/^\d{1,16}:[\w-]{1,200}$/, TOKEN),
  apiRoot: serverUrl.optional(),
  stateDir: z.string().refine(isAbsolute, "must be an absolute path").optional(),
});

export const telegram: Transport<z.infer<typeof Config>> = {
  service: "Telegram",
  label: "A Telegram bot",
  config: Config,
  fields: {
    token: {
      kind: "secret",
      label: "Bot token",
      hint: "In Telegram, send /newbot to @BotFather, and paste what it gives you.",
    },
    apiRoot: {
      kind: "url",
      label: "Bot API server",
      hint: "Only if you run your own.",
      placeholder: "https://api.telegram.org",
    },
    stateDir: { kind: "folder", label: "Folder of access.json", hint: "Only if it is not in the state folder." },
  },
  id: telegramId,
  idHint: "Telegram’s number for a person, or the negative one of a group.",
  groupPrefix: "-",

  // Telegram allows about one message a second in a chat, 20 a minute in a group, and 30 a second in all.
  pace: { person: 1000, group: 3600, all: 40 },
  identify: ({ token }) => token.slice(0, token.indexOf(":")),
  verify: async (config) => (await import("./api.ts")).checkToken(config),
  open: async (config, host) => (await import("./channel.ts")).openBot(config, host),
};
