import { type Kysely, sql } from "kysely";
import { TandemError } from "../core/errors.ts";
import { splitByBytes } from "../core/pages.ts";
import type { Db, Tx } from "./database.ts";
import { BYTES, bytesIn } from "./dialect.ts";

/** SQLite takes 32,766 values in a statement, and PostgreSQL twice that. */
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
  const tables = await tablesOf(sqlite);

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

/** Empties a PostgreSQL database for `copyTables`. Its schema is that of `sqlite`. */
export async function emptyTables(sqlite: Db, postgres: Tx): Promise<void> {
  const tables = [...(await tablesOf(sqlite)), "note_search", "spend_reservations"].map(sql.table);
  await sql`truncate ${sql.join(tables)}`.execute(postgres);
}

/** Copies the other way, from a snapshot into a new SQLite database of the same schema. */
export async function copyTablesBack(postgres: Db, sqlite: Tx): Promise<void> {
  const to = sqlite as unknown as AnyTables;
  const tables = await tablesOf(sqlite);
  for (const table of tables) {
    if (NEVER_EMPTY.includes(table)) await to.deleteFrom(table).execute();
    const { rows: columns } = await sql<{ name: string; type: string }>`
      select name, lower(type) as type from pragma_table_info(${table})`.execute(sqlite);
    const long = columns.filter(({ type }) => type === "text" || type === BYTES).map(({ name }) => name);
    for await (const rows of readTable(postgres, table, long)) await to.insertInto(table).values(rows).execute();
  }

  const counters = await sql<{ name: string; seq: number }>`
    select table_name::text as name, pg_sequence_last_value(pg_get_serial_sequence(table_name, column_name)) as seq
    from information_schema.columns where is_identity = 'YES' and table_schema = current_schema()`.execute(postgres);
  await to.deleteFrom("sqlite_sequence").execute();
  for (const counter of counters.rows)
    if (counter.seq) await to.insertInto("sqlite_sequence").values(counter).execute();
}

/** A note or a checkpoint can take many megabytes, so sizes are read first, to keep each batch small. Within a snapshot, a row keeps its place. */
async function* readTable(postgres: Db, table: string, longColumns: string[]): AsyncGenerator<Row[]> {
  await sql`declare places no scroll cursor for
    select ctid::text as place, ${bytesIn(...longColumns)} from ${sql.table(table)}`.execute(postgres);
  while (true) {
    const { rows } = await sql<{ place: string; bytes: number }>`fetch ${sql.lit(BATCH.rows)} from places`.execute(
      postgres,
    );
    if (rows.length === 0) break;
    for (const some of splitByBytes(rows, ({ bytes }) => bytes, BATCH)) {
      const places = some.map(({ place }) => place);
      yield (await sql<Row>`select * from ${sql.table(table)} where ctid = any(${places}::tid[])`.execute(postgres))
        .rows;
    }
  }
  await sql`close places`.execute(postgres);
}

/** A table comes after those that it refers to: first all that refer to none, then the rest in the order of their making. */
async function tablesOf(sqlite: Db): Promise<string[]> {
  const all = await sql<{ name: string }>`select name from sqlite_master where type = 'table'
    order by exists (select 1 from pragma_foreign_key_list(name)), rowid`.execute(sqlite);
  return all.rows.flatMap(({ name }) => (OWN.test(name) ? [] : name));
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
