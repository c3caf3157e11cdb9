import { DEFAULT_SETTINGS, Settings } from "../core/settings.ts";
import { cached } from "./cache.ts";
import { type Db, startsWith, upsert } from "./database.ts";

export async function readSettings(db: Db): Promise<Settings> {
  const rows = await cached(db, "settings", "", () =>
    db.selectFrom("settings").selectAll().where("key", "in", Settings.keyof().options).execute(),
  );
  return { ...DEFAULT_SETTINGS, ...Object.fromEntries(rows.map((row) => [row.key, JSON.parse(row.value_json)])) };
}

/** Each setting is a row of its own, so two clients that save different ones at once both succeed. */
export async function saveSettings(db: Db, changes: Partial<Settings>): Promise<void> {
  for (const [key, value] of Object.entries(changes)) await put(db, key, value);
}

/** Reads something that the daemon notes down for itself, such as how far it has read a vault. */
export async function readMark(db: Db, name: string): Promise<string | undefined> {
  const row = await db.selectFrom("settings").select("value_json").where("key", "=", `mark:${name}`).executeTakeFirst();
  return row && JSON.parse(row.value_json);
}

/** The values of the marks whose names start so. */
export async function listMarks(db: Db, prefix: string): Promise<string[]> {
  const rows = await db
    .selectFrom("settings")
    .select("value_json")
    .where(startsWith("key", `mark:${prefix}`))
    .execute();
  return rows.map(({ value_json }) => JSON.parse(value_json));
}

export function saveMark(db: Db, name: string, value: string): Promise<void> {
  return put(db, `mark:${name}`, value);
}

/** Reads a mark and removes it. */
export async function takeMark(db: Db, name: string): Promise<string | undefined> {
  const value = await readMark(db, name);
  // Mostly there is none, and a delete would take a transaction out of its scope.
  if (value !== undefined) await db.deleteFrom("settings").where("key", "=", `mark:${name}`).execute();
  return value;
}

const put = (db: Db, key: string, value: unknown) =>
  upsert(db, "settings", { key }, { value_json: JSON.stringify(value) });
