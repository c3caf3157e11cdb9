import { z } from "zod";
import { ignoring, TandemError } from "../../core/errors.ts";
import { Finding } from "../../core/finding.ts";
import { SpeechServer } from "../../speech/speech.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Shown = z.object({ url: z.string(), model: z.string(), language: z.string().optional(), hasKey: z.boolean() });

export function speechRoutes({ speech }: Uses<"speech">): Route[] {
  return [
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
