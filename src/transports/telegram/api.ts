import { Api, GrammyError, HttpError, InputFile, type RawApi } from "grammy/web";
import type { FileContent } from "../../core/message.ts";
import { CallFailed } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";
import { deadline } from "../../network/deadline.ts";
import { bytesOf, checkSecret, TRANSFER_MS, unanswered } from "../common/network.ts";

/** Longer than a long poll, which Telegram holds for 50 s at most. */
const CALL_MS = 65_000;
const TOO_BIG = "Telegram gives a bot no file over 20 MB";
const UPLOADS = ["sendPhoto", "sendVoice", "sendDocument"];

type Method = keyof RawApi;
type Payload<Name extends Method> = Omit<NonNullable<Parameters<RawApi[Name]>[0]>, keyof AbortSignal>;
type Result<Name extends Method> = Awaited<ReturnType<RawApi[Name]>>;

export type BotApi = ReturnType<typeof connect>;
export type Bot = { token: string; apiRoot?: string };

/** The one seam to Telegram. grammY's web build is a single file on the platform's own `fetch`. */
export function connect({ token, apiRoot = "https://api.telegram.org" }: Bot, stopping?: AbortSignal) {
  const api = new Api(token, { apiRoot, timeoutSeconds: TRANSFER_MS / 1000 });
  const secret = token.slice(token.indexOf(":") + 1);
  const scrub = (words: unknown) => oneLine(String(words).replaceAll(secret, "…"), 200);

  /** Throws an error as a `CallFailed`, without the token. */
  function fail(error: unknown): never {
    if (error instanceof GrammyError) {
      const { error_code, description, parameters } = error;
      const status = error_code === 400 && /rights|WRITE_FORBIDDEN/i.test(description) ? 403 : Number(error_code);
      throw new CallFailed(status || 500, /file is too big/.test(description) ? TOO_BIG : scrub(description), {
        retryAfterMs: parameters.retry_after && parameters.retry_after * 1000,
        movedTo: parameters.migrate_to_chat_id?.toString(),
      });
    }
    throw unanswered(error instanceof HttpError ? error.error : error);
  }

  async function call<Name extends Method>(method: Name, payload: Payload<Name>, signal?: AbortSignal) {
    const limit = deadline(UPLOADS.includes(method) ? TRANSFER_MS : CALL_MS, signal, stopping);
    const invoke = api.raw[method] as (...values: unknown[]) => Promise<Result<Name>>;
    return (method === "getMe" ? invoke(limit) : invoke(payload, limit)).catch(fail);
  }

  return {
    call,

    /** grammY puts the name into a header as it is. */
    upload: ({ name, bytes }: FileContent): InputFile => new InputFile(bytes, name.replace(/[";\\/\p{Cc}]/gu, "_")),

    async download(file_id: string): Promise<{ path: string; bytes: Uint8Array }> {
      const { file_path: path } = await call("getFile", { file_id });
      if (!path) throw new CallFailed(400, "the file is no longer there");
      const signal = deadline(TRANSFER_MS, stopping);
      return { path, bytes: await bytesOf(fetch(`${apiRoot}/file/bot${token}/${path}`, { signal })) };
    },
  };
}

export const checkToken = (bot: Bot) =>
  checkSecret(
    (signal) => connect(bot).call("getMe", {}, signal),
    `Telegram does not accept "config.token". Copy it again from @BotFather.`,
  );

export const isBadToken = ({ status }: CallFailed) => status === 401 || status === 404;
