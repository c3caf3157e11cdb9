import type { Db } from "../../database.ts";
import { index, key, required, zero } from "../columns.ts";

/** Records whose each name is, also for what earlier renames and deletes left under names that no agent has now. */
export async function addAgentNames(db: Db): Promise<void> {
  for (const statement of tables(db)) await statement.execute();
  const holders = await findHolders(db);
  for (const [name, definition_id] of holders) {
    await db.insertInto("agent_names").values({ name, definition_id, state: "current" }).execute();
    if (definition_id === null) continue;
    await db.updateTable("spend").set({ agent: name }).where("definition_id", "=", definition_id).execute();
  }
}

function* tables(db: Db) {
  yield db.schema
    .createTable("agent_names")
    .addColumn("name", "text", key)
    .addColumn("definition_id", "text")
    .addColumn("state", "text", required);
  yield index(db, "agent_names", "definition_id");
  yield db.schema
    .createTable("stale_fields")
    .addColumn("note_id", "text", required)
    .addColumn("field", "text", required)
    .addColumn("stale_json", "text", required)
    .addColumn("fresh_json", "text", required);
  yield index(db, "stale_fields", "note_id");
}

async function findHolders(db: Db): Promise<Map<string, string | null>> {
  const definitions = await db.selectFrom("definitions").selectAll().orderBy("note_id").execute();
  const channels = new Set((await db.selectFrom("channels").select("name").execute()).map(({ name }) => name));
  const holders = new Map<string, string | null>(
    definitions.flatMap((row) => (row.name ? [[row.name, row.note_id]] : [])),
  );
  const isFree = (name: string) => !holders.has(name) && !channels.has(name);

  // The latest use of a name comes first. A note tells the first name that it asked for, and the last.
  const threads = await db
    .selectFrom("threads")
    .select(["agent as name", "definition_id as id"])
    .orderBy(({ fn }) => fn.coalesce("last_turn_at", "started_at"), "desc")
    .execute();
  const approved = definitions.filter(({ approved_json }) => approved_json !== null);
  const used = [
    ...threads,
    ...approved.map((row) => ({ id: row.note_id, name: JSON.parse(row.source_json).metadata.name })),
    ...approved.map((row) => ({ id: row.note_id, name: JSON.parse(row.approved_json ?? "{}").name })),
  ];
  const idsWithName = new Set(holders.values());
  for (const { name, id } of used) {
    if (typeof name !== "string" || !/^[\w-]{1,64}$/.test(name) || !isFree(name)) continue;
    // What a renamed agent left behind is not given back to it, since that would change what it reaches today.
    holders.set(name, idsWithName.has(id) ? null : id);
    idsWithName.add(id);
  }
  // An agent that was deleted, and whose name is another's by now, still has its folder and its spend.
  for (const { note_id, approved_json } of approved.filter((row) => !idsWithName.has(row.note_id))) {
    const name = String(JSON.parse(approved_json ?? "{}").name).slice(0, 47);
    holders.set(`${name}-removed-${crypto.randomUUID().slice(0, 8)}`, note_id);
  }
  return holders;
}

/** Lets a secret follow a rename without its key, and tells a removed agent's secrets from the next one's. */
export async function addSecretOwners(db: Db): Promise<void> {
  await db.schema.alterTable("secrets").addColumn("sealed_for", "text").execute();
  await db.schema.alterTable("secrets").addColumn("for_next_agent", "integer", zero).execute();
}
