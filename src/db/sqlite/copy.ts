import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type Database from "better-sqlite3";
import { sql } from "kysely";
import type { Db } from "../database.ts";
import { requireKnownVersion } from "../migrate.ts";
import { openFile } from "./file.ts";

/** Where a database is kept as it was before its schema left `version`. */
export const schemaCopyIn = (backups: string, version: number) => join(backups, `schema-${version}.db`);

/** Copies a database as it is at one moment, while others go on writing it. */
export async function copyDatabase(file: string, to: string): Promise<void> {
  using source = openFile(file);
  // Outside a read transaction, each write by another connection would start the copy over.
  source.exec("begin; select count(*) from sqlite_schema");
  await writeCopy(to, (partial) => source.backup(partial, { progress: () => 1000 }));
}

/** Copies a database through a connection that has it open, which works even after its file has been deleted. */
export function copyOpenDatabase(db: Db, to: string): Promise<void> {
  return writeCopy(to, (partial) => sql`vacuum into ${partial}`.execute(db));
}

/** Has `fill` write a private file beside `to`, so that the copy appears whole or not at all. */
export async function writeCopy(to: string, fill: (partial: string) => Promise<unknown>): Promise<void> {
  const partial = `${to}.${process.pid}.partial`;
  await mkdir(dirname(to), { recursive: true, mode: 0o700 });
  try {
    await writeFile(partial, "", { mode: 0o600 });
    await fill(partial);
    await rename(partial, to);
  } finally {
    await rm(partial, { force: true });
  }
}

/** Throws unless this release can use a copy. It changes nothing, so an older release still can. */
export function checkCopy(file: string): void {
  using copy = openFile(file);
  const damage = copy.pragma("quick_check(1)", { simple: true });
  if (damage !== "ok") throw new Error(`its database is damaged: ${damage}`);
  if (schemaOf(copy) === 0) throw new Error("its database is not Tandem's");
  requireKnownVersion(schemaOf(copy));
}

/** How many migrations a database has had. */
export function schemaOf(database: Database.Database): number {
  const count = (from: string) => Number(database.prepare(`select count(*) from ${from}`).pluck().get());
  return count("pragma_table_info('migrations') where name = 'applied_at'") && count("migrations");
}
