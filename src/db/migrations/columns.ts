import type { ColumnDefinitionBuilder as Column } from "kysely";
import type { Db } from "../database.ts";

export const key = (column: Column) => column.notNull().primaryKey();
export const required = (column: Column) => column.notNull();
export const unique = (column: Column) => column.notNull().unique();
export const zero = (column: Column) => column.notNull().defaultTo(0);
export const partOf = (parent: string) => (column: Column) => column.notNull().references(parent).onDelete("cascade");

export function index(db: Db, table: string, ...columns: string[]) {
  return db.schema
    .createIndex(`${table}_by_${columns.join("_")}`)
    .on(table)
    .columns(columns);
}
