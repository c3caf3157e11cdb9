import { changePayer } from "../budgets/spend.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import type { Row, Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import { sendLane } from "../queue/vault-lanes.ts";
import { queueRemoval } from "./message-store.ts";
import { NOTE_SOURCE, updateThread } from "./rows.ts";

/** Gives a chat's thread to another audience, and with it the threads that exist only for work that it delegated. */
export async function moveThread(tx: Tx, lanes: Lanes, thread: Row<"threads">, audience: string): Promise<void> {
  const origins = tx.selectFrom("messages").select("id").where("thread_id", "=", thread.id);
  const turns = tx.selectFrom("messages").innerJoin("turns", "turns.message_id", "messages.id").select("thread_id");
  const delegated = await tx
    .selectFrom("threads")
    .selectAll()
    .where("id", "!=", thread.id)
    .where("audience", "=", thread.audience)
    .where("id", "in", turns.where("origin_id", "in", origins))
    .where(({ not, exists, ref }) =>
      not(exists(turns.where("thread_id", "=", ref("threads.id")).where("origin_id", "not in", origins))),
    )
    .execute();
  for (const one of [thread, ...delegated]) {
    await moveRows(tx, one, audience);
    if (audience !== FIRST_OWNER) await moveRemoteNotes(tx, lanes, one.id);
  }
}

/** A remote vault cannot keep audiences apart, so the notes that mirror the thread there are written anew in the embedded one. */
async function moveRemoteNotes(tx: Tx, lanes: Lanes, threadId: string): Promise<void> {
  const mirrored = tx
    .selectFrom("messages")
    .select(["id", "vault"])
    .where("thread_id", "=", threadId)
    .where("vault", "!=", EMBEDDED)
    .where("source", "!=", NOTE_SOURCE);
  for (const [vault, messages] of Map.groupBy(await mirrored.orderBy("seq").execute(), (message) => message.vault)) {
    for (const { id } of messages) await lanes.add(tx, sendLane(EMBEDDED), { messageId: id });
    await lanes.add(tx, sendLane(EMBEDDED), { threadId });
    await queueRemoval(tx, lanes, vault, [threadId, ...messages.map(({ id }) => id)]);
  }
  await tx
    .updateTable("messages")
    .set({ vault: EMBEDDED })
    .where("id", "in", mirrored.clearSelect().select("id"))
    .execute();
}

/** The thread with its messages, their notes, versions and spend, its requests and its jobs. */
async function moveRows(tx: Tx, { id, channel, key, audience: from }: Row<"threads">, audience: string): Promise<void> {
  const twin = await tx
    .selectFrom("threads")
    .select("id")
    .where((row) => row.and({ channel, key, audience }))
    .executeTakeFirst();
  // The thread that the chat already has there goes on, and this one stays beside it to be read.
  await updateThread(tx, id)
    .set({ audience, key: twin ? id : key })
    .execute();
  await tx.deleteFrom("unread").where("thread_id", "=", id).execute();

  const messages = tx
    .selectFrom("messages")
    .select("id")
    .where((row) => row.and({ thread_id: id, audience: from }));
  const written = messages.where("person", "=", from);
  const jobs = tx
    .selectFrom("jobs")
    .select("note_id")
    .where("audience", "=", from)
    .where("spec_json", "like", `%"threadId":${JSON.stringify(id)}%`);
  // With the three joined by `or`, SQLite would read the whole vault.
  for (const noteIds of [[id], messages, jobs]) {
    await tx.updateTable("notes").set({ audience }).where("vault", "=", EMBEDDED).where("id", "in", noteIds).execute();
    for (const table of ["note_edits", "deleted_files"] as const)
      await tx
        .updateTable(table)
        .set({ audience })
        .where("vault", "=", EMBEDDED)
        .where("note_id", "in", noteIds)
        .execute();
  }
  await tx.updateTable("jobs").set({ audience }).where("note_id", "in", jobs).execute();
  await tx
    .updateTable("approvals")
    .set({ audience, approver: audience })
    .where("audience", "=", from)
    .where("message_id", "in", messages)
    .execute();
  await changePayer(tx, written, audience);
  await tx.updateTable("messages").set({ person: audience }).where("id", "in", written).execute();
  await tx.updateTable("messages").set({ audience }).where("id", "in", messages).execute();
}
