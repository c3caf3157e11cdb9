import { pipeline } from "node:stream/promises";
import { TandemError } from "../../core/errors.ts";
import type { NewFile } from "../../core/ports/vault.ts";
import { MAX, requireFileFits } from "../../vault/capacity.ts";

/** Room for a form's boundaries, headers and other fields. */
const FORM_OVERHEAD_BYTES = 2 ** 20;

/** Reads the `file` of a multipart form, holding one copy of it where `formData()` would hold several. */
export async function readUpload(request: Request): Promise<NewFile> {
  const [{ Busboy }, { default: mime }] = await Promise.all([import("@fastify/busboy"), import("mime")]);
  const declaredBytes = Number(request.headers.get("content-length")) || 0;
  requireFileFits(declaredBytes - FORM_OVERHEAD_BYTES);
  // Pages that are never written take no memory.
  const room = Buffer.allocUnsafeSlow(MAX.fileBytes);
  const files: Omit<NewFile, "bytes">[] = [];
  let size = 0;

  async function* body() {
    let received = 0;
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      received += chunk.length;
      requireFileFits(received - FORM_OVERHEAD_BYTES);
      yield chunk;
    }
  }

  try {
    const form = new Busboy({ headers: { "content-type": request.headers.get("content-type") ?? "" } });
    form.on("file", (field, stream, name = "", _encoding, claimedType) => {
      stream.on("error", (error) => form.destroy(error));
      if (field !== "file") return void stream.resume();
      files.push({ name, mimeType: mime.getType(name) ?? claimedType });
      stream.on("data", (chunk: Buffer) => {
        if (size < room.length) chunk.copy(room, size);
        size += chunk.length;
      });
    });
    await pipeline(body, form);
  } catch (error) {
    throw error instanceof TandemError ? error : notOneFile();
  }
  const [file, another] = files;
  if (!file || another) throw notOneFile();
  requireFileFits(size);
  return { ...file, bytes: room.subarray(0, size) };
}

function notOneFile(): TandemError {
  return new TandemError("invalid_request", 'Send a whole multipart form with one "file", as curl -F file=@NAME does.');
}
