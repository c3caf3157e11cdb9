import type { Db } from "../../database.ts";
import { BYTES, withSerialKey } from "../../dialect.ts";
import { index, key, partOf, required, unique, zero } from "../columns.ts";

export async function createWorkTables(db: Db): Promise<void> {
  for (const statement of [...setUp(db), ...agents(db), ...conversations(db), ...oversight(db)]) {
    await statement.execute();
  }
}

function* setUp(db: Db) {
  yield db.schema.createTable("settings").addColumn("key", "text", key).addColumn("value_json", "text", required);
  yield db.schema
    .createTable("secrets")
    .addColumn("kind", "text", required)
    .addColumn("scope", "text", required)
    .addColumn("name", "text", required)
    .addColumn("sealed", BYTES, required)
    .addPrimaryKeyConstraint("secrets_key", ["kind", "scope", "name"]);
  yield db.schema
    .createTable("tokens")
    .addColumn("id", "text", key)
    .addColumn("hash", "text", unique)
    .addColumn("principal_json", "text", required)
    .addColumn("kind", "text", required)
    .addColumn("label", "text")
    .addColumn("created_at", "text", required)
    .addColumn("expires_at", "text", required);
  yield db.schema
    .createTable("work")
    .$call(withSerialKey("id"))
    .addColumn("lane", "text", required)
    .addColumn("key", "text")
    .addColumn("payload_json", "text", required)
    .addColumn("priority", "integer", required)
    .addColumn("due_at", "text", required)
    .addColumn("attempt", "integer", zero)
    .addColumn("strikes", "integer", zero);
  yield index(db, "work", "lane", "priority", "id");
}

function* agents(db: Db) {
  yield db.schema
    .createTable("definitions")
    .addColumn("note_id", "text", key)
    .addColumn("name", "text", (column) => column.unique())
    .addColumn("status", "text", required)
    .addColumn("reason", "text")
    .addColumn("source_json", "text", required)
    .addColumn("approved_json", "text")
    .addColumn("serving_json", "text")
    .addColumn("pending_json", "text", required)
    .addColumn("warnings_json", "text", required);
  yield db.schema
    .createTable("jobs")
    .addColumn("note_id", "text", key)
    .addColumn("job_id", "text", unique)
    .addColumn("spec_json", "text", required)
    .addColumn("next_run_at", "text")
    .addColumn("last_run_at", "text")
    .addColumn("last_status", "text")
    .addColumn("last_message_id", "text");
  yield db.schema
    .createTable("refused_jobs")
    .addColumn("note_id", "text", key)
    .addColumn("source_json", "text", required);
}

function* conversations(db: Db) {
  yield db.schema
    .createTable("threads")
    .addColumn("id", "text", key)
    .addColumn("channel", "text", required)
    .addColumn("key", "text", required)
    .addColumn("agent", "text")
    .addColumn("definition_id", "text")
    .addColumn("subject", "text")
    .addColumn("title", "text", required)
    .addColumn("note_path", "text", unique)
    .addColumn("status", "text", required)
    .addColumn("session_id", "text")
    .addColumn("session_bytes", "bigint", zero)
    .addColumn("recall_after", "bigint", zero)
    .addColumn("background_for", "text")
    .addColumn("turn_count", "integer", zero)
    .addColumn("input_tokens", "bigint", zero)
    .addColumn("output_tokens", "bigint", zero)
    .addColumn("cost_usd", "double precision", zero)
    .addColumn("summary", "text", (column) => column.notNull().defaultTo(""))
    .addColumn("instructions_json", "text")
    .addColumn("started_at", "text", required)
    .addColumn("last_turn_at", "text");
  yield index(db, "threads", "channel", "key").unique();
  yield db.schema
    .createTable("messages")
    .$call(withSerialKey("seq"))
    .addColumn("id", "text", unique)
    .addColumn("source", "text", required)
    .addColumn("source_id", "text", required)
    .addColumn("thread_id", "text", partOf("threads.id"))
    .addColumn("channel", "text", required)
    .addColumn("vault", "text", (column) => column.notNull().defaultTo("default"))
    .addColumn("direction", "text", required)
    .addColumn("sender", "text", required)
    .addColumn("subject", "text")
    .addColumn("extra_json", "text", required)
    .addColumn("in_reply_to", "text")
    .addColumn("state", "text")
    .addColumn("reason", "text")
    .addColumn("created_at", "text", required)
    .addColumn("text_json", "text", required);
  yield index(db, "messages", "source", "source_id").unique();
  yield index(db, "messages", "channel", "seq");
  yield index(db, "messages", "thread_id", "seq");
  yield index(db, "messages", "state", "thread_id");
  yield index(db, "messages", "in_reply_to");
  yield db.schema
    .createTable("turns")
    .addColumn("message_id", "text", (column) => partOf("messages.id")(column).primaryKey())
    .addColumn("author", "text", required)
    .addColumn("task", "text", required)
    .addColumn("answer_channel", "text", required)
    .addColumn("chat", "text")
    .addColumn("origin_id", "text", required)
    .addColumn("hops", "integer", required)
    .addColumn("callback_json", "text")
    .addColumn("begun", "integer", zero)
    .addColumn("cut", "integer", zero)
    .addColumn("rollover", "text")
    .addColumn("faults", "integer", zero)
    .addColumn("stop", "text");
  yield index(db, "turns", "origin_id");
  yield db.schema
    .createTable("files")
    .addColumn("id", "text", key)
    .addColumn("message_id", "text", partOf("messages.id"))
    .addColumn("position", "integer", required)
    .addColumn("name", "text", required)
    .addColumn("mime_type", "text", required)
    .addColumn("size", "integer", required)
    .addColumn("bytes", BYTES, required);
  yield index(db, "files", "message_id");
  yield db.schema
    .createTable("checkpoints")
    .addColumn("thread_id", "text", partOf("threads.id"))
    .addColumn("position", "bigint", required)
    .addColumn("bytes", BYTES, required)
    .addPrimaryKeyConstraint("checkpoints_key", ["thread_id", "position"]);
}

function* oversight(db: Db) {
  yield db.schema
    .createTable("events")
    .$call(withSerialKey("seq"))
    .addColumn("message_id", "text", partOf("messages.id"))
    .addColumn("at", "text", required)
    .addColumn("event_json", "text", required);
  yield index(db, "events", "message_id", "seq");
  // Spend outlives its message, or deleting a thread would refill a budget.
  yield db.schema
    .createTable("spend")
    .$call(withSerialKey("id"))
    .addColumn("day", "text", required)
    .addColumn("definition_id", "text", required)
    .addColumn("agent", "text", required)
    .addColumn("message_id", "text", required)
    .addColumn("origin_id", "text", required)
    .addColumn("model", "text", required)
    .addColumn("input_tokens", "integer", required)
    .addColumn("output_tokens", "integer", required)
    .addColumn("cost_usd", "double precision", required);
  yield index(db, "spend", "day", "definition_id");
  yield index(db, "spend", "message_id");
  yield index(db, "spend", "origin_id");
  yield db.schema
    .createTable("holds")
    .addColumn("scope", "text", key)
    .addColumn("episode", "text", required)
    .addColumn("reason", "text", required)
    .addColumn("since", "text", required)
    .addColumn("until", "text", required);
  yield db.schema
    .createTable("approvals")
    .addColumn("id", "text", key)
    .addColumn("message_id", "text", partOf("messages.id"))
    .addColumn("definition_id", "text")
    .addColumn("agent", "text", required)
    .addColumn("channel", "text", required)
    .addColumn("tool", "text", required)
    .addColumn("input_json", "text", required)
    .addColumn("state", "text", required)
    .addColumn("answer_json", "text")
    .addColumn("spent", "integer", zero)
    .addColumn("created_at", "text", required)
    .addColumn("expires_at", "text", required);
  yield index(db, "approvals", "message_id");
  yield index(db, "approvals", "state");
  yield db.schema
    .createTable("allowed_tools")
    .addColumn("definition_id", "text", required)
    .addColumn("tool", "text", required)
    .addPrimaryKeyConstraint("allowed_tools_key", ["definition_id", "tool"]);
}
