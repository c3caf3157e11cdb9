import { type SelectQueryBuilder, sql } from "kysely";
import type { Db, Schema } from "./database.ts";
import { scopeOf } from "./scope.ts";

/** The tables that no scope writes and that each turn reads. A trigger on each gives `cache_stamp` a new value. */
export const CACHED_TABLES = [
  "agent_names",
  "approvals",
  "channels",
  "definitions",
  "holds",
  "offers",
  "people",
  "secrets",
  "settings",
] as const;

type CachedTable = (typeof CACHED_TABLES)[number];

const MAX_ENTRIES = 1000;

type Entries = Map<string, unknown>;

/** What has been read from one database, for as long as its stamp stays the same. */
export class Cache {
  #stamp?: string;
  #entries: Entries = new Map();

  async entriesFor(tx: Db): Promise<Entries> {
    const { stamp } = await tx.selectFrom("cache_stamp").select("stamp").executeTakeFirstOrThrow();
    if (stamp !== this.#stamp || this.#entries.size > MAX_ENTRIES) [this.#stamp, this.#entries] = [stamp, new Map()];
    return this.#entries;
  }
}

/**
 * Runs `read`, which queries `table` alone and depends on nothing but `key`. In a transaction with a scope, it gives
 * the rows of an earlier call instead, if no cached table has changed since. They are shared, so change none.
 */
export async function cached<Rows>(
  db: Db & { cacheEntries?: () => Promise<Entries> },
  table: CachedTable,
  key: string,
  read: () => Promise<Rows>,
): Promise<Rows> {
  const entries = scopeOf(db) && (await db.cacheEntries?.());
  if (!entries) return read();
  const name = `${table}:${key}`;
  if (!entries.has(name)) entries.set(name, await read());
  return entries.get(name) as Rows;
}

/** Whether the cache can tell that `select` finds no row in `table`, which spares most turns a narrower query. */
export async function isKnownEmpty<Table extends CachedTable>(
  db: Db,
  table: Table,
  select: () => SelectQueryBuilder<Schema, Table, unknown>,
): Promise<boolean> {
  if (!scopeOf(db)) return false;
  return (await cached(db, table, "any", () => select().select(sql`1`.as("one")).limit(1).execute())).length === 0;
}
