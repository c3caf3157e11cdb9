import { type Kysely, sql } from "kysely";
import { TandemError } from "../core/errors.ts";
import type { Db, Tx } from "./database.ts";

/** PostgreSQL takes 65,535 values in a statement. */
const BATCH = { rows: 500, bytes: 4 * 2 ** 20 };

/** Each database makes these for itself. */
const OWN = /^(sqlite_|note_search|migrations$|cache_stamp$)/;
/** These have rows as soon as a database has been opened. */
const NEVER_EMPTY = ["vault_clock", "settings", "people"];

type Row = Record<string, unknown>;
type AnyTables = Kysely<Record<string, Row>>;

/** Copies every table of a SQLite database into an empty PostgreSQL of the same schema, all but the search index. */
export async function copyTables(sqlite: Db, postgres: Tx, onTable: (table: string, rows: number) => void) {
  const [from, to] = [sqlite, postgres] as unknown as [AnyTables, AnyTables];
  // A table comes after those that it refers to: first all that refer to none, then the rest in the order of their making.
  const all = await sql<{ name: string }>`select name from sqlite_master where type = 'table'
    order by exists (select 1 from pragma_foreign_key_list(name)), rowid`.execute(from);
  const tables = all.rows.flatMap(({ name }) => (OWN.test(name) ? [] : name));

  for (const table of tables) {
    if (NEVER_EMPTY.includes(table)) await to.deleteFrom(table).execute();
    if (!(await to.selectFrom(table).select(sql`1`.as("one")).limit(1).executeTakeFirst())) continue;
    throw new TandemError(
      "conflict",
      `The PostgreSQL database is in use already (its table ${table} has rows), so nothing was moved. Name an empty one.`,
    );
  }
  for (const table of tables) {
    let count = 0;
    for await (const rows of inBatches(from.selectFrom(table).selectAll().stream())) {
      await to.insertInto(table).values(rows).execute();
      count += rows.length;
    }
    onTable(table, count);
  }

  // A counter goes on from where it was, also past rows that were deleted: clients keep such numbers as cursors.
  const counters = await sql<{ table: string; column: string; seq: number }>`
    select counter.name as "table", field.name as "column", seq
    from sqlite_sequence counter, pragma_table_info(counter.name) field where field.pk and seq > 0`.execute(from);
  for (const { table, column, seq } of counters.rows) {
    await sql`select setval(pg_get_serial_sequence(${table}, ${column}), ${seq})`.execute(to);
  }
}

async function* inBatches(rows: AsyncIterable<Row>): AsyncGenerator<Row[]> {
  let [batch, bytes]: [Row[], number] = [[], 0];
  for await (const row of rows) {
    batch.push(row);
    for (const value of Object.values(row))
      if (typeof value === "string" || value instanceof Uint8Array) bytes += value.length;
    if (batch.length < BATCH.rows && bytes < BATCH.bytes) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
