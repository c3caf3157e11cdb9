import { getHeapStatistics } from "node:v8";
import Database from "better-sqlite3";

// Loaded into a daemon with --import and --expose-gc. On SIGUSR2 it prints what cannot be seen from outside.

let statements = 0;
const prepare = Database.prototype.prepare;
Database.prototype.prepare = function (sql) {
  statements++;
  return prepare.call(this, sql);
};

process.on("SIGUSR2", () => {
  globalThis.gc();
  const { used_heap_size, external_memory } = getHeapStatistics();
  console.log(`probe ${JSON.stringify({ statements, liveBytes: used_heap_size + external_memory })}`);
});
