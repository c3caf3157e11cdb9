import { z } from "zod";
import { serverUrl } from "../../core/server-url.ts";

export const DiscordConfig = z.strictObject({
  token: z
    .string()
    .trim()
    .transform((token) => token.replace(/^Bot +/, ""))
    .pipe(
      z
        .string()
        .regex(
          /^[\w=-]{1,100}\.[\w-]{1,100}\.[\w-]{1,200}$/,
          "must be the bot's token, which has two dots, and not the client secret",
        ),
    ),
  apiUrl: serverUrl.optional(),
});
export type DiscordConfig = z.infer<typeof DiscordConfig>;
