import { Kysely, PostgresAdapter, PostgresIntrospector, sql } from "kysely";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import type { Db, Schema } from "../database.ts";
import { hasTables, migrate } from "../migrate.ts";
import { QueryCompiler } from "./dialect.ts";
import { createDriver, createPools } from "./driver.ts";

/**
 * Opens the database at `url`, and brings its schema up to date. Nodes that start together take turns at that.
 * With `ifEmpty`, one without Tandem's tables is refused with that advice. With `backups`, a copy is kept in that folder
 * before the schema is changed.
 */
export function openPostgres(url: string, { ifEmpty, backups }: { ifEmpty?: string; backups?: string } = {}) {
  return connectPostgres(url, ifEmpty, async (db) => {
    if (backups && (await hasTables(db))) await (await import("./copy.ts")).copyIfOutdated(db, backups);
    await migrate(db);
  });
}

/** As `openPostgres`, but it changes nothing unless `prepare` does. */
export async function connectPostgres(url: string, ifEmpty?: string, prepare?: (db: Db) => Promise<void>): Promise<Db> {
  const db = new Kysely<Schema>({
    dialect: {
      createDriver: () => createDriver(createPools(url)),
      createQueryCompiler: () => new QueryCompiler(),
      createAdapter: () => new PostgresAdapter(),
      createIntrospector: (opened) => new PostgresIntrospector(opened),
    },
  });
  try {
    const { rows } = await sql<{ server_encoding: string }>`show server_encoding`.execute(db);
    if (rows[0]?.server_encoding !== "UTF8") throw new Error("its encoding is not UTF8");
    if (ifEmpty && !(await hasTables(db)))
      throw new TandemError("database_damaged", `The database ${addressOf(url)} is empty. ${ifEmpty}`);
    await prepare?.(db);
    return db;
  } catch (error) {
    await db.destroy();
    if (hasCode(error, "schema_too_new", "database_damaged")) throw error;
    const cause = error instanceof TandemError ? error.details.cause : messageOf(error);
    throw new TandemError(
      "invalid_config",
      `The database ${addressOf(url)} cannot be used (${cause}). Check that PostgreSQL runs, and that TANDEM_DATABASE_URL names a UTF8 database, its owner and the owner's password.`,
    );
  }
}

/** Names a database without its password, which may also be among the parameters. */
export function addressOf(url: string): string {
  const { host, pathname } = new URL(url);
  return host + pathname;
}
