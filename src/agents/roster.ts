import type { Agent } from "../core/agent.ts";
import { unknownAgent } from "../core/belongings.ts";
import { cached } from "../db/cache.ts";
import type { Db, Row } from "../db/database.ts";
import { renameOf } from "./identity/holders.ts";

/** The agent that a stored definition has in service, if any. */
function agentOf(row: Pick<Row<"definitions">, "note_id" | "serving_json" | "digests_json">): Agent | undefined {
  if (row.serving_json === null) return undefined;
  return { ...JSON.parse(row.serving_json), definitionId: row.note_id, approvedDigests: JSON.parse(row.digests_json) };
}

const inService = (db: Db) =>
  db.selectFrom("definitions").select(["note_id", "serving_json", "digests_json"]).where("name", "is not", null);

export async function findAgent(db: Db, name: string): Promise<Agent | undefined> {
  const row = await cached(db, "definitions", `name:${name}`, () =>
    inService(db).where("name", "=", name).executeTakeFirst(),
  );
  return row && agentOf(row);
}

export async function findAgentById(db: Db, definitionId: string): Promise<Agent | undefined> {
  const row = await cached(db, "definitions", `id:${definitionId}`, () =>
    inService(db).where("note_id", "=", definitionId).executeTakeFirst(),
  );
  return row && agentOf(row);
}

export async function requireAgent(db: Db, name: string): Promise<Agent> {
  const agent = await findAgent(db, name);
  if (agent) return agent;
  throw unknownAgent(name, await renameOf(db, name));
}

export async function listAgents(db: Db): Promise<Agent[]> {
  const rows = await cached(db, "definitions", "", () => inService(db).orderBy("name").execute());
  return rows.flatMap((row) => agentOf(row) ?? []);
}
