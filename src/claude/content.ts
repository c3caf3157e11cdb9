import type { TurnInput } from "../core/ports/turn.ts";
import { clip, quoted } from "../core/text.ts";
import { attach, type Inbox } from "./attachments.ts";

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
