import mime from "mime";
import { z } from "zod";
import type { FileContent } from "./message.ts";

/** Room for 36 MB of files in base64. The text has its own limit. */
export const MAX_UPLOAD_REQUEST_BYTES = 48 * 1024 * 1024;

/** A name or an id. */
export const Line = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cc}*$/u, "must be one line of text");

/** A file inside a JSON request. */
export const Upload = z.object({
  name: Line,
  mimeType: z
    .string()
    .regex(/^[\w.+-]+\/[\w.+-]+$/, "must be a media type, such as image/png")
    .optional(),
  // Looks for one bad character, since matching the whole of many megabytes overflows the stack.
  base64: z.string().refine((text) => !/[^\w+/=\s-]/.test(text), "must be base64"),
});
export type Upload = z.infer<typeof Upload>;

export function decodeUpload({ name, mimeType, base64 }: Upload): FileContent {
  return {
    name,
    mimeType: mimeType ?? mime.getType(name) ?? "application/octet-stream",
    bytes: Buffer.from(base64, "base64"),
  };
}
