import type { ApiError } from "grammy/types";
import type { Api, InputFile, RawApi } from "grammy/web";
import { hasCode } from "../../core/errors.ts";
import { type FileContent, MAX_FILE_BYTES } from "../../core/message.ts";
import { oneLine } from "../../core/text.ts";

/** Longer than a long poll, which Telegram holds for 50 s at most. */
const CALL_MS = 65_000;
const TRANSFER_MS = 10 * 60_000;
const UPLOADS = ["sendPhoto", "sendVoice", "sendDocument"];
const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

export type Method = keyof RawApi;
export type Payload<Name extends Method> = Omit<NonNullable<Parameters<RawApi[Name]>[0]>, keyof AbortSignal>;
export type Result<Name extends Method> = Awaited<ReturnType<RawApi[Name]>>;

/** A call that failed. It holds neither the token nor what was sent, so it may be shown and logged. */
export class CallFailed extends Error {
  /** Telegram's error code, or 0 if it gave no answer. */
  readonly status: number;
  readonly parameters: NonNullable<ApiError["parameters"]>;
  /** Whether the call may have taken effect all the same. */
  readonly isUncertain: boolean;

  constructor(status: number, description: string, { parameters = {}, isUncertain = status >= 500 } = {}) {
    super(description);
    this.status = status;
    this.parameters = parameters;
    this.isUncertain = isUncertain;
  }
}

export type BotApi = Awaited<ReturnType<typeof connect>>;

/** The one seam to Telegram. grammY's web build is a single file on the platform's own `fetch`. */
export async function connect(token: string | undefined, apiRoot: string, stopping?: AbortSignal) {
  const grammy = await import("grammy/web");
  const api: Api = new grammy.Api(token ?? "", { apiRoot, timeoutSeconds: TRANSFER_MS / 1000 });
  const secret = token?.split(":")[1] ?? "\0";
  const scrub = (words: unknown) => oneLine(String(words).replaceAll(secret, "…"), 200);
  const within = (ms: number, signal?: AbortSignal) =>
    AbortSignal.any([AbortSignal.timeout(ms), ...[signal, stopping].filter((one) => one !== undefined)]);

  function explain(error: unknown): CallFailed {
    if (error instanceof CallFailed) return error;
    if (error instanceof grammy.GrammyError)
      return new CallFailed(Number(error.error_code) || 500, scrub(error.description), error);
    const thrown = error instanceof grammy.HttpError ? error.error : error;
    const cause = thrown instanceof Error ? thrown.cause : undefined;
    const silence = thrown instanceof SyntaxError ? "its answer was not JSON" : "no answer";
    const why = cause instanceof Error && "code" in cause ? scrub(cause.code) : silence;
    return new CallFailed(0, why, { isUncertain: !hasCode(cause, ...NEVER_CONNECTED) });
  }

  async function call<Name extends Method>(method: Name, payload: Payload<Name>, signal?: AbortSignal) {
    // `tandem secret forget-all` leaves a channel without its token.
    if (!token) throw new CallFailed(401, "Unauthorized");
    const limit = within(UPLOADS.includes(method) ? TRANSFER_MS : CALL_MS, signal);
    const invoke = api.raw[method] as (...values: unknown[]) => Promise<Result<Name>>;
    try {
      return await (method === "getMe" ? invoke(limit) : invoke(payload, limit));
    } catch (error) {
      throw explain(error);
    }
  }

  async function fetchFile(path: string): Promise<Uint8Array> {
    const response = await fetch(`${apiRoot}/file/bot${token}/${path}`, { signal: within(TRANSFER_MS) });
    if (!response.ok) {
      await response.body?.cancel();
      throw new CallFailed(response.status, `HTTP ${response.status}`);
    }
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > MAX_FILE_BYTES) throw new CallFailed(400, "file is too big");
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  return {
    call,

    /** grammY puts the name into a header as it is. */
    upload: ({ name, bytes }: FileContent): InputFile =>
      new grammy.InputFile(bytes, name.replace(/[";\\/\p{Cc}]/gu, "_")),

    async download(file_id: string): Promise<{ path: string; bytes: Uint8Array }> {
      const { file_path: path } = await call("getFile", { file_id });
      if (!path) throw new CallFailed(400, "the file is no longer there");
      return { path, bytes: await fetchFile(path).catch((error) => Promise.reject(explain(error))) };
    },
  };
}

export function isRefusal(error: unknown, words = /./): error is CallFailed & { status: 400 | 413 } {
  return error instanceof CallFailed && [400, 413].includes(error.status) && words.test(error.message);
}
