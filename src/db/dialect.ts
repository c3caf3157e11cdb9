import { type CreateTableBuilder, PostgresAdapter, type RawBuilder, sql } from "kysely";
import type { Db } from "./database.ts";

/** Tables are declared in SQLite's types, which postgres/dialect.ts translates. */
export const BYTES = "blob";

export function isPostgres(db: Db): boolean {
  return db.getExecutor().adapter instanceof PostgresAdapter;
}

/** Adds a primary key that only ever counts up, also past deleted rows. */
export function withSerialKey<Table extends string>(name: string) {
  return (table: CreateTableBuilder<Table>) =>
    table.addColumn(name, "integer", (column) => column.primaryKey().autoIncrement());
}

/** Selects of `note_seq`. Between them they list the notes that match, and `sliced` is costly to repeat for each note. */
export interface Matches {
  whole: RawBuilder<unknown>;
  sliced?: RawBuilder<unknown>;
}

/** The statements of a full-text index. Their texts hold nothing but words and spaces. */
export interface SearchIndex {
  setUp: RawBuilder<unknown>[];
  setUpSlices: RawBuilder<unknown>[];
  add(noteSeq: number, words: string): RawBuilder<unknown>;
  /** Adds a part of a long note. */
  addSlice(noteSeq: number, number: number, words: string): RawBuilder<unknown>[];
  remove(noteSeq: number): RawBuilder<unknown>;
  /** None if `remove` takes the slices too. */
  removeSlices(noteSeq: number): RawBuilder<unknown>[];
  matching(phrases: string[]): Matches;
  /** Notes with a stem that begins as `start` does, or with one of `words`. */
  starting(start: string, words: string[]): Matches;
  /** Does some of what the writes of slices have put off, and says whether there was any. No search's result changes. */
  catchUp(db: Db): Promise<boolean>;
}

/** The size of a row's long values. Neither database reads a value to tell that. */
export const bytesIn = (...columns: string[]) =>
  sql<number>`${sql.join([sql`0`, ...columns.map((column) => sql`coalesce(octet_length(${sql.ref(column)}), 0)`)], sql` + `)}`.as(
    "bytes",
  );
