import { setTimeout as sleep } from "node:timers/promises";
import { getHeapStatistics } from "node:v8";
import { aroundStatements } from "../support/statements.ts";

// Loaded into a daemon with --import and --expose-gc. On SIGUSR2 it prints what cannot be seen from outside.

// A copy of the program would load an SQLite of its own, whose statements are not counted.
process.env.TANDEM_RUN_IN_PLACE = "1";

/** The reservations of spend are in a temporary table. */
const WRITES_TO_DISK = /^(insert into|update|delete from) (?!"spend_reservations")/;

let [statements, syncs] = [0, 0];
let [isSyncing, hasWritten] = [true, false];
aroundStatements(({ database, source }, execute) => {
  statements++;
  const result = execute();
  if (source.startsWith("pragma synchronous")) isSyncing = source.endsWith("full");
  hasWritten ||= WRITES_TO_DISK.test(source);
  if (database.inTransaction) return result;
  if (hasWritten && isSyncing) syncs++;
  hasWritten = false;
  return result;
});

process.on("SIGUSR2", async () => {
  const counts = { statements, syncs };
  // Finalizers, such as those of requests and abort signals, run after a collection and free more for the next.
  for (let round = 0; round < 3; round++) {
    globalThis.gc();
    await sleep(20);
  }
  const { used_heap_size, external_memory } = getHeapStatistics();
  console.log(`probe ${JSON.stringify({ ...counts, liveBytes: used_heap_size + external_memory })}`);
});
