import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import { print, readSecret } from "../console.ts";
import type { Context } from "../context.ts";
import { printFindings } from "./doctor.ts";

const SPEECH = "/api/credentials/speech";

export function addSpeechCommands(program: Command, context: Context): void {
  const speech = program.command("speech").description("choose the server that transcribes voice notes");
  const check = async (server?: object) =>
    (await context.client.call<{ finding: Finding }>("POST", `${SPEECH}/check`, { server })).finding;

  speech
    .command("set")
    .description("try a server that has OpenAI's transcription API, and store it; asks for its key")
    .argument("<url>", "such as https://api.openai.com/v1")
    .option("--model <name>", "as the server calls it", "whisper-1")
    .option("--language <code>", "such as de; default: the server tells by itself")
    .option("--no-key", "for a server that takes none")
    .action(async (url: string, { key: hasKey, ...options }: { key: boolean; model: string; language?: string }) => {
      const server = {
        url,
        ...options,
        key: (hasKey && (await readSecret("The server's key, if it takes one"))) || undefined,
      };
      const { status, detail, fix } = await check(server);
      if (status === "fail") throw new TandemError("invalid_request", `${detail} ${fix} Nothing was stored.`);
      await context.client.call("POST", SPEECH, server);
      print(`Stored. ${detail}`);
    });

  speech
    .command("status")
    .description("try the stored server")
    .option("--json")
    .action(async (options: { json?: boolean }) => printFindings([await check()], options));

  speech
    .command("rm")
    .description("remove it; voice notes then come as files alone")
    .action(async () => {
      const { removed } = await context.client.call<{ removed: boolean }>("DELETE", SPEECH);
      print(removed ? "Removed." : "No speech server was stored.");
    });
}
