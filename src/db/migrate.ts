import { sql } from "kysely";
import { TandemError } from "../core/errors.ts";
import { type Db, transact } from "./database.ts";
import { createTables } from "./migrations/001/index.ts";
import { upgradeFromFirstRelease } from "./migrations/002/index.ts";

export type Migration = (db: Db) => Promise<void>;

/** A released migration is never edited: a change is a new one at the end. */
export const MIGRATIONS: Migration[] = [createTables, upgradeFromFirstRelease];

/** Applies what is missing in one transaction, so that a crash leaves either the old schema or the new. */
export async function migrate(db: Db, migrations = MIGRATIONS): Promise<void> {
  await transact(db, async (tx) => {
    await tx.schema
      .createTable("migrations")
      .ifNotExists()
      .addColumn("version", "integer", (column) => column.primaryKey())
      .addColumn("applied_at", "text", (column) => column.notNull())
      .execute();
    const applied = await requireKnownSchema(tx, migrations);
    for (const [index, migration] of migrations.entries()) {
      if (index < applied) continue;
      // The row comes first: on PostgreSQL it waits for any copy of the database that is being made, and holds off the next.
      await tx
        .insertInto("migrations")
        .values({ version: index + 1, applied_at: new Date().toISOString() })
        .execute();
      await migration(tx);
    }
  });
}

/** Gives the version of the schema, unless it is too new. */
export async function requireKnownSchema(db: Db, migrations = MIGRATIONS): Promise<number> {
  const { length: applied } = await db.selectFrom("migrations").select("version").execute();
  requireKnownVersion(applied, migrations);
  return applied;
}

export function requireKnownVersion(version: number, migrations = MIGRATIONS): void {
  if (version <= migrations.length) return;
  throw new TandemError(
    "schema_too_new",
    `The database was written by a newer Tandem (schema ${version}; this one knows ${migrations.length}). Upgrade Tandem.`,
  );
}

/** Whether a PostgreSQL database has Tandem's tables. */
export async function hasTables(db: Db): Promise<boolean> {
  return (await sql`select 1 where to_regclass('migrations') is not null`.execute(db)).rows.length > 0;
}
