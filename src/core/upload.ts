import mime from "mime";
import { z } from "zod";
import type { FileContent } from "./message.ts";

export const MAX_UPLOAD_REQUEST_BYTES = 48 * 1024 * 1024;
/** What fits into such a request as base64, beside the longest text. */
export const MAX_UPLOAD_BYTES = 35 * 1024 * 1024;

/** A name or an id. */
export const Line = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cc}*$/u, "must be one line of text");

/** A file inside a JSON request. */
export const Upload = z.object({
  name: z.string().min(1).max(1000),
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
