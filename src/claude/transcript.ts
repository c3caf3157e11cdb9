import { constants } from "node:fs";
import { access, type FileHandle, mkdir, open, readdir, realpath, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { insideHeld } from "../core/files.ts";
import type { PrivateFolders } from "../core/ports/sandbox.ts";
import type { TerminalCheckpoint, TerminalMessage } from "../core/ports/terminal.ts";
import type { Checkpoint, Session } from "../core/ports/turn.ts";
import { findCompaction } from "./compaction.ts";
import { refillInbox } from "./inbox.ts";
import { hidePrefaces, messagesIn, SPOKEN } from "./take-over-transcript.ts";

/** The folder under `projects/` that holds the transcript, whatever the working directory. */
export const PROJECT = "thread";

const MAX_CHECKPOINT_BYTES = 128 * 1024 * 1024;
/** Comparing this much of the committed end shows whether the file has only grown, at a cost that does not. */
const OVERLAP_BYTES = 256;
const LOOK_BACK_BYTES = 2 ** 20;
const FLUSH_WAIT_MS = 2000;
/** Found in an entry that begins a conversation, or a compacted one. */
const ROOT_ENTRY = '"parentUuid":null';
const SESSION_FILE = /^([0-9a-f-]{36})\.jsonl$/;
const MAX_SESSIONS = 100;

const TIMESTAMP = /"timestamp":"([^"]{1,40})"/;

type Found = { base: number; offset: number; bytes: Buffer };
type SessionFolders = Pick<PrivateFolders, "session" | "inbox">;

export type Transcript = NonNullable<Awaited<ReturnType<typeof restoreTranscript>>>;

/** Lays a session's committed transcript in a fresh folder, and its files in the inbox. Nothing if it is not whole. */
export async function restoreTranscript(folders: SessionFolders, session: Session) {
  const folder = join(folders.session, "projects", PROJECT);
  const name = `${session.id}.jsonl`;
  await mkdir(folder, { recursive: true });
  if (session.bytes > 0) {
    await writeFile(join(folder, name), session.transcript());
    if ((await stat(join(folder, name))).size !== session.bytes) return undefined;
  }
  await refillInbox(
    folders.inbox,
    (await session.attachments?.()) ?? [],
    session.bytes > 0 ? join(folder, name) : undefined,
  );

  const held = await open(folder, constants.O_DIRECTORY);
  const { path: heldPath, flags } = insideHeld(held, await realpath(folder));

  /** The whole lines of one session, from `offset` on. */
  async function read(id: string, offset: number): Promise<Buffer | undefined> {
    await using file = await open(`${heldPath}/${id}.jsonl`, flags).catch(() => undefined);
    return file && (await readWholeLines(file, offset));
  }

  let sessionId = session.id;
  /** Where the stored part begins in the file. What a compaction has made useless lies before it. */
  let base = 0;
  let length = session.bytes;
  let overlap = (await read(sessionId, Math.max(0, length - OVERLAP_BYTES))) ?? Buffer.alloc(0);

  async function peek(): Promise<Found | undefined> {
    const tail = await read(sessionId, base + length - overlap.length);
    if (tail?.subarray(0, overlap.length).equals(overlap)) {
      return { base, offset: length, bytes: tail.subarray(overlap.length) };
    }
    const rewritten = await read(sessionId, 0);
    return rewritten?.includes(ROOT_ENTRY) ? { base: 0, offset: 0, bytes: rewritten } : undefined;
  }

  /** If the new lines hold a compaction, what is left of the session takes the place of all that is stored. */
  async function compacted(found: Found): Promise<Found> {
    let [from, lines]: [number, Buffer | undefined] = [found.base + found.offset, found.bytes];
    const end = from + lines.length;
    for (let step = LOOK_BACK_BYTES; lines; step *= 4) {
      const compaction = findCompaction(lines);
      if (!compaction) break;
      // Looking back reads from any byte, so its first line may be only the end of one. If what the compaction keeps
      // starts in that line, or earlier, look further back. The start of the stored part is as far as that goes.
      const isSound = from === found.base || (compaction.isWhole && (compaction.start > 0 || lines === found.bytes));
      if (isSound) return { base: from + compaction.start, offset: 0, bytes: lines.subarray(compaction.start) };
      from = Math.max(found.base, from - step);
      lines = (await read(sessionId, from))?.subarray(0, end - from);
    }
    return found;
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
      while (lastUuid && !found?.bytes.includes(lastUuid) && performance.now() < giveUpAt) {
        await sleep(1);
        found = await peek();
      }
      if (!found) return undefined;
      // The CLI goes on from the entries that it could not write, so a resumed session would begin after them.
      if (lastUuid && !found.bytes.includes(lastUuid) && !(await isWritable(`${heldPath}/${sessionId}.jsonl`)))
        return undefined;
      found = await compacted(found);
      const end = [found.offset > 0 ? overlap : Buffer.alloc(0), found.bytes.subarray(-OVERLAP_BYTES)];
      overlap = Buffer.concat(end).subarray(-OVERLAP_BYTES);
      [base, length] = [found.base, found.offset + found.bytes.length];
      return { sessionId, offset: found.offset, bytes: found.bytes };
    },
    /** The sessions that lie in the folder. Only the interactive CLI makes more than one. */
    async sessionIds() {
      const names = await readdir(heldPath).catch(() => []);
      return names.flatMap((file) => SESSION_FILE.exec(file)?.[1] ?? []).slice(0, MAX_SESSIONS);
    },
    read,
    /** Later checkpoints are of this session, and the first holds all of it. */
    moveTo(id: string): void {
      [sessionId, base, length, overlap] = [id, 0, 0, Buffer.alloc(0)];
    },

    close: () => held.close(),
  };
}

const isWritable = (file: string) =>
  access(file, constants.W_OK).then(
    () => true,
    () => false,
  );

async function readWholeLines(file: FileHandle, offset: number): Promise<Buffer | undefined> {
  const stats = await file.stat();
  const size = stats.size - offset;
  if (!stats.isFile() || size < 0 || size > MAX_CHECKPOINT_BYTES) return undefined;
  const { buffer, bytesRead } = await file.read(Buffer.alloc(size), 0, size, offset);
  return buffer.subarray(0, buffer.subarray(0, bytesRead).lastIndexOf("\n") + 1);
}

/** Follows the session that the person at the keyboard is in, also through `/clear` and `/resume`. */
export async function followTranscript(folders: SessionFolders, session: Session) {
  const stored = await buffer(session.transcript());
  if (stored.length !== session.bytes) return undefined;
  const laid = await hidePrefaces(stored);
  const transcript = await restoreTranscript(folders, {
    ...session,
    bytes: laid.length,
    async *transcript() {
      yield laid;
    },
  });
  if (!transcript) return undefined;
  const offsets = new Map([[session.id, laid.length]]);
  const said: TerminalMessage[] = [];
  /** The session of the last checkpoint. The file has its prefaces hidden, so the first checkpoint replaces the stored transcript. */
  let saved: string | undefined;
  let current: string | undefined;

  /** When something was last said in a session, if anything has been since the last look. */
  const lastSpokenIn = async (id: string): Promise<string | undefined> => {
    const offset = offsets.get(id) ?? 0;
    const added = (await transcript.read(id, offset)) ?? Buffer.alloc(0);
    offsets.set(id, offset + added.length);
    const found = added.lastIndexOf(SPOKEN);
    if (found < 0) return undefined;
    for (const one of await messagesIn(added)) said.push(one);
    const entry = added.toString("utf8", added.lastIndexOf("\n", found) + 1, added.indexOf("\n", found));
    return TIMESTAMP.exec(entry)?.[1];
  };

  return {
    close: transcript.close,

    /** Nothing until something has been said, since a session of bookkeeping alone cannot be resumed. */
    async checkpoint(): Promise<TerminalCheckpoint | undefined> {
      let latest = "";
      for (const id of await transcript.sessionIds()) {
        const at = (await lastSpokenIn(id)) ?? "";
        if (at > latest) [latest, current] = [at, id];
      }
      if (current === undefined) return undefined;
      if (current !== saved) transcript.moveTo(current);
      saved = current;
      const checkpoint = await transcript.checkpoint();
      return checkpoint?.bytes.length ? { ...checkpoint, said: said.splice(0) } : undefined;
    },
  };
}
