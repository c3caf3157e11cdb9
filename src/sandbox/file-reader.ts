import type { Duplex } from "node:stream";
import pLimit from "p-limit";
import { TandemError } from "../core/errors.ts";

export const READ_TIMEOUT_MS = 30_000;
const MAX_PATH_LENGTH = 4096;

/** Gives the start of a regular file, or nothing if the agent could not read one at that path. */
type Read = (path: string, bytes: number) => Promise<Buffer | undefined>;

/** Asks `serve_files` in entry.sh. The agent can tamper with the other end, so answers are bounded in size and time. */
export function askShell(channel: Duplex): Read {
  const chunks: AsyncIterator<Buffer> = channel[Symbol.asyncIterator]();

  return async (path, bytes) => {
    const timer = setTimeout(() => channel.destroy(), READ_TIMEOUT_MS);
    try {
      channel.write(`${path}\0${bytes}\0`);
      let answer = "";
      let end = "";
      while (!end.startsWith("!")) {
        const { done, value } = await chunks.next();
        if (done || answer.length + value.length > bytes * 2 + 8) throw new Error("no answer");
        const text = value.toString("latin1");
        answer += text;
        end = (end + text).slice(-2);
      }
      return end === "!0" ? Buffer.from(answer.slice(0, -2), "base64") : undefined;
    } catch {
      channel.destroy();
      throw new TandemError("not_found", `${path} could not be read, since the sandbox no longer serves files.`);
    } finally {
      clearTimeout(timer);
    }
  };
}

export function createFileReader(read: Read): (path: string, maxBytes: number) => Promise<Buffer> {
  const oneAtATime = pLimit(1);
  return async (path, maxBytes) => {
    const content =
      path.includes("\0") || path.length > MAX_PATH_LENGTH ? undefined : await oneAtATime(read, path, maxBytes + 1);
    if (!content) throw new TandemError("not_found", `${path} is not a regular file that the agent can read.`);
    if (content.length > maxBytes) throw new TandemError("too_large", `${path} is larger than ${maxBytes} bytes.`);
    return content;
  };
}
