import { sql } from "kysely";
import { type Db, transact } from "./database.ts";
import { isPostgres } from "./dialect.ts";

/** SQLite overwrites what is deleted, so one statement deletes no more bytes than this. */
export const ERASED_AT_ONCE = 4 * 2 ** 20;
/** 2 MiB. */
const PAGES_AT_ONCE = 500;

/** Gives the space of deleted rows back to the disk. SQLite would keep it for good, and PostgreSQL sees to that itself. */
export async function returnFreeSpace(db: Db): Promise<void> {
  if (isPostgres(db)) return;
  const freePages = async () =>
    (await sql<{ freelist_count: number }>`pragma freelist_count`.execute(db)).rows[0]?.freelist_count ?? 0;
  let free = await freePages();
  if (free < PAGES_AT_ONCE) return;
  for (let before = Infinity; free > 0 && free < before; [before, free] = [free, await freePages()])
    await transact(db, async (tx) => {
      // The driver takes one step of this statement, which frees one page.
      for (let page = 0; page < Math.min(free, PAGES_AT_ONCE); page++)
        await sql`pragma incremental_vacuum(1)`.execute(tx);
    });
  await sql`pragma wal_checkpoint(passive)`.execute(db);
}
