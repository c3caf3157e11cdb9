import { randomBytes } from "node:crypto";
import type { Agent } from "../core/agent.ts";
import { GROUP_PREFIX } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { Person } from "../core/person.ts";
import { cached } from "../db/cache.ts";
import type { Db, Row, Tx } from "../db/database.ts";

const nameKey = (name: string) => name.normalize("NFC").trim().toLowerCase();

export async function findPerson(db: Db, id: string): Promise<Person | undefined> {
  const row = await cached(db, "people", id, () =>
    db.selectFrom("people").selectAll().where("id", "=", id).executeTakeFirst(),
  );
  return row && personIn(row);
}

export const noSuchPerson = (name: string) =>
  new TandemError("not_found", `Nobody is named "${name}". \`tandem person list\` shows who there is.`);

/** Takes an id, or a name in any case. */
export async function requirePerson(db: Db, nameOrId: string): Promise<Person> {
  const named = (await listPeople(db)).filter(({ id, name }) => id === nameOrId || nameKey(name) === nameKey(nameOrId));
  const person = named.find(({ id }) => id === nameOrId) ?? named[0];
  if (person) return person;
  throw noSuchPerson(nameOrId);
}

/** As `requirePerson`, for something that a removed person cannot have. */
export async function requireActive(db: Db, nameOrId: string): Promise<Person> {
  const person = await requirePerson(db, nameOrId);
  if (!person.removedAt) return person;
  throw new TandemError(
    "conflict",
    `${person.name} has been removed. To begin again, delete their data and add them anew.`,
  );
}

/** The first owner first, and the groups among the rest. */
export async function listPeople(db: Db): Promise<Person[]> {
  return (await db.selectFrom("people").selectAll().orderBy("created_at").orderBy("id").execute()).map(personIn);
}

/** By id. Someone whose data has been deleted has none. */
export async function namesOf(db: Db, ids: string[]): Promise<Map<string, string>> {
  const rows = await db
    .selectFrom("people")
    .select(["id", "name"])
    .where("id", "in", ["", ...new Set(ids)])
    .execute();
  return new Map(rows.map(({ id, name }) => [id, name]));
}

export async function isNameFree(db: Db, name: string, exceptId = ""): Promise<boolean> {
  const holder = db.selectFrom("people").select("id").where("id", "!=", exceptId);
  return !(await holder.where((row) => row.or({ name_key: nameKey(name), id: nameKey(name) })).executeTakeFirst());
}

/** The id is for good, and names their folders. A part of it is random, so that a later namesake has another. */
export async function addPerson(tx: Tx, draft: Omit<Person, "id">): Promise<Person> {
  const letters = draft.name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .match(/[a-z0-9]+/g) ?? [draft.role];
  const id = `${draft.role === "group" ? GROUP_PREFIX : ""}${letters.join("-").slice(0, 24)}-${randomBytes(3).toString("hex")}`;
  await tx
    .insertInto("people")
    .values({ id, created_at: new Date().toISOString(), ...columnsOf(draft) })
    .execute();
  return { ...draft, id };
}

/** Lists someone whose data has come from another install, as removed. Their name is their id, so it blocks no other. */
export async function addRemoved(tx: Db, id: string): Promise<void> {
  const now = new Date().toISOString();
  const name = (await isNameFree(tx, id)) ? id : `${id}-${randomBytes(3).toString("hex")}`;
  const role = id.startsWith(GROUP_PREFIX) ? "group" : "member";
  await tx
    .insertInto("people")
    .values({ id, created_at: now, ...columnsOf({ name, role, agents: [], sharedTags: [], removedAt: now }) })
    .execute();
}

export async function savePerson(tx: Tx, person: Person): Promise<void> {
  await tx.updateTable("people").set(columnsOf(person)).where("id", "=", person.id).execute();
}

/** Whether an agent is shared with someone. A bot that admits them lends them its agent besides, in their chat there. */
export function mayUse(person: Person | undefined, agent: Pick<Agent, "definitionId"> | undefined): boolean {
  if (!person || person.removedAt) return false;
  return person.role === "owner" || (agent !== undefined && person.agents.includes(agent.definitionId));
}

function columnsOf({ name, role, agents, sharedTags, dailyBudgetUsd, removedAt }: Omit<Person, "id">) {
  return {
    name,
    name_key: nameKey(name),
    role,
    agents_json: JSON.stringify(agents),
    shared_tags_json: JSON.stringify(sharedTags),
    daily_budget_usd: dailyBudgetUsd ?? null,
    removed_at: removedAt ?? null,
  };
}

export function personIn(row: Row<"people">): Person {
  return {
    id: row.id,
    name: row.name,
    role: row.role,
    agents: JSON.parse(row.agents_json),
    sharedTags: JSON.parse(row.shared_tags_json),
    dailyBudgetUsd: row.daily_budget_usd ?? undefined,
    removedAt: row.removed_at ?? undefined,
  };
}
