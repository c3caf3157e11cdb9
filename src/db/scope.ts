import { type KyselyPlugin, type OperationNode, type RootOperationNode, sql, TableNode } from "kysely";
import type { Db, Schema } from "./database.ts";
import { isPostgres } from "./dialect.ts";

// A transaction has the database to itself, unless it has a scope. Those with a scope run beside each other on
// PostgreSQL, and never beside one without. So each can rely on all tables that no scope writes, and on the rows that
// its own locks cover. One that turns out to need more is rolled back, and runs again with the database to itself.

export interface Scope {
  /** The tables that it may write. */
  tables: readonly (keyof Schema)[];
  /** The lock that it takes at once. It has the name of the lane whose work the transaction does. */
  lock?: string;
}

/** The first number of all named advisory locks. */
const NAMED_LOCKS = 1942;

/** Ends a transaction on PostgreSQL that has outgrown its scope. */
class OutOfScope extends Error {}

/** The scope of a transaction that is under way. */
export class OpenScope implements KyselyPlugin {
  readonly locks = new Set<string>();
  /** By a lock's name, the row that it stands for, as this transaction last read or wrote it. */
  readonly rows = new Map<string, unknown>();
  /** Set once the transaction needs the database to itself. */
  isLeft = false;
  readonly #tables: readonly string[];
  readonly #isAlone: boolean;

  constructor(db: Db, { tables }: Scope) {
    this.#tables = tables;
    // SQLite has one writer at a time, whatever its scope.
    this.#isAlone = !isPostgres(db);
  }

  get mustRunAgain(): boolean {
    return this.isLeft && !this.#isAlone;
  }

  leave(): void {
    this.isLeft = true;
    if (this.mustRunAgain) throw new OutOfScope();
  }

  transformQuery: KyselyPlugin["transformQuery"] = ({ node }) => {
    const target = targetOf(node);
    if (target && !(TableNode.is(target) && this.#tables.includes(target.table.identifier.name))) this.leave();
    return node;
  };

  transformResult: KyselyPlugin["transformResult"] = async ({ result }) => result;
}

/** The table that a statement writes. */
function targetOf(node: RootOperationNode): OperationNode | undefined {
  if (node.kind === "InsertQueryNode") return node.into;
  if (node.kind === "UpdateQueryNode") return node.table;
  return node.kind === "DeleteQueryNode" ? node.from.froms[0] : undefined;
}

/** Undefined unless `db` is a transaction that is within a scope. */
export function scopeOf(db: Db & { scope?: OpenScope }): OpenScope | undefined {
  return db.scope?.isLeft ? undefined : db.scope;
}

/**
 * Takes named locks until the transaction ends. Call it before reading what they cover. Only the first call waits, so
 * no two transactions wait for each other: a later one that finds its lock taken leaves the scope.
 */
export async function lock(tx: Db, ...names: string[]): Promise<void> {
  const scope = scopeOf(tx);
  const missing = names.filter((name) => !scope?.locks.has(name)).sort();
  if (!scope || missing.length === 0) return;
  if (isPostgres(tx)) {
    const take = sql.raw(scope.locks.size === 0 ? "pg_advisory_xact_lock" : "pg_try_advisory_xact_lock");
    const { rows } = await sql<{ taken: unknown }>`
      select ${take}(${sql.lit(NAMED_LOCKS)}, hashtext(name)) as taken from unnest(${missing}::text[]) name`.execute(
      tx,
    );
    if (rows.some(({ taken }) => taken === false)) scope.leave();
  }
  for (const name of missing) scope.locks.add(name);
}

/** Guards a write to what a lock covers. Without the lock, what the transaction has read may be out of date. */
export function requireLock(tx: Db, name: string): void {
  const scope = scopeOf(tx);
  if (!scope?.locks.has(name)) scope?.leave();
}

/** Gives a transaction the database to itself. */
export const leaveScope = (tx: Db): void => scopeOf(tx)?.leave();

/** Reads the row that a lock stands for. A transaction that holds the lock reads it once. */
export async function lockedRow<Row>(db: Db, name: string, read: () => Promise<Row>): Promise<Row> {
  const scope = scopeOf(db);
  if (!scope?.locks.has(name)) return read();
  const row = (scope.rows.get(name) as Row | undefined) ?? (await read());
  scope.rows.set(name, row);
  return row;
}

/** Guards a write to a `lockedRow`, which is then read anew. */
export function willChangeRow(tx: Db, name: string): void {
  requireLock(tx, name);
  scopeOf(tx)?.rows.delete(name);
}
