import type { Db } from "../../database.ts";
import { index, partOf, required, zero } from "../columns.ts";

/** Makes room for whole and partial answers, for the size of a session, and for the posts that a session has not seen. */
export async function addWholeAnswers(db: Db): Promise<void> {
  for (const statement of columns(db)) await statement.execute();
  await giveSpecsReplies(db);
  await giveBackgroundRepliesParts(db);
}

function* columns(db: Db) {
  yield db.schema.alterTable("messages").addColumn("parts_json", "text");
  yield db.schema.alterTable("messages").addColumn("partial", "integer", zero);
  yield db.schema.alterTable("turns").addColumn("said_json", "text");
  yield db.schema.alterTable("turns").addColumn("progress_id", "text");
  yield db.schema.alterTable("turns").addColumn("faults_json", "text", (column) => column.notNull().defaultTo("{}"));
  yield db.schema.alterTable("turns").dropColumn("faults");
  yield db.schema.alterTable("threads").addColumn("context_tokens", "integer", zero);
  yield db.schema.alterTable("threads").addColumn("context_limit", "integer", zero);
  yield db.schema.alterTable("approvals").addColumn("by_rule", "integer", zero);
  yield db.schema
    .createTable("unseen")
    .addColumn("message_id", "text", (column) => partOf("messages.id")(column).primaryKey())
    .addColumn("channel", "text", required)
    .addColumn("thread_key", "text", required);
  yield index(db, "unseen", "channel", "thread_key");
}

async function giveSpecsReplies(db: Db): Promise<void> {
  const withReplies = (json: string | null) => json && JSON.stringify({ ...JSON.parse(json), replies: "whole" });
  for (const row of await db.selectFrom("definitions").select(["note_id", "approved_json", "serving_json"]).execute()) {
    await db
      .updateTable("definitions")
      .set({ approved_json: withReplies(row.approved_json), serving_json: withReplies(row.serving_json) })
      .where("note_id", "=", row.note_id)
      .execute();
  }
}

async function giveBackgroundRepliesParts(db: Db): Promise<void> {
  const waiting = db
    .selectFrom("work")
    .select(["id", "payload_json"])
    .where("payload_json", "like", '{"backgroundReply":%');
  for (const { id, payload_json } of await waiting.execute()) {
    const { backgroundReply: text, after: messageId } = JSON.parse(payload_json);
    const backgroundReply = { messageId, parts: [{ kind: "text", text }], isComplete: true };
    await db
      .updateTable("work")
      .set({ payload_json: JSON.stringify({ backgroundReply }) })
      .where("id", "=", id)
      .execute();
  }
}
