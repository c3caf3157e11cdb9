import type { ColumnDefinitionBuilder } from "kysely";
import type { Db } from "../../database.ts";
import { index, key, required, unique } from "../columns.ts";

const OWNERS_COLUMNS = [
  ["threads", "audience"],
  ["messages", "audience"],
  ["messages", "person"],
  ["approvals", "audience"],
  ["approvals", "approver"],
  ["jobs", "audience"],
  ["notes", "audience"],
  ["stored_files", "audience"],
  ["spend", "person"],
] as const;

/**
 * Adds people, and gives all that is stored to the owner. Who the owner is on a bot may be in its access file, which
 * the database does not know, so other people get their chats when the daemon starts (`channels/chat-people.ts`).
 */
export async function addPeople(db: Db): Promise<void> {
  for (const statement of tables(db)) await statement.execute();
  const owner = { id: "owner", name: "owner", name_key: "owner", role: "owner" } as const;
  await db
    .insertInto("people")
    .values({ ...owner, agents_json: "[]", shared_tags_json: "[]", created_at: new Date(0).toISOString() })
    .execute();
  await giveSignInsToOwner(db);
  await keepAgentsPrivate(db);
  // These are hints to start a process early, and now name an audience too.
  await db.deleteFrom("work").where("payload_json", "like", '{"warm":%').execute();
  await db.deleteFrom("settings").where("key", "like", "mark:next-thread:%").execute();
}

function* tables(db: Db) {
  yield db.schema
    .createTable("people")
    .addColumn("id", "text", key)
    .addColumn("name", "text", required)
    .addColumn("name_key", "text", unique)
    .addColumn("role", "text", required)
    .addColumn("agents_json", "text", required)
    .addColumn("shared_tags_json", "text", required)
    .addColumn("daily_budget_usd", "double precision")
    .addColumn("created_at", "text", required)
    .addColumn("removed_at", "text");
  yield db.schema
    .createTable("chat_accounts")
    .addColumn("transport", "text", required)
    .addColumn("party", "text", required)
    .addColumn("person", "text", (column) => column.references("people.id").onDelete("set null"))
    .addPrimaryKeyConstraint("chat_accounts_key", ["transport", "party"]);
  const owners = (column: ColumnDefinitionBuilder) => column.notNull().defaultTo("owner");
  for (const [table, column] of OWNERS_COLUMNS) yield db.schema.alterTable(table).addColumn(column, "text", owners);
  yield db.schema.dropIndex("threads_by_channel_key");
  yield index(db, "threads", "channel", "key", "audience").unique();
  yield index(db, "messages", "channel", "audience", "seq");
  yield index(db, "notes", "audience", "seq");
  yield index(db, "spend", "day", "person");
}

async function giveSignInsToOwner(db: Db): Promise<void> {
  const signIns = db.selectFrom("tokens").select(["id", "principal_json"]).where("kind", "in", ["sign-in", "link"]);
  for (const { id, principal_json } of await signIns.execute()) {
    const owned = JSON.stringify({ ...JSON.parse(principal_json), person: "owner" });
    await db.updateTable("tokens").set({ principal_json: owned }).where("id", "=", id).execute();
  }
}

async function keepAgentsPrivate(db: Db): Promise<void> {
  const stated = (json: string | null) =>
    json && JSON.stringify({ ...JSON.parse(json), shared: false, approver: "asker" });
  for (const row of await db.selectFrom("definitions").selectAll().execute()) {
    const specs = { approved_json: stated(row.approved_json), serving_json: stated(row.serving_json) };
    await db.updateTable("definitions").set(specs).where("note_id", "=", row.note_id).execute();
  }
}
