import type { TurnInput } from "../model/turn.ts";
import { attach, type Inbox } from "./attachments.ts";

export type ContentBlock =
  { type: "text"; text: string } | { type: "image"; source: { type: "base64"; media_type: string; data: string } };

export const textBlock = (text: string): ContentBlock => ({ type: "text", text });

/** The blocks of a user message. The person's own text is the last of them, unchanged. */
export async function composeContent(
  { preface, recap, text, files }: Extract<TurnInput, { kind: "message" }>,
  inbox: Inbox,
): Promise<ContentBlock[]> {
  const blocks = [textBlock(`<system-reminder>\n${preface}\n</system-reminder>`)];
  if (recap) blocks.push(textBlock(recap));
  for (const file of files) {
    const { line, image } = await attach(file, inbox);
    blocks.push(textBlock(line));
    if (image) blocks.push({ type: "image", source: { type: "base64", ...image } });
  }
  if (text.trim()) blocks.push(textBlock(text));
  return blocks;
}
