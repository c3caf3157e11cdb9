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
export const copyPostgres = (postgres: Db, file: string) => snapshot(postgres, (from) => copySnapshot(from, file));

/** Keeps a copy of a database that is about to be migrated. */
export function copyIfOutdated(postgres: Db, backups: string): Promise<void> {
  return snapshot(postgres, async (from) => {
    const version = await requireKnownSchema(from);
    if (version < MIGRATIONS.length)
      await writeCopy(schemaCopyIn(backups, version), (file) => copySnapshot(from, file));
  });
}

async function copySnapshot(from: Db, file: string): Promise<void> {
  // The usual limit frees the locks of a node that has frozen. A snapshot has none, and may wait for a slow disk.
  await sql`set local idle_in_transaction_session_timeout = '10min'`.execute(from);
  await using to = await openSqlite(file, { migrations: MIGRATIONS.slice(0, await requireKnownSchema(from)) });
  await transact(to, (tx) => copyTablesBack(from, tx));
}
