import { EMBEDDED } from "../core/ports/vaults.ts";
import type { Row, Tx } from "../db/database.ts";
import { updateThread } from "./rows.ts";

type Thread = Pick<Row<"threads">, "id" | "channel" | "key" | "audience">;

/** Gives a thread to another audience, with its messages, their notes and spend, its requests and its jobs. */
export async function moveThread(
  tx: Tx,
  { id, channel, key, audience: from }: Thread,
  audience: string,
): Promise<void> {
  const twin = await tx
    .selectFrom("threads")
    .select("id")
    .where((row) => row.and({ channel, key, audience }))
    .executeTakeFirst();
  // The thread that the chat already has there goes on, and this one stays beside it to be read.
  await updateThread(tx, id)
    .set({ audience, key: twin ? id : key })
    .execute();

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
  await tx
    .updateTable("notes")
    .set({ audience })
    .where("vault", "=", EMBEDDED)
    .where((note) => note.or([note("id", "=", id), note("id", "in", messages), note("id", "in", jobs)]))
    .execute();
  await tx.updateTable("jobs").set({ audience }).where("note_id", "in", jobs).execute();
  await tx
    .updateTable("approvals")
    .set({ audience, approver: audience })
    .where("audience", "=", from)
    .where("message_id", "in", messages)
    .execute();
  await tx.updateTable("spend").set({ person: audience }).where("message_id", "in", written).execute();
  await tx.updateTable("messages").set({ person: audience }).where("id", "in", written).execute();
  await tx.updateTable("messages").set({ audience }).where("id", "in", messages).execute();
}
