import { constants } from "node:fs";
import { type FileHandle, mkdir, open, readdir, realpath, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { insideHeld } from "../core/files.ts";
import type { Checkpoint, Session } from "../core/ports/turn.ts";

/** The folder under `projects/` that holds the transcript, whatever the working directory. */
export const PROJECT = "thread";

const MAX_CHECKPOINT_BYTES = 128 * 1024 * 1024;
/** Comparing this much of the committed end shows whether the file has only grown, at a cost that does not. */
const OVERLAP_BYTES = 256;
const FLUSH_WAIT_MS = 2000;
/** Found in an entry that begins a conversation, or a compacted one. */
const ROOT_ENTRY = '"parentUuid":null';
const SESSION_FILE = /^([0-9a-f-]{36})\.jsonl$/;
const MAX_SESSIONS = 100;

/** An entry of the interactive CLI's conversation. Its bookkeeping has no such field, and `claude -p` another value. */
const SPOKEN = '"entrypoint":"cli"';
const TIMESTAMP = /"timestamp":"([^"]{1,40})"/;

export type Transcript = NonNullable<Awaited<ReturnType<typeof restoreTranscript>>>;

/** Lays a session's committed transcript in a fresh folder, before any agent has seen it. Nothing if it is not whole. */
export async function restoreTranscript(sessionFolder: string, session: Session) {
  const folder = join(sessionFolder, "projects", PROJECT);
  const name = `${session.id}.jsonl`;
  await mkdir(folder, { recursive: true });
  if (session.bytes > 0) {
    await writeFile(join(folder, name), session.transcript());
    if ((await stat(join(folder, name))).size !== session.bytes) return undefined;
  }

  const held = await open(folder, constants.O_DIRECTORY);
  const { path: heldPath, flags } = insideHeld(held, await realpath(folder));

  /** The whole lines of one session, from `offset` on. */
  async function read(id: string, offset: number): Promise<Buffer | undefined> {
    await using file = await open(`${heldPath}/${id}.jsonl`, flags).catch(() => undefined);
    return file && (await readWholeLines(file, offset));
  }

  let sessionId = session.id;
  let length = session.bytes;
  let overlap = (await read(sessionId, Math.max(0, length - OVERLAP_BYTES))) ?? Buffer.alloc(0);

  async function peek(): Promise<Checkpoint | undefined> {
    const tail = await read(sessionId, length - overlap.length);
    if (tail?.subarray(0, overlap.length).equals(overlap)) {
      return { sessionId, offset: length, bytes: tail.subarray(overlap.length) };
    }
    const rewritten = await read(sessionId, 0);
    return rewritten?.includes(ROOT_ENTRY) ? { sessionId, offset: 0, bytes: rewritten } : undefined;
  }

  return {
    /** Where the last checkpoint ended. */
    get length() {
      return length;
    },
    /** The whole lines added since the last checkpoint, once the entry `lastUuid` is among them. Nothing if it is lost. */
    async checkpoint(lastUuid?: string): Promise<Checkpoint | undefined> {
      // The CLI may print a result a moment before it has written the reply down.
      const giveUpAt = performance.now() + FLUSH_WAIT_MS;
      let found = await peek();
      while (lastUuid && !(found && asBuffer(found.bytes).includes(lastUuid)) && performance.now() < giveUpAt) {
        await sleep(1);
        found = await peek();
      }
      if (!found) return undefined;
      const end = [found.offset > 0 ? overlap : Buffer.alloc(0), found.bytes.subarray(-OVERLAP_BYTES)];
      overlap = Buffer.concat(end).subarray(-OVERLAP_BYTES);
      length = found.offset + found.bytes.length;
      return found;
    },
    /** The sessions that lie in the folder. Only the interactive CLI makes more than one. */
    async sessionIds() {
      const names = await readdir(heldPath).catch(() => []);
      return names.flatMap((file) => SESSION_FILE.exec(file)?.[1] ?? []).slice(0, MAX_SESSIONS);
    },
    read,
    /** Later checkpoints are of this session. The first of another one holds all of it. */
    moveTo(id: string): void {
      if (id !== sessionId) [sessionId, length, overlap] = [id, 0, Buffer.alloc(0)];
    },
    close: () => held.close(),
  };
}

async function readWholeLines(file: FileHandle, offset: number): Promise<Buffer | undefined> {
  const stats = await file.stat();
  const size = stats.size - offset;
  if (!stats.isFile() || size < 0 || size > MAX_CHECKPOINT_BYTES) return undefined;
  const { buffer, bytesRead } = await file.read(Buffer.alloc(size), 0, size, offset);
  return buffer.subarray(0, buffer.subarray(0, bytesRead).lastIndexOf("\n") + 1);
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Follows the session that the person at the keyboard is in, also through `/clear` and `/resume`. */
export async function followTranscript(sessionFolder: string, session: Session) {
  const transcript = await restoreTranscript(sessionFolder, session);
  if (!transcript) return undefined;
  const offsets = new Map([[session.id, session.bytes]]);
  let current: string | undefined;

  /** When something was last said in a session, if anything has been since the last look. */
  const lastSpokenIn = async (id: string): Promise<string | undefined> => {
    const offset = offsets.get(id) ?? 0;
    const added = (await transcript.read(id, offset)) ?? Buffer.alloc(0);
    offsets.set(id, offset + added.length);
    const found = added.lastIndexOf(SPOKEN);
    if (found < 0) return undefined;
    const entry = added.toString("utf8", added.lastIndexOf("\n", found) + 1, added.indexOf("\n", found));
    return TIMESTAMP.exec(entry)?.[1];
  };

  return {
    close: transcript.close,

    /** Nothing until something has been said, since a session of bookkeeping alone cannot be resumed. */
    async checkpoint(): Promise<Checkpoint | undefined> {
      let latest = "";
      for (const id of await transcript.sessionIds()) {
        const at = (await lastSpokenIn(id)) ?? "";
        if (at > latest) [latest, current] = [at, id];
      }
      if (current === undefined) return undefined;
      transcript.moveTo(current);
      const checkpoint = await transcript.checkpoint();
      return checkpoint?.bytes.length ? checkpoint : undefined;
    },
  };
}
