import { sql } from "kysely";
import { addedChannels, routeChannel } from "../../agents/routing.ts";
import { messageFieldsOf, NOTE_SOURCE } from "../../conversations/rows.ts";
import { describeThread, selectThreads } from "../../conversations/threads.ts";
import type { AgentSpec } from "../../core/agent.ts";
import type { Message, Thread } from "../../core/message.ts";
import { textField } from "../../core/ports/vault.ts";
import type { Db, Row } from "../../db/database.ts";
import { findPerson } from "../../people/people.ts";

// What the notes of messages and threads are written from.

export interface MirroredMessage extends ReturnType<typeof messageFieldsOf>, Pick<Message, "person" | "partial"> {
  agent: string;
  /** Further metadata, such as a callback's. */
  extra: Record<string, string>;
  /** Whether the message began as a note, which is then completed instead of written. */
  fromNote: boolean;
  /** Where its channel keeps its notes, if not in the usual place. */
  folder?: string;
  hasFiles: boolean;
  /** How far attached clients have come with it, if it was put to them. This changes after the note is written. */
  claim?: { status: "pending" | "in-flight" | "handled"; claimedAt: string };
}

export interface MirroredThread extends Thread {
  definitionId?: string;
  mode: AgentSpec["mode"];
  backend: AgentSpec["backend"];
  sessionId?: string;
  /** The text for a note that has to be written anew. */
  instructions?: string;
}

export type ClaimOf = (db: Db, message: Row<"messages">) => Promise<MirroredMessage["claim"]>;

/** Leaves out those that have been deleted, and those that are longer than `maxBytes`. */
export async function loadMessages(
  db: Db,
  ids: string[],
  { claimOf, maxBytes = 2 ** 30 }: { claimOf: ClaimOf; maxBytes?: number },
): Promise<MirroredMessage[]> {
  if (ids.length === 0) return [];
  const rows = await db
    .selectFrom("messages")
    .selectAll()
    .select(({ selectFrom }) => [
      selectFrom("threads").select("agent").whereRef("id", "=", "thread_id").as("agent"),
      selectFrom("files").select("id").whereRef("message_id", "=", "messages.id").limit(1).as("file"),
    ])
    .where("id", "in", ids)
    .where(sql`octet_length(text_json)`, "<=", maxBytes)
    .execute();
  return Array.fromAsync(rows, async (row) => {
    const [channel] = await addedChannels(db, row.channel);
    const isInbound = row.direction === "inbound";
    return {
      ...messageFieldsOf(row),
      person: isInbound ? (await findPerson(db, row.person))?.name : undefined,
      partial: row.partial ? true : undefined,
      agent: row.agent ?? row.channel,
      // An outbound message's is its receipt, which may come before the note or after it.
      extra: isInbound ? JSON.parse(row.extra_json) : {},
      fromNote: row.source === NOTE_SOURCE,
      folder: textField(channel?.config ?? {}, "notePathPrefix"),
      hasFiles: row.file !== null,
      claim: await claimOf(db, row),
    };
  });
}

/** Leaves out those that have been deleted. */
export async function loadThreads(db: Db, ids: string[]): Promise<MirroredThread[]> {
  if (ids.length === 0) return [];
  return Array.fromAsync(await selectThreads(db).where("id", "in", ids).execute(), async (row) => ({
    ...describeThread(row),
    definitionId: row.definition_id ?? undefined,
    sessionId: row.session_id ?? undefined,
    instructions: JSON.parse(row.instructions_json ?? "{}").text,
    backend: (await routeChannel(db, row.channel))?.agent?.backend ?? "attached",
    mode: row.key === "" ? "single-threaded" : "multi-threaded",
  }));
}
