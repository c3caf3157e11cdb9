import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { FileContent } from "../model/message.ts";
import type { TurnInput } from "../model/turn.ts";

/** The model sees no more detail than this, and one oversized image makes the API refuse the session for good. */
const MAX_IMAGE_SIDE = 1568;
const MAX_IMAGE_BYTES = 1024 * 1024;
/** The formats that are decoded at all. SVG, for one, is a document that can name other files. */
const IMAGE_LOADERS = ["Jpeg", "Png", "Webp", "Nsgif"].map((format) => `VipsForeignLoad${format}Buffer`);

export type ContentBlock =
  { type: "text"; text: string } | { type: "image"; source: { type: "base64"; media_type: string; data: string } };

export const textBlock = (text: string): ContentBlock => ({ type: "text", text });

/** The blocks of a user message. The person's own text is the last of them, unchanged. */
export async function composeContent(
  { preface, recap, text, files }: Extract<TurnInput, { kind: "message" }>,
  inbox: { outside: string; inside: string },
): Promise<ContentBlock[]> {
  const blocks = [textBlock(`<system-reminder>\n${preface}\n</system-reminder>`)];
  if (recap) blocks.push(textBlock(recap));
  for (const file of files) {
    const name = storedName(file);
    await writeFile(join(inbox.outside, name), file.bytes);
    blocks.push(textBlock(`Attached file: ${join(inbox.inside, name)} (${file.mimeType}, ${file.bytes.length} bytes)`));
    const image = file.mimeType.startsWith("image/") ? await asImage(file.bytes) : undefined;
    if (image) blocks.push(image);
  }
  if (text.trim()) blocks.push(textBlock(text));
  return blocks;
}

function storedName({ name, bytes }: FileContent): string {
  const digest = createHash("sha256").update(bytes).digest("hex").slice(0, 8);
  return `${digest}-${Array.from(name.replace(/[^\p{L}\p{N}._-]+/gu, "_"))
    .slice(-60)
    .join("")}`;
}

/** An image that the API will take. Nothing for one that does not decode, which stays a plain file. */
async function asImage(bytes: Uint8Array): Promise<ContentBlock | undefined> {
  try {
    const { default: sharp } = await import("sharp");
    sharp.cache(false);
    sharp.block({ operation: ["VipsForeignLoad"] });
    sharp.unblock({ operation: IMAGE_LOADERS });
    const image = sharp(bytes, { autoOrient: true }).resize(MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, {
      fit: "inside",
      withoutEnlargement: true,
    });
    const png = await image.clone().png().toBuffer();
    const [media_type, data] =
      png.length <= MAX_IMAGE_BYTES
        ? ["image/png", png]
        : ["image/jpeg", await image.flatten({ background: "white" }).jpeg({ quality: 75 }).toBuffer()];
    return { type: "image", source: { type: "base64", media_type, data: data.toString("base64") } };
  } catch {
    return undefined;
  }
}
