import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { FileContent } from "../core/message.ts";
import type { TurnInput } from "../core/ports/turn.ts";
import { clip, quoted } from "../core/text.ts";
import { putInInbox } from "./inbox.ts";

/** Characters that could open a tag, break the line, reorder it, or hide text in it. */
const MISLEADING = /[<>\u2028\u2029\p{Bidi_Control}\u{E0000}-\u{E007F}]/gu;

export type ContentBlock =
  { type: "text"; text: string } | { type: "image"; source: { type: "base64"; media_type: string; data: string } };

const textBlock = (text: string): ContentBlock => ({ type: "text", text });
const reminder = (text: string) => textBlock(`<system-reminder>\n${text}\n</system-reminder>`);

/** The blocks of a user message. The person's own text is the last of them, unchanged. */
export async function composeContent(
  { preface, recap, text, files }: Extract<TurnInput, { kind: "message" }>,
  inbox: Inbox,
): Promise<ContentBlock[]> {
  const blocks = [reminder(preface)];
  if (recap) blocks.push(textBlock(recap));
  for (const file of files) {
    const { line, image } = await attach(file, inbox);
    blocks.push(textBlock(line));
    if (image) blocks.push({ type: "image", source: { type: "base64", ...image } });
  }
  if (text.trim()) blocks.push(textBlock(text));
  return blocks;
}

/** Asks for the rest of an answer. It names the message, since Claude may have answered others meanwhile. */
export function goOnWith(input?: TurnInput): ContentBlock[] {
  const which = input?.kind === "message" ? ` to the message that begins ${quoted(clip(input.text, 200))}` : "";
  return [reminder(`Your answer${which} broke off. Go on from where it stops.`)];
}

/** The model sees no more detail than this, and one oversized image makes the API refuse the session for good. */
const MAX_IMAGE_SIDE = 1568;
const MAX_IMAGE_BYTES = 1024 * 1024;
/** The formats that are decoded at all. SVG, for one, is a document that can name other files. */
const IMAGE_LOADERS = ["Jpeg", "Png", "Webp", "Nsgif"].map((format) => `VipsForeignLoad${format}Buffer`);

const HEIC_SIGNATURE = /^.{4}ftyp(hei[cx]|hev[cx]|mif1|msf1)/s;
const HEIC_DECODER = join(import.meta.dirname, "../../dist/cli/heic-decoder.js");
const HEIC_TIMEOUT_MS = 30_000;

/** A thread's folder of attachments, by its path on the host and in the sandbox. */
export interface Inbox {
  outside: string;
  inside: string;
}

interface Image {
  media_type: string;
  data: string;
}

/** Puts a file into the inbox. Gives the line that tells the model of it, and the image that it holds, if any. */
async function attach(file: FileContent, inbox: Inbox): Promise<{ line: string; image?: Image }> {
  const path = await putInInbox(inbox.outside, file);

  // The sender chose the type as well as the name.
  const type = /^[\w.+-]+\/[\w.+-]+/.exec(file.mimeType)?.[0] ?? "application/octet-stream";
  return {
    line: `Attached file: ${quote(join(inbox.inside, path))} (${type}, ${file.bytes.length} bytes)`,
    // An image that does not decode stays a plain file.
    image: await imageIn(file, join(inbox.outside, path)).catch(() => undefined),
  };
}

/** A path as a JSON string, so that no name can pass for the words around it. */
function quote(path: string): string {
  const asEscape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(path).replace(MISLEADING, (character) => character.split("").map(asEscape).join(""));
}

async function imageIn({ mimeType, bytes }: FileContent, saved: string): Promise<Image | undefined> {
  // Many senders know no media type for HEIC.
  if (HEIC_SIGNATURE.test(String.fromCharCode(...bytes.subarray(0, 12)))) return fitForModel(await decodeHeic(saved));
  return mimeType.startsWith("image/") ? fitForModel(bytes) : undefined;
}

/** Gives a PNG. The decoder computes for seconds and never returns its memory, so it has a process of its own. */
async function decodeHeic(path: string): Promise<Uint8Array> {
  const decoder = fork(HEIC_DECODER, [path, String(MAX_IMAGE_SIDE)], {
    execArgv: [],
    serialization: "advanced",
    stdio: "ignore",
    timeout: HEIC_TIMEOUT_MS,
  });
  const [png] = await Promise.race([once(decoder, "message"), once(decoder, "close")]);
  if (png instanceof Uint8Array) return png;
  throw new Error(`${path} could not be decoded.`);
}

async function fitForModel(bytes: Uint8Array): Promise<Image> {
  const { default: sharp } = await import("sharp");
  sharp.cache(false);
  sharp.block({ operation: ["VipsForeignLoad"] });
  sharp.unblock({ operation: IMAGE_LOADERS });
  const image = sharp(bytes, { autoOrient: true }).resize(MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, {
    fit: "inside",
    withoutEnlargement: true,
  });
  const png = await image.clone().png().toBuffer();
  if (png.length <= MAX_IMAGE_BYTES) return { media_type: "image/png", data: png.toString("base64") };
  const jpeg = await image.flatten({ background: "white" }).jpeg({ quality: 75 }).toBuffer();
  return { media_type: "image/jpeg", data: jpeg.toString("base64") };
}
