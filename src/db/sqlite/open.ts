import { closeSync, openSync } from "node:fs";
import Database from "better-sqlite3";
import { Kysely, type SqliteDatabase, SqliteDialect, SqliteQueryCompiler, sql } from "kysely";
import type { Db, Schema } from "../database.ts";
import { MIGRATIONS, type Migration, migrate } from "../migrate.ts";
import { spendReservationsTable } from "../migrations/002/spend-reservations.ts";
import { copyDatabase, schemaCopyIn, schemaOf } from "./copy.ts";
import { Driver, LONG_LOG_BYTES } from "./driver.ts";

const KEPT_STATEMENTS = 500;
/** Longer ones have lists in them, and so seldom come again. */
const KEPT_LENGTH = 2000;

interface Options {
  /** The folder in which a copy is kept before the schema is changed. */
  backups?: string;
  migrations?: Migration[];
}

/** Opens the database in `file`, creating it and bringing its schema up to date as needed. */
export async function openSqlite(file: string, { backups, migrations = MIGRATIONS }: Options = {}): Promise<Db> {
  // SQLite gives its journal the mode of the database file, so this keeps both private.
  closeSync(openSync(file, "a", 0o600));
  const database = new Database(file, { timeout: 10_000 });
  try {
    // Lets `returnFreeSpace` shrink the file. It takes effect in a new database, and in an old one with a vacuum.
    if (database.pragma("auto_vacuum", { simple: true }) === 0) database.pragma("auto_vacuum = INCREMENTAL");
    database.pragma("journal_mode = WAL");
    // An acknowledged message must survive a power cut, not only a crash.
    database.pragma("synchronous = FULL");
    database.pragma(`journal_size_limit = ${LONG_LOG_BYTES}`);
    // Else what is erased for good would stay in the free pages of the file.
    database.pragma("secure_delete = ON");

    const config = { database: withKeptStatements(database) };
    const dialect = new SqliteDialect(config);
    dialect.createQueryCompiler = () => new QueryCompiler();
    dialect.createDriver = () => new Driver(config, database);
    const db = new Kysely<Schema>({ dialect });
    const version = schemaOf(database);
    if (backups && version > 0 && version < migrations.length) await copyDatabase(file, schemaCopyIn(backups, version));
    // A migration may remake a table that others refer to.
    database.pragma("foreign_keys = OFF");
    await migrate(db, migrations);
    database.pragma("foreign_keys = ON");
    // Without room for this the file only keeps its size.
    if (version > 0 && version < migrations.length) await sql`vacuum`.execute(db).catch(() => {});
    await spendReservationsTable(db).temporary().execute();
    return db;
  } catch (error) {
    database.close();
    throw error;
  }
}

/** SQLite compiles a statement again at each run if its plan has looked at a bound value. A unary plus hides the value. */
class QueryCompiler extends SqliteQueryCompiler {
  protected override getCurrentParameterPlaceholder(): string {
    return "+?";
  }
}

/** Each turn runs the same statements, and compiling one takes longer than running it. */
function withKeptStatements(database: Database.Database): SqliteDatabase {
  const kept = new Map<string, Database.Statement>();
  return {
    close: () => void database.close(),
    prepare(text) {
      if (kept.size >= KEPT_STATEMENTS) kept.clear();
      const statement = kept.get(text) ?? database.prepare(text);
      if (text.length <= KEPT_LENGTH) kept.set(text, statement);
      return statement;
    },
  };
}
