import { mkdtempSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { storableName } from "../../core/files.ts";
import type { InputOf } from "../../core/ports/attached.ts";
import type { Link } from "./link.ts";

export type Inbox = ReturnType<typeof createInbox>;

/** Saves the files of messages in `folder`, where the client can read them. */
export function createInbox(link: Link, folder: string, complain: (error: unknown) => void) {
  /** A message is pushed and then claimed, and its photo is fetched once. */
  const photos = new Map<string, Promise<{ path: string }>>();

  async function save(input: InputOf<"download">, signal?: AbortSignal) {
    const { path: address, ...file } = await link.calls.download(input, signal);
    const path = join(mkdtempSync(join(folder, "file-")), storableName(file.name));
    await writeFile(path, await link.fetchFile(address, signal));
    return { ...file, path };
  }

  /** Adds `image_path` for a photo. One that cannot be saved does not hold back its message. */
  async function withPhoto<Message extends { meta: Record<string, string> }>(message: Message): Promise<Message> {
    const { attachment_kind, image_file_id: file_id } = message.meta;
    if (attachment_kind !== "photo" || !file_id) return message;
    const saving = photos.get(file_id) ?? save({ file_id });
    photos.set(file_id, saving);
    try {
      return { ...message, meta: { ...message.meta, image_path: (await saving).path } };
    } catch (error) {
      photos.delete(file_id);
      complain(error);
      return message;
    }
  }

  return { save, withPhoto };
}
