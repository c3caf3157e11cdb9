import { randomUUID } from "node:crypto";
import { saveThread, updateThread } from "../conversations/rows.ts";
import type { Thread } from "../core/message.ts";
import type { Checkpoint, Session } from "../core/ports/turn.ts";
import type { Db, Row, Tx } from "../db/database.ts";

const CHUNK_BYTES = 2 ** 20;
const CHUNKS_PER_READ = 64;

/** The session that a thread resumes, or a new one. A new one's id is stored only with its first checkpoint. */
export function sessionOf(db: Db, thread: Row<"threads"> | undefined, { fresh }: { fresh: boolean }): Session {
  if (fresh || !thread?.session_id) return { id: randomUUID(), bytes: 0, async *transcript() {} };
  return { id: thread.session_id, bytes: thread.session_bytes, transcript: () => readTranscript(db, thread.id) };
}

async function* readTranscript(db: Db, threadId: string): AsyncGenerator<Uint8Array> {
  let position = 0;
  while (true) {
    const chunks = await db
      .selectFrom("checkpoints")
      .select(["position", "bytes"])
      .where("thread_id", "=", threadId)
      .where("position", ">=", position)
      .orderBy("position")
      .limit(CHUNKS_PER_READ)
      .execute();
    const last = chunks.at(-1);
    if (!last) return;
    yield Buffer.concat(chunks.map((chunk) => chunk.bytes));
    position = last.position + last.bytes.length;
  }
}

export async function saveCheckpoint(
  tx: Tx,
  threadId: string,
  { sessionId, offset, bytes }: Checkpoint,
  context?: Thread["context"],
): Promise<void> {
  await dropFrom(tx, threadId, offset);
  if (bytes.length > 0)
    await tx.insertInto("checkpoints").values({ thread_id: threadId, position: offset, bytes }).execute();
  await saveThread(tx, threadId, {
    session_id: sessionId,
    session_bytes: offset + bytes.length,
    ...(context && { context_tokens: context.tokens, context_limit: context.limit }),
  });
}

/** Stores the whole of a session that began elsewhere. */
export async function saveSession(tx: Tx, threadId: string, sessionId: string, bytes: Uint8Array): Promise<void> {
  for (let offset = 0; offset === 0 || offset < bytes.length; offset += CHUNK_BYTES) {
    await saveCheckpoint(tx, threadId, { sessionId, offset, bytes: bytes.subarray(offset, offset + CHUNK_BYTES) });
  }
}

/** The next turn starts from nothing: no session, and no recap of the messages up to `seq`. */
export async function resetSession(tx: Tx, threadId: string, seq: number): Promise<void> {
  await dropFrom(tx, threadId, 0);
  await updateThread(tx, threadId)
    .set({ session_id: null, session_bytes: 0, context_tokens: 0, recall_after: seq, summary: "", planning: null })
    .execute();
}

function dropFrom(tx: Tx, threadId: string, position: number) {
  return tx.deleteFrom("checkpoints").where("thread_id", "=", threadId).where("position", ">=", position).execute();
}
