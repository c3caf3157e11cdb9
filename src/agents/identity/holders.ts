import { randomBytes } from "node:crypto";
import type { FormerName } from "../../core/belongings.ts";
import { TandemError } from "../../core/errors.ts";
import { cached } from "../../db/cache.ts";
import type { Db, Schema } from "../../db/database.ts";

/** An agent, in service or removed, with the name that it holds. */
export type Holder = Schema["agent_names"];

export const isArchiveName = (name: string) => /-removed-[0-9a-f]{8}$/.test(name);

const holders = (db: Db) => db.selectFrom("agent_names").selectAll().where("state", "!=", "former");

/** The agent whose things are filed under this name, whether or not it is in service. */
export const holderOf = (db: Db, name: string) => holders(db).where("name", "=", name).executeTakeFirst();

/** As `holderOf`, by the definition's id. Nothing if it has never been in service. */
export const holderById = (db: Db, definitionId: string) =>
  cached(db, "agent_names", definitionId, () =>
    holders(db).where("definition_id", "=", definitionId).executeTakeFirst(),
  );

/** As `holderOf`, or else the last agent that was renamed away from this name. */
export const lastHolderOf = (db: Db, name: string) =>
  db.selectFrom("agent_names").selectAll().where("name", "=", name).executeTakeFirst();

/** What the agent that used to have this name is called now. */
export async function renameOf(db: Db, name: string): Promise<FormerName> {
  const last = await lastHolderOf(db, name);
  if (last?.state !== "former" || last.definition_id === null) return {};
  const definition = db.selectFrom("definitions").select("name").where("note_id", "=", last.definition_id);
  const renamedTo = (await definition.executeTakeFirst())?.name;
  return renamedTo ? { renamedTo } : { removedAs: (await holderById(db, last.definition_id))?.name };
}

export const listHolders = (db: Db) => holders(db).orderBy("name").execute();

/** The name that a removed agent's things move to when its own is needed. No agent or channel can take such a name. */
export function archiveName(name: string): string {
  return isArchiveName(name) ? name : `${name.slice(0, 47)}-removed-${randomBytes(4).toString("hex")}`;
}

export function refuseArchiveName(name: string): void {
  if (!isArchiveName(name)) return;
  throw new TandemError("name_taken", `"name" is ${name}, which has the form of a removed agent's. Choose another.`);
}
