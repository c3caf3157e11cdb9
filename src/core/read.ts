import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { type AnyStream, getStreamAsArrayBuffer, MaxBufferError } from "get-stream";
import { TandemError } from "./errors.ts";

/** All of a stream. Undefined as soon as that passes `maxBytes`. */
export async function readAtMost(stream: AnyStream | null | undefined, maxBytes: number) {
  try {
    return Buffer.from(stream ? await getStreamAsArrayBuffer(stream, { maxBuffer: maxBytes }) : new ArrayBuffer(0));
  } catch (error) {
    if (error instanceof MaxBufferError) return undefined;
    // The library adds what it has read, which must not reach the log.
    Reflect.deleteProperty(Object(error), "bufferedData");
    throw error;
  }
}

/** The bytes of a regular file of at most `maxMib`. Anything else is refused, also a named pipe, on which a read would hang. */
export function readSmallFile(path: string, maxMib: number, flags = 0): Buffer {
  using opened = new DisposableStack();
  const fd = opened.adopt(openSync(path, flags | constants.O_NONBLOCK), closeSync);
  const stats = fstatSync(fd);
  if (stats.isFile() && stats.size <= maxMib * 2 ** 20) return readFileSync(fd);
  throw new TandemError("too_large", `It is not a regular file of at most ${maxMib} MB.`);
}
