import { isAbsolute, join } from "node:path";
import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import type { Transport } from "../../core/ports/channel.ts";
import { CallFailed, connect } from "./api.ts";

const CHECK_MS = 10_000;

const Given = z.strictObject({
  /** A channel that has one keeps it, as it does the other fields. */
  token: z
    .string()
    .trim()
    .regex(/^\d{1,16}:[\w-]{1,200}$/, "must be a bot's token from @BotFather, such as 123456:ABC-def")
    .optional(),
  apiRoot: z
    .url({ protocol: /^https?$/, error: "must be an http or https URL" })
    .refine((url) => !/[@?#]/.test(url), "must have no password, query or fragment")
    .transform((url) => url.replace(/\/+$/, ""))
    .optional(),
  stateDir: z.string().refine(isAbsolute, "must be an absolute path").optional(),
});

type Config = Omit<z.infer<typeof Given>, "token">;

/** Unless its channel names others, a bot talks to `url`, and looks for an `access.json` in `stateDir`. */
export function createTelegram({
  url,
  stateDir,
}: {
  url: string;
  stateDir: string;
}): Transport<z.infer<typeof Given>, Config> {
  return {
    config: Given,
    listens: true,

    async setUp({ token: given, ...fields }, old) {
      const config = { ...old?.config, ...fields };
      // A stored token goes to no server but the one that it was given for.
      const token = given ?? (config.apiRoot === old?.config.apiRoot ? old?.secret : undefined);
      if (!token) throw new TandemError("invalid_request", `"config.token" is required. @BotFather gives you one.`);
      if (given) await check(token, config.apiRoot ?? url);
      return { config, secret: token, identity: `telegram:${token.split(":")[0]}` };
    },

    async open({ config, secret }, host) {
      const { openBot } = await import("./channel.ts");
      const api = await connect(secret, config.apiRoot ?? url, host.stopping);
      return openBot(api, host, join(config.stateDir ?? stateDir, "access.json"));
    },
  };
}

/** Only a refusal counts. While Telegram cannot be reached, the channel is saved, and its status says so. */
async function check(token: string, apiRoot: string): Promise<void> {
  const api = await connect(token, apiRoot);
  await api.call("getMe", {}, AbortSignal.timeout(CHECK_MS)).catch((error) => {
    if (error instanceof CallFailed && [401, 404].includes(error.status))
      throw new TandemError(
        "invalid_request",
        `Telegram does not accept "config.token". Copy it again from @BotFather.`,
      );
  });
}
