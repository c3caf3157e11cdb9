import type { CreateTableBuilder } from "kysely";

/** The column types that SQLite and PostgreSQL spell differently. All other schema SQL is common to both. */
export const BYTES = "blob";

/** Adds a primary key that only ever counts up, also past deleted rows. */
export function withSerialKey<Table extends string>(name: string) {
  return (table: CreateTableBuilder<Table>) =>
    table.addColumn(name, "integer", (column) => column.primaryKey().autoIncrement());
}
