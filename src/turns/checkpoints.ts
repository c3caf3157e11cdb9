import { randomUUID } from "node:crypto";
import { saveThread, updateThread } from "../conversations/rows.ts";
import { OPEN_STATES, type Thread } from "../core/message.ts";
import type { Checkpoint, SentFile, Session } from "../core/ports/turn.ts";
import { chunksOf, readBlob } from "../db/blobs.ts";
import { dropCheckpoints } from "../db/checkpoints.ts";
import type { Db, Row, Tx } from "../db/database.ts";

const CHUNKS_PER_READ = 16;

/** The session that a thread resumes, or a new one. A new one's id is stored only with its first checkpoint. */
export function sessionOf(db: Db, thread: Row<"threads"> | undefined, { fresh }: { fresh: boolean }): Session {
  const attachments = async () =>
    thread && (thread.last_turn_at || thread.session_bytes > 0) ? attachmentsOf(db, thread) : [];
  if (fresh || !thread?.session_id) return { id: randomUUID(), bytes: 0, async *transcript() {}, attachments };
  return {
    id: thread.session_id,
    bytes: thread.session_bytes,
    transcript: () => readTranscript(db, thread.id),
    attachments,
  };
}

/** The files that were sent in a thread, and those that were posted in its chat. The latest come first. */
async function attachmentsOf(db: Db, { id, channel, audience }: Row<"threads">): Promise<SentFile[]> {
  const files = await db
    .selectFrom("files")
    .crossJoin("messages")
    .select(["name", "digest", "size", "state"])
    .whereRef("messages.id", "=", "files.message_id")
    .where("audience", "=", audience)
    .where((row) => row.or([row("thread_id", "=", id), row.and({ channel, direction: "outbound" })]))
    .orderBy("seq", "desc")
    .execute();
  return files.map(({ name, digest, size, state }) => ({
    ...{ name, digest, size },
    wasGiven: state !== null && !OPEN_STATES.includes(state),
    chunks: () => readBlob(db, { digest, size }),
  }));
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
  await dropCheckpoints(tx, threadId, offset);
  for (const chunk of chunksOf(bytes))
    await tx
      .insertInto("checkpoints")
      .values({ thread_id: threadId, position: offset + chunk.start, bytes: chunk.bytes })
      .execute();
  await saveThread(tx, threadId, {
    session_id: sessionId,
    session_bytes: offset + bytes.length,
    ...(context && { context_tokens: context.tokens, context_limit: context.limit }),
  });
}

/** Stores the whole of a session that began elsewhere. */
export const saveSession = (tx: Tx, threadId: string, sessionId: string, bytes: Uint8Array) =>
  saveCheckpoint(tx, threadId, { sessionId, offset: 0, bytes });

/** The next turn starts from nothing: no session, and no recap of the messages up to `seq`. */
export async function resetSession(tx: Tx, threadId: string, seq: number): Promise<void> {
  await dropCheckpoints(tx, threadId);
  await updateThread(tx, threadId)
    .set({ session_id: null, session_bytes: 0, context_tokens: 0, recall_after: seq, summary: "", planning: null })
    .execute();
}

/** A reset that a person has asked for, which leaves a mark among the messages. */
export async function startAfresh(tx: Tx, threadId: string, seq: number): Promise<void> {
  await resetSession(tx, threadId, seq);
  const mark = tx.insertInto("resets").values({ thread_id: threadId, after_seq: seq });
  await mark.onConflict((conflict) => conflict.doNothing()).execute();
}
