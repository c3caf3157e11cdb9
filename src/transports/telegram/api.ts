import { Api, GrammyError, HttpError, InputFile, type RawApi } from "grammy/web";
import { hasCode, TandemError } from "../../core/errors.ts";
import { readAtMost } from "../../core/files.ts";
import { type FileContent, MAX_FILE_BYTES } from "../../core/message.ts";
import { CallFailed } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";

/** Longer than a long poll, which Telegram holds for 50 s at most. */
const CALL_MS = 65_000;
const TRANSFER_MS = 10 * 60_000;
const CHECK_MS = 10_000;
const TOO_BIG = "Telegram gives a bot no file over 20 MB";
const UPLOADS = ["sendPhoto", "sendVoice", "sendDocument"];
const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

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
  const within = (ms: number, signal?: AbortSignal) =>
    AbortSignal.any([AbortSignal.timeout(ms), ...[signal, stopping].filter((one) => one !== undefined)]);

  /** Throws an error as a `CallFailed`, without the token. */
  function fail(error: unknown): never {
    if (error instanceof CallFailed) throw error;
    if (error instanceof GrammyError) {
      const { error_code, description, parameters } = error;
      const status = error_code === 400 && /rights|WRITE_FORBIDDEN/i.test(description) ? 403 : Number(error_code);
      throw new CallFailed(status || 500, /file is too big/.test(description) ? TOO_BIG : scrub(description), {
        retryAfterMs: parameters.retry_after && parameters.retry_after * 1000,
        movedTo: parameters.migrate_to_chat_id?.toString(),
      });
    }
    const thrown = error instanceof HttpError ? error.error : error;
    const cause = thrown instanceof Error ? thrown.cause : undefined;
    const silence = thrown instanceof SyntaxError ? "its answer was not JSON" : "no answer";
    const why = cause instanceof Error && "code" in cause ? scrub(cause.code) : silence;
    throw new CallFailed(0, why, { isUncertain: !hasCode(cause, ...NEVER_CONNECTED) });
  }

  async function call<Name extends Method>(method: Name, payload: Payload<Name>, signal?: AbortSignal) {
    const limit = within(UPLOADS.includes(method) ? TRANSFER_MS : CALL_MS, signal);
    const invoke = api.raw[method] as (...values: unknown[]) => Promise<Result<Name>>;
    return (method === "getMe" ? invoke(limit) : invoke(payload, limit)).catch(fail);
  }

  async function fetchFile(path: string): Promise<Uint8Array> {
    const response = await fetch(`${apiRoot}/file/bot${token}/${path}`, { signal: within(TRANSFER_MS) });
    if (!response.ok) {
      await response.body?.cancel();
      throw new CallFailed(response.status, `HTTP ${response.status}`);
    }
    const bytes = await readAtMost(response.body, MAX_FILE_BYTES);
    if (bytes) return bytes;
    throw new CallFailed(400, TOO_BIG);
  }

  return {
    call,

    /** grammY puts the name into a header as it is. */
    upload: ({ name, bytes }: FileContent): InputFile => new InputFile(bytes, name.replace(/[";\\/\p{Cc}]/gu, "_")),

    async download(file_id: string): Promise<{ path: string; bytes: Uint8Array }> {
      const { file_path: path } = await call("getFile", { file_id });
      if (!path) throw new CallFailed(400, "the file is no longer there");
      return { path, bytes: await fetchFile(path).catch(fail) };
    },
  };
}

/** Only a refusal counts. While Telegram cannot be reached, the channel is saved, and its status says so. */
export async function checkToken(bot: Bot): Promise<void> {
  const asking = connect(bot).call("getMe", {}, AbortSignal.timeout(CHECK_MS));
  if (await asking.then(() => false, isBadToken))
    throw new TandemError("invalid_request", `Telegram does not accept "config.token". Copy it again from @BotFather.`);
}

export const isBadToken = ({ status }: CallFailed) => status === 401 || status === 404;
