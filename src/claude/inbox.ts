import { randomUUID } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ignoring } from "../core/errors.ts";
import { INBOX_FOLDER, INBOX_FOLDER_LENGTH, storableName } from "../core/files.ts";
import type { FileContent } from "../core/message.ts";
import { splitByBytes } from "../core/pages.ts";
import type { SentFile } from "../core/ports/turn.ts";

// A thread's inbox is a read-only copy of its files, for as long as it has a process. The database has the files.

/** Beside those that the transcript names. */
const LATEST = { bytes: 200 * 2 ** 20, items: 100 };
const NAMED_FOLDER = new RegExp(`/(${INBOX_FOLDER})(?=/)`, "g");

/** Gives a file's path within the inbox. Its folder is named for the contents, so files of one name stay apart. */
export async function putInInbox(inbox: string, { name, bytes }: FileContent): Promise<string> {
  const digest = Buffer.from(await crypto.subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>)).toString("hex");
  const path = join(digest.slice(0, INBOX_FOLDER_LENGTH), storableName(name));
  await write(join(inbox, path), bytes);
  return path;
}

/** Lays out a thread's latest files, and all that its transcript names. */
export async function refillInbox(inbox: string, files: SentFile[], transcriptFile?: string): Promise<void> {
  if (files.length === 0) return;
  const named = new Set<string>();
  let rest = "";
  for await (const chunk of transcriptFile ? createReadStream(transcriptFile, "latin1") : []) {
    for (const [, folder = ""] of (rest + chunk).matchAll(NAMED_FOLDER)) named.add(folder);
    rest = chunk.slice(-INBOX_FOLDER_LENGTH - 1);
  }
  const [latest = []] = splitByBytes(
    files.filter(({ wasGiven }) => wasGiven),
    ({ size }) => size,
    LATEST,
  );
  for (const file of files) {
    const folder = file.digest.slice(0, INBOX_FOLDER_LENGTH);
    if (!named.has(folder) && !latest.includes(file)) continue;
    // One that has just been deleted is not missed.
    await write(join(inbox, folder, storableName(file.name)), file.chunks()).catch(ignoring("not_found"));
  }
}

/** A file appears whole, so one that is there is not written again. */
async function write(path: string, bytes: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
  if (existsSync(path)) return;
  const partial = join(dirname(path), `.${randomUUID()}`);
  await mkdir(dirname(path), { recursive: true });
  try {
    await writeFile(partial, bytes);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
}
