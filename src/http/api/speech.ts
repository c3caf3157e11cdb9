import { z } from "zod";
import { ignoring, TandemError } from "../../core/errors.ts";
import { Finding } from "../../core/finding.ts";
import { decodeUpload, Upload } from "../../core/message.ts";
import { SpeechServer } from "../../speech/speech.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Shown = z.object({ url: z.string(), model: z.string(), language: z.string().optional(), hasKey: z.boolean() });

const FOR_WRITERS = { scope: "agent:send", memberScope: "agent:send", checksChannel: true } as const;
/** Over ten minutes of what a browser records. */
const MAX_DICTATION_BYTES = 16 * 2 ** 20;

export function speechRoutes({ speech }: Uses<"speech">): Route[] {
  return [
    route("GET /api/dictation", {
      summary: "Say whether there is a speech server to dictate to",
      ...FOR_WRITERS,
      answer: z.object({ available: z.boolean() }),
      handle: async () => ({ available: (await speech.find().catch(ignoring("secret_unreadable"))) !== undefined }),
    }),

    route("POST /api/dictation", {
      summary: "Get the words of a recording. Neither is stored",
      ...FOR_WRITERS,
      body: z.object({ file: Upload.transform(decodeUpload) }),
      maxBodyBytes: MAX_DICTATION_BYTES,
      answer: z.object({ text: z.string() }),
      async handle({ body }) {
        const server = await speech.find();
        if (!server)
          throw new TandemError("not_found", "No speech server is set up. The owner can add one under Config.");
        const heard = await speech.transcribe(server, body.file);
        if ("fault" in heard) throw new TandemError("conflict", `The speech server ${heard.fault}.`);
        return { text: heard.words };
      },
    }),

    route("GET /api/credentials/speech", {
      summary: "Describe the server that transcribes voice notes, if there is one",
      answer: z.object({ server: Shown.optional() }),
      async handle() {
        const found = await speech.find().catch(ignoring("secret_unreadable"));
        if (!found) return {};
        const { key, ...server } = found;
        return { server: { ...server, hasKey: key !== undefined } };
      },
    }),
    route("POST /api/credentials/speech", {
      summary: "Store the server that transcribes voice notes: any that has OpenAI's transcription API",
      body: SpeechServer,
      handle: ({ body }) => speech.save(body),
    }),
    route("POST /api/credentials/speech/check", {
      summary: "Have a speech server transcribe a second of silence, without storing it. By default, the stored one",
      body: z.strictObject({ server: SpeechServer.optional() }),
      answer: z.object({ finding: Finding }),
      async handle({ body }) {
        const server = body.server ?? (await speech.find());
        if (!server)
          throw new TandemError("not_found", "No speech server is stored. Add one with `tandem speech set`.");
        return { finding: await speech.check(server) };
      },
    }),
    route("DELETE /api/credentials/speech", {
      summary: "Remove the speech server. Voice notes then come as files alone",
      answer: ok({ removed: z.boolean() }),
      handle: async () => ({ ok: true, removed: await speech.remove() }),
    }),
  ];
}
