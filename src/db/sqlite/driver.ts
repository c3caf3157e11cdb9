import { statSync } from "node:fs";
import { open } from "node:fs/promises";
import type Database from "better-sqlite3";
import { CompiledQuery, type DatabaseConnection, type SqliteDialectConfig, SqliteDriver } from "kysely";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { createTimeSlicer } from "../../core/time-slices.ts";
import { callsOf } from "../../core/worker-calls.ts";
import type { emptyLog } from "./file.ts";

/** Twice the size at which SQLite itself moves the write-ahead log into the database. */
export const LONG_LOG_BYTES = 8 * 2 ** 20;
/** A quicker transaction cannot have written that much. */
const LONG_TRANSACTION_MS = 10;

const inWorker = callsOf<{ emptyLog: typeof emptyLog }>("sqlite-worker");

/** SQLite runs on the main thread, so this keeps a long run of statements, and a large commit, from stalling it. */
export class Driver extends SqliteDriver {
  readonly #database: Database.Database;
  readonly #giveWay = createTimeSlicer();
  #begunAt = 0;

  constructor(config: SqliteDialectConfig, database: Database.Database) {
    super(config);
    this.#database = database;
  }

  override async acquireConnection(): Promise<DatabaseConnection> {
    const connection = await super.acquireConnection();
    return {
      streamQuery: (...query) => connection.streamQuery(...query),
      executeQuery: async <Row>(query: CompiledQuery) => {
        await this.#giveWay();
        const result = await connection.executeQuery<Row>(query).catch(explain);
        await this.#giveWay();
        return result;
      },
    };
  }

  /** Takes the write lock at the start, so that a command writing beside the daemon waits instead of failing. */
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw("begin immediate"));
    this.#begunAt = performance.now();
  }

  /** A commit waits for the disk twice: for the log, and for its move into the database. Other threads do that for a large one. */
  override async commitTransaction(connection: DatabaseConnection): Promise<void> {
    const { name: file } = this.#database;
    const isLong = performance.now() - this.#begunAt > LONG_TRANSACTION_MS;
    const logBytes = (isLong && statSync(`${file}-wal`, { throwIfNoEntry: false })?.size) || 0;
    if (logBytes <= LONG_LOG_BYTES) return super.commitTransaction(connection);

    // SQLite locks its other two files, never this one, so closing it here drops no lock.
    await using log = await open(`${file}-wal`);
    await log.datasync();
    const usual = this.#database.pragma("wal_autocheckpoint", { simple: true });
    this.#database.pragma("wal_autocheckpoint = 0");
    try {
      await super.commitTransaction(connection);
      // The commit stands whatever becomes of this, and the next one tries again.
      await inWorker("emptyLog", file).catch(() => {});
    } finally {
      this.#database.pragma(`wal_autocheckpoint = ${usual}`);
    }
  }

  /** On a full disk SQLite has rolled back by itself, and its complaint about a second rollback would hide the cause. */
  override async rollbackTransaction(connection: DatabaseConnection): Promise<void> {
    await super.rollbackTransaction(connection).catch((error) => {
      if (!messageOf(error).includes("no transaction is active")) throw error;
    });
  }
}

/** A database that cannot be written is an outage, so that work waits for its end. */
function explain(error: unknown): never {
  if (!hasCode(error, "SQLITE_READONLY", "SQLITE_READONLY_DIRECTORY", "SQLITE_IOERR_WRITE")) throw error;
  throw new TandemError(
    "database_unavailable",
    `The database cannot be written (${messageOf(error)}), so nothing was stored. Make the state folder writable.`,
  );
}
