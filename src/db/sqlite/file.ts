import Database from "better-sqlite3";

/** A connection of its own to a database file that exists, closed at the end of its `using` block. */
export function openFile(file: string, options?: { readonly: boolean }): Database.Database & Disposable {
  const database = new Database(file, { fileMustExist: true, timeout: 10_000, ...options });
  return Object.assign(database, { [Symbol.dispose]: () => void database.close() });
}

/** Moves the write-ahead log into the database, and frees its space unless someone still reads it. */
export function emptyLog(file: string): void {
  using database = openFile(file);
  database.pragma("busy_timeout = 0");
  database.pragma("synchronous = FULL");
  database.pragma("wal_checkpoint(truncate)");
}
