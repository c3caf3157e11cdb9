import { randomUUID } from "node:crypto";
import { vaultOfChannel } from "../../agents/routing.ts";
import { chatKey } from "../../conversations/chats.ts";
import { inboundInState, NOTE_SOURCE, updateThread } from "../../conversations/rows.ts";
import { freeNotePath, subjectKey } from "../../conversations/threads.ts";
import { SLUG } from "../../core/agent.ts";
import { FIRST_OWNER } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import type { Message, Usage } from "../../core/message.ts";
import { EMBEDDED } from "../../core/ports/vaults.ts";
import { oneLine } from "../../core/text.ts";
import { type Db, type Tx, transact } from "../../db/database.ts";
import { saveSession } from "../../turns/checkpoints.ts";

/** Which of a channel's threads. With neither a chat nor a subject, its only one. */
export interface ThreadAddress {
  channel: string;
  chat?: string;
  subject?: string;
}

/** A conversation that another program began. */
export interface PastConversation extends ThreadAddress {
  agent: string;
  definitionId: string;
  notePath: string;
  /** The id of its note. A thread with the same id follows that note, and takes its text as instructions. */
  noteId?: string;
  /** Without bytes the session counts as lost, and the next turn gets a recap of the messages. */
  session?: { id: string; bytes: Uint8Array };
  /** Oldest first. They are notes already, and none of them gets a turn. */
  messages: Pick<Message, "id" | "direction" | "sender" | "text" | "ts" | "inReplyTo">[];
  startedAt: string;
  lastTurnAt: string;
  turnCount: number;
  usage: Usage;
}

export type ThreadImporter = ReturnType<typeof createThreadImporter>;

export function createThreadImporter(db: Db) {
  return {
    hasSession: async (address: ThreadAddress) => Boolean((await find(db, address))?.session_id),

    /** Has a thread go on from the conversation's session. One that exists keeps its own messages and counts. */
    add: (past: PastConversation): Promise<void> =>
      transact(db, async (tx) => {
        const id = (await find(tx, past))?.id ?? (await open(tx, past));
        if (await inboundInState(tx, id, "running").executeTakeFirst()) {
          throw new TandemError("conflict", "A turn is running in this thread. Import again once it has ended.");
        }
        await updateThread(tx, id).set({ agent: past.agent, definition_id: past.definitionId }).execute();
        if (past.session) await saveSession(tx, id, past.session.id, past.session.bytes);
      }),
  };
}

function keyOf({ chat, subject }: ThreadAddress): string {
  if (chat !== undefined) return chatKey(chat);
  return subject === undefined ? "" : subjectKey(subject);
}

function find(db: Db, address: ThreadAddress) {
  return db
    .selectFrom("threads")
    .select(["id", "session_id"])
    .where((row) => row.and({ channel: address.channel, key: keyOf(address), audience: FIRST_OWNER }))
    .executeTakeFirst();
}

/** Whoever wrote the note chose its id, and a thread's id also names a folder. */
async function freeId(db: Db, wanted = ""): Promise<string> {
  const isFree =
    SLUG.test(wanted) && !(await db.selectFrom("threads").select("id").where("id", "=", wanted).executeTakeFirst());
  return isFree ? wanted : randomUUID();
}

async function open(tx: Tx, past: PastConversation): Promise<string> {
  const { channel, subject, usage } = past;
  const thread_id = await freeId(tx, past.noteId);
  await tx
    .insertInto("threads")
    .values({
      id: thread_id,
      channel,
      audience: FIRST_OWNER,
      key: keyOf(past),
      subject,
      title: subject ?? channel,
      note_path: await freeNotePath(tx, past.notePath, randomUUID()),
      started_at: past.startedAt,
      last_turn_at: past.lastTurnAt,
      turn_count: past.turnCount,
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cost_usd: usage.costUsd,
    })
    .execute();

  const vault = (await vaultOfChannel(tx, channel)) ?? EMBEDDED;
  for (const { id, direction, sender, text, ts, inReplyTo } of past.messages) {
    const stored = await tx
      .insertInto("messages")
      .values({
        id,
        thread_id,
        channel,
        vault,
        definition_id: past.definitionId,
        audience: FIRST_OWNER,
        person: FIRST_OWNER,
        subject,
        direction,
        source: NOTE_SOURCE,
        source_id: id,
        text_json: JSON.stringify(text),
        extra_json: "{}",
        sender: oneLine(sender, 100),
        in_reply_to: inReplyTo,
        state: direction === "inbound" ? "answered" : null,
        created_at: ts,
      })
      .onConflict((conflict) => conflict.doNothing())
      .returning("id")
      .executeTakeFirst();
    if (!stored || direction === "outbound") continue;
    await tx
      .insertInto("turns")
      .values({ message_id: id, author: "person", task: "answer", answer_channel: channel, origin_id: id, hops: 0 })
      .execute();
  }
  return thread_id;
}
