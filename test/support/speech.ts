import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { startFakeServer } from "./fake-server.ts";
import { scratchFolder } from "./scratch.ts";

export const SPEECH_KEY = "a-made-up-speech-key";
const run = promisify(execFile);
const refusal = (status, message) => Response.json({ error: { message } }, { status });

/** A server with OpenAI's transcription API. By default it hears a recording's own bytes, as text. */
export async function startSpeechServer(hear = async (file) => (await file.text()).replace(/^RIFF.*/s, "")) {
  const server = await startFakeServer(async (request) => {
    if (!request.url.endsWith("/v1/audio/transcriptions")) return new Response("File Not Found", { status: 404 });
    const key = request.headers.get("authorization")?.replace("Bearer ", "");
    if (key !== SPEECH_KEY) return refusal(401, `Incorrect API key provided: ${key}`);
    const { file, model } = Object.fromEntries(await request.formData());
    speech.heard.push(file.name);
    if (model !== "whisper-1") return refusal(404, `The model ${model} does not exist`);
    if (!/\.(ogg|webm|m4a|mp3|mp4|wav|flac)$/.test(file.name)) return refusal(400, "Invalid file format.");
    return (await speech.intercept?.()) ?? Response.json({ text: ` ${await hear(file)}\n` });
  });
  const speech = {
    ...server,
    heard: [],
    intercept: undefined,
    config: { url: `${server.url}/v1`, key: SPEECH_KEY, model: "whisper-1" },
  };
  return speech;
}

/** Someone saying "go forward ten meters", from PocketSphinx's test data, as a chat app would send it: in Ogg Opus. */
export async function realRecording() {
  using folder = scratchFolder();
  const file = join(folder.path, "voice.ogg");
  await run("opusenc", [
    "--raw",
    "--raw-rate=16000",
    "--raw-chan=1",
    "/usr/share/pocketsphinx/test/data/goforward.raw",
    file,
  ]);
  return readFileSync(file);
}

/** Real speech recognition. */
export async function recognise(file) {
  using folder = scratchFolder();
  const [opus, raw] = ["voice.ogg", "voice.raw"].map((name) => join(folder.path, name));
  writeFileSync(opus, await file.bytes());
  await run("opusdec", ["--rate=16000", opus, raw]);
  return (await run("pocketsphinx_continuous", ["-infile", raw])).stdout;
}
