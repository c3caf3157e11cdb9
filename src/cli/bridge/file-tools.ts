import { readFile, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename } from "node:path";
import { z } from "zod";
import { messageOf, TandemError } from "../../core/errors.ts";
import { MAX_FILES, MAX_UPLOAD_BYTES, Upload } from "../../core/message.ts";
import { CALLS } from "../../core/ports/attached.ts";
import type { Tool } from "../../core/tools.ts";
import { tool } from "../../mcp/tool.ts";
import type { Inbox } from "./inbox.ts";
import type { Link } from "./link.ts";

/** The bridge runs beside its client, so for these two tools a file is a path. The daemon only ever sees bytes. */
export function fileTools(link: Link, { description }: Tool, inbox: Inbox): { reply: Tool; download: Tool } {
  const files = z.array(z.union([z.string().min(1), Upload], "must be a path, or {name, base64}")).max(MAX_FILES);
  return {
    reply: tool({
      name: "reply",
      description,
      input: CALLS.reply.extend({ files: files.default([]).describe("Paths on this machine, or {name, base64}.") }),
      run: async (input, signal) => link.calls.reply({ ...input, files: await readUploads(input.files) }, signal),
    }),
    download: tool({
      name: "download_attachment",
      description: "Saves a message's file on this machine until the session ends, and gives its path.",
      input: CALLS.download,
      run: inbox.save,
    }),
  };
}

async function readUploads(files: (string | Upload)[]): Promise<Upload[]> {
  let room = MAX_UPLOAD_BYTES;
  return Array.fromAsync(files, async (file) => {
    if (typeof file !== "string") return file;
    const path = file.replace(/^~(?=\/)/, homedir);
    const unreadable = (error: unknown) =>
      Promise.reject(
        new TandemError("not_found", `${file} cannot be read (${messageOf(error).split(",")[0]}). Check the path.`),
      );
    const found = await stat(path).catch(unreadable);
    if (!found.isFile()) throw new TandemError("invalid_request", `${file} is not a file. Name the files one by one.`);
    room -= found.size;
    if (room < 0) {
      throw new TandemError(
        "too_large",
        `The files are over ${MAX_UPLOAD_BYTES / 2 ** 20} MB in all. Send less at a time.`,
      );
    }
    return { name: basename(path).slice(-200), base64: await readFile(path, "base64").catch(unreadable) };
  });
}
