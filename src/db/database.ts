import { type Insertable, type Kysely, type Selectable, sql, type Transaction, type TransactionBuilder } from "kysely";
import { runIsolated } from "../core/errors.ts";
import type { AgentNameTables } from "./tables/agent-names.ts";
import type { ChannelTables } from "./tables/channels.ts";
import type { ClusterTables } from "./tables/cluster.ts";
import type { OAuthTables } from "./tables/oauth.ts";
import type { PeopleTables } from "./tables/people.ts";
import type { RemoteVaultTables } from "./tables/remote-vaults.ts";
import type { VaultTables } from "./tables/vault.ts";
import type { WorkTables } from "./tables/work.ts";

export type Schema = AgentNameTables &
  OAuthTables &
  PeopleTables &
  ChannelTables &
  ClusterTables &
  VaultTables &
  WorkTables &
  RemoteVaultTables;

export type Row<Table extends keyof Schema> = Selectable<Schema[Table]>;

/** A connection or a transaction: either runs queries. */
export type Db = Kysely<Schema>;

export type Tx = Transaction<Schema> & {
  /** Runs `effect` once the transaction is durable, and never if it rolls back. */
  afterCommit(effect: () => void): void;
};

/**
 * Runs `work` in one transaction, while nothing else writes on any node. Inside it, query through `tx` alone: a query
 * on `db` would wait for the transaction that is waiting for it. Let a failed statement end it, and wait on no network.
 */
export function transact<Result>(db: Db, work: (tx: Tx) => Promise<Result>): Promise<Result> {
  return withEffects(db.transaction(), (tx, afterCommit) => work(Object.assign(tx, { afterCommit })));
}

/** Runs `work` in a transaction, and then the effects that it has asked for. */
export async function withEffects<Result>(
  transaction: TransactionBuilder<Schema>,
  work: (tx: Transaction<Schema>, afterCommit: Tx["afterCommit"]) => Promise<Result>,
): Promise<Result> {
  const effects: (() => void)[] = [];
  const result = await transaction.execute((tx) => work(tx, (effect) => void effects.push(effect)));
  for (const effect of effects) runIsolated(effect);
  return result;
}

/** Runs several reads on one state of the database. On PostgreSQL, it holds up no writer. */
export function snapshot<Result>(db: Db, read: (tx: Db) => Promise<Result>): Promise<Result> {
  return db.transaction().setAccessMode("read only").execute(read);
}

/** A test for a prefix. `like` would take an underscore in it for any character, and on SQLite ignore case. */
export const startsWith = (column: string, prefix: string) =>
  sql<boolean>`substr(${sql.ref(column)}, 1, ${sql.lit([...prefix].length)}) = ${prefix}`;

/** Stores `columns` in the row that has this unique key, and adds that row if there is none. */
export async function upsert<Table extends keyof Schema, Key extends Partial<Insertable<Schema[Table]>>>(
  db: Db,
  table: Table,
  key: Key,
  columns: Omit<Insertable<Schema[Table]>, keyof Key>,
): Promise<void> {
  // The signature has checked the columns, which Kysely cannot do for a table that is not known yet.
  const insert = (db as unknown as Kysely<Record<string, Record<string, unknown>>>).insertInto<string>(table);
  await insert
    .values({ ...key, ...columns })
    .onConflict((conflict) => conflict.columns(Object.keys(key)).doUpdateSet(columns))
    .execute();
}
