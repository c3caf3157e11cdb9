import { extname } from "node:path";
import mime from "mime";
import { z } from "zod";
import { RetryLater } from "../core/errors.ts";
import { readAtMost } from "../core/files.ts";
import type { Finding } from "../core/finding.ts";
import { type FileContent, Line } from "../core/message.ts";
import { jsonOrNothing } from "../core/parse.ts";
import { EVERY_AGENT, readable } from "../core/secret.ts";
import { serverUrl } from "../core/server-url.ts";
import { oneLine } from "../core/text.ts";
import { headerSecret } from "../credentials/credentials.ts";
import { type Db, transact } from "../db/database.ts";
import { removeSecrets, type Secrets } from "../db/secrets.ts";

const KEY = { kind: "speech", scope: EVERY_AGENT, name: "speech" } as const;
/** A server on a small machine takes about as long as the recording. */
const TIMEOUT_MS = 5 * 60_000;
const MAX_ANSWER_BYTES = 2 ** 20;
/** Hosted servers go by a file's ending, and know these formats under no other. */
const ENDINGS: Record<string, string> = { oga: "ogg", opus: "ogg", ogx: "ogg", weba: "webm", mpga: "mp3" };

export const SpeechServer = z.strictObject({
  url: serverUrl
    .transform((url) => url.replace(/\/audio\/transcriptions$/, ""))
    .describe("What comes before /audio/transcriptions."),
  key: headerSecret.optional(),
  model: z.string().trim().pipe(Line),
  language: z
    .string()
    .trim()
    .pipe(Line)
    .optional()
    .describe("Such as de. Without it, most servers tell by themselves."),
});
export type SpeechServer = z.infer<typeof SpeechServer>;

/** `fault` finishes "The speech server …". One that `passes` is worth another try. */
export type Heard = { words: string } | { fault: string; passes: boolean };

const Answer = z.object({ text: z.string() });
const Refusal = z.object({
  error: z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]),
});

export type Speech = ReturnType<typeof createSpeech>;

/** The server that transcribes voice notes, which is any that has OpenAI's API for that. No agent reaches it or its key. */
export function createSpeech({ db, secrets }: { db: Db; secrets: Secrets }) {
  const stopping = new AbortController();

  async function transcribe(
    { url, key, model, language }: SpeechServer,
    file: FileContent,
    timeoutMs = TIMEOUT_MS,
  ): Promise<Heard> {
    const body = new FormData();
    body.set(
      "file",
      new Blob([file.bytes as Uint8Array<ArrayBuffer>], { type: file.mimeType }),
      `voice.${endingOf(file)}`,
    );
    for (const [name, value] of Object.entries({ model, language, response_format: "json" }))
      if (value) body.set(name, value);
    const timeUp = AbortSignal.timeout(timeoutMs);
    try {
      const response = await fetch(`${url}/audio/transcriptions`, {
        ...{ method: "POST", body, redirect: "manual", signal: AbortSignal.any([timeUp, stopping.signal]) },
        headers: key ? { authorization: `Bearer ${key}` } : {},
      });
      const { ok, status } = response;
      const text = String((await readAtMost(response.body, MAX_ANSWER_BYTES)) ?? "");
      const words = ok ? Answer.safeParse(jsonOrNothing(text)).data?.text : undefined;
      if (words !== undefined) return { words: words.trim() };
      // A refusal of a key may quote part of it.
      if (status === 401 || status === 403) return { fault: "does not accept its key", passes: false };
      const said = Refusal.safeParse(jsonOrNothing(text)).data?.error ?? (text.startsWith("<") ? "" : text);
      const why = oneLine(key ? said.replaceAll(key, "…") : said, 200);
      return {
        fault: `answers ${ok ? "with no text" : status}${why && ` (${why})`}`,
        passes: status >= 500 || status === 429,
      };
    } catch {
      if (stopping.signal.aborted) throw new RetryLater("Tandem was stopping.", new Date());
      return timeUp.aborted ? { fault: "takes too long", passes: false } : { fault: "cannot be reached", passes: true };
    }
  }

  return {
    transcribe,

    /** Throws if it is stored and cannot be read. */
    async find(): Promise<SpeechServer | undefined> {
      const json = readable((await secrets.readAll(db, KEY.kind, KEY.scope)).get(KEY.name));
      return json === undefined ? undefined : JSON.parse(json);
    },
    save: (server: SpeechServer) => transact(db, (tx) => secrets.put(tx, KEY, JSON.stringify(server))),
    remove: () => removeSecrets(db, KEY),

    /** Has the server transcribe a second of silence. */
    async check(server: SpeechServer): Promise<Finding> {
      const heard = await transcribe(server, { name: "silence.wav", mimeType: "audio/wav", bytes: silence() }, 60_000);
      if ("words" in heard)
        return { check: "speech", status: "ok", detail: `${server.url} transcribes with ${server.model}.` };
      return {
        check: "speech",
        status: "fail",
        detail: `${server.url} ${heard.fault}.`,
        fix: "Check its address, its key and the model's name.",
      };
    },

    close: () => stopping.abort(),
  };
}

function endingOf({ name, mimeType }: FileContent): string {
  const ending = mime.getExtension(mimeType) ?? (extname(name).slice(1).toLowerCase().replace(/\W/g, "") || "ogg");
  return ENDINGS[ending] ?? ending;
}

/** A WAV file: one channel of 16 bits, at 16 kHz. */
function silence(): Buffer {
  const [rate, bytes] = [16_000, 32_000];
  const words = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
  const format = words(16, 0x0001_0001, rate, 2 * rate, 0x0010_0002);
  return Buffer.concat([
    Buffer.from("RIFF"),
    words(36 + bytes),
    Buffer.from("WAVEfmt "),
    format,
    Buffer.from("data"),
    words(bytes),
    Buffer.alloc(bytes),
  ]);
}
