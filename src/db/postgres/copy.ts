import { sql } from "kysely";
import { copyTablesBack } from "../copy.ts";
import { type Db, snapshot, transact } from "../database.ts";
import { MIGRATIONS, requireKnownSchema } from "../migrate.ts";
import { schemaCopyIn, writeCopy } from "../sqlite/copy.ts";
import { openSqlite } from "../sqlite/open.ts";

/**
 * Writes a cluster's database, as it is at one moment, to a new SQLite file. It holds up no writer, and migrates
 * nothing. The search index is left for a restore to make.
 */
export const copyPostgres = (postgres: Db, file: string) =>
  snapshotBetweenMigrations(postgres, (from, version) => copySnapshot(from, version, file));

/** Keeps a copy of a database that is about to be migrated. */
export function copyIfOutdated(postgres: Db, backups: string): Promise<void> {
  return snapshotBetweenMigrations(postgres, async (from, version) => {
    if (version < MIGRATIONS.length)
      await writeCopy(schemaCopyIn(backups, version), (file) => copySnapshot(from, version, file));
  });
}

/** A snapshot does not hide changes to the schema, so it must not overlap with another node's migration. */
function snapshotBetweenMigrations(postgres: Db, read: (from: Db, version: number) => Promise<void>): Promise<void> {
  return snapshot(postgres, async (from) => {
    // This has to come before the first query, which fixes the moment that the snapshot shows.
    await sql`lock table migrations in share mode`.execute(from);
    await read(from, await requireKnownSchema(from));
  });
}

async function copySnapshot(from: Db, version: number, file: string): Promise<void> {
  // The usual limit frees the locks of a node that has frozen. A copy holds up only migrations, and may wait for a slow disk.
  await sql`set local idle_in_transaction_session_timeout = '10min'`.execute(from);
  await using to = await openSqlite(file, { migrations: MIGRATIONS.slice(0, version) });
  await transact(to, (tx) => copyTablesBack(from, tx));
}
