import type { CompiledQuery, DatabaseConnection, Driver, QueryResult, TransactionSettings } from "kysely";
import pg from "pg";
import { messageOf, TandemError } from "../../core/errors.ts";
import { createPool } from "./client.ts";
import { encodeParameter, TYPE_PARSERS } from "./dialect.ts";

/** The number of an advisory lock. It is held until the commit is visible. */
const WRITE_LOCK = 1941;
const BEGIN_ALONE = `begin isolation level read committed; select pg_advisory_xact_lock(${WRITE_LOCK})`;
const BEGIN_IN_SCOPE = `begin isolation level read committed; select pg_advisory_xact_lock_shared(${WRITE_LOCK})`;
const BEGIN_SNAPSHOT = "begin isolation level repeatable read read only";
const WRITES = ["InsertQueryNode", "UpdateQueryNode", "DeleteQueryNode"];
const READERS = 3;

/** A broken connection, a server that stops or starts, a silent transaction, a demoted primary, too many clients. */
const OUTAGE = /^(08|57P|25P03|25006|53300)/;
const DISK_FULL = "53100";

/** The connections to one database. One is for writing, so that a node's writes keep their order. */
interface Pools {
  writer: pg.Pool;
  readers: pg.Pool;
}

export function createPools(url: string): Pools {
  const pool = (max: number) => createPool(url, { max, min: 1, types: TYPE_PARSERS });
  return { writer: pool(1), readers: pool(READERS) };
}

/**
 * Gives PostgreSQL the one rule of SQLite that the code relies on: writers take turns. Every write, in a transaction
 * or not, holds one lock of the whole cluster. Only transactions with a scope share it. Reads do not wait for it.
 */
export function createDriver(pools: Pools): Driver {
  const own = (connection: DatabaseConnection) => connection as Connection;
  return {
    async init() {},
    acquireConnection: async () => new Connection(pools),
    beginTransaction: (connection, settings) => own(connection).begin(settings),
    commitTransaction: (connection) => own(connection).commit(),
    rollbackTransaction: (connection) => own(connection).rollBack(),
    async releaseConnection() {},
    destroy: async () => void (await Promise.all([pools.writer.end(), pools.readers.end()])),
  };
}

/** Borrows a real connection only once it is known which kind is needed. */
class Connection implements DatabaseConnection {
  readonly #pools: Pools;
  #transaction?: pg.PoolClient;
  #hasEnded = false;

  constructor(pools: Pools) {
    this.#pools = pools;
  }

  async begin({ accessMode }: TransactionSettings): Promise<void> {
    const pool = accessMode === "read only" ? this.#pools.readers : this.#pools.writer;
    const statement = accessMode
      ? { "read only": BEGIN_SNAPSHOT, "read write": BEGIN_IN_SCOPE }[accessMode]
      : BEGIN_ALONE;
    this.#transaction = await pool.connect().catch(explain);
    await this.#transaction.query(statement).catch((error) => this.rollBack().then(() => explain(error)));
  }

  async commit(): Promise<void> {
    const result = await this.#transaction?.query("commit").catch(explain);
    // After a failed statement, PostgreSQL takes a commit for a rollback and reports no error.
    if (result?.command !== "COMMIT") throw new Error("A transaction went on after one of its statements had failed");
    this.#release();
  }

  async rollBack(): Promise<void> {
    await this.#transaction?.query("rollback").then(
      () => this.#release(),
      (error) => this.#release(error),
    );
  }

  #release(fault?: Error): void {
    this.#transaction?.release(fault);
    this.#transaction = undefined;
    this.#hasEnded = true;
  }

  async executeQuery<Row>(compiled: CompiledQuery): Promise<QueryResult<Row>> {
    if (this.#hasEnded) throw new Error("A transaction was used after its end");
    if (!this.#transaction && WRITES.includes(compiled.query.kind)) return this.#writeAlone(compiled);
    const { rows, rowCount } = await (this.#transaction ?? this.#pools.readers)
      .query(compiled.sql, compiled.parameters.map(encodeParameter))
      .catch(explain);
    return { rows, numAffectedRows: BigInt(rowCount ?? 0) };
  }

  async #writeAlone<Row>(compiled: CompiledQuery): Promise<QueryResult<Row>> {
    await this.begin({});
    try {
      const result = await this.executeQuery<Row>(compiled);
      await this.commit();
      return result;
    } finally {
      await this.rollBack();
    }
  }

  streamQuery(): never {
    throw new Error("Queries are read in pages, never streamed");
  }
}

/** Tells an outage from a statement that the server refused, and drops what the driver attaches to an error. */
export function explain(error: unknown): never {
  if (error instanceof pg.DatabaseError && !OUTAGE.test(error.code ?? "")) {
    // The detail quotes the row, which may hold a message's text.
    throw Object.assign(new Error(error.message), { code: error.code === DISK_FULL ? "ENOSPC" : error.code });
  }
  const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  throw new TandemError("database_unavailable", `The database cannot be reached (${cause}). Try again shortly.`, {
    cause,
  });
}
