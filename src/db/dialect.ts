import { type CreateTableBuilder, PostgresAdapter, type RawBuilder } from "kysely";
import type { Db } from "./database.ts";

/** Tables are declared in SQLite's types, which postgres-dialect.ts translates. */
export const BYTES = "blob";

export function isPostgres(db: Db): boolean {
  return db.getExecutor().adapter instanceof PostgresAdapter;
}

/** Adds a primary key that only ever counts up, also past deleted rows. */
export function withSerialKey<Table extends string>(name: string) {
  return (table: CreateTableBuilder<Table>) =>
    table.addColumn(name, "integer", (column) => column.primaryKey().autoIncrement());
}

/** The statements of a full-text index. Their texts hold nothing but words and spaces. */
export interface SearchIndex {
  setUp: RawBuilder<unknown>[];
  add(noteSeq: number, words: string): RawBuilder<unknown>;
  remove(noteSeq: number): RawBuilder<unknown>;
  matching(phrases: string[]): RawBuilder<unknown>;
  /** Notes with a stem that begins as `start` does, or with one of `words`. */
  starting(start: string, words: string[]): RawBuilder<unknown>;
  /** Indexes some of what `add` put off, if it puts any off. It needs no write lock, and changes no search's result. */
  catchUp?: RawBuilder<unknown>;
}
