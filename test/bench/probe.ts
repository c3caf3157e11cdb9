import { getHeapStatistics } from "node:v8";
import { aroundStatements } from "../support/statements.ts";

// Loaded into a daemon with --import and --expose-gc. On SIGUSR2 it prints what cannot be seen from outside.

let statements = 0;
aroundStatements((_, execute) => {
  statements++;
  return execute();
});

process.on("SIGUSR2", () => {
  globalThis.gc();
  const { used_heap_size, external_memory } = getHeapStatistics();
  console.log(`probe ${JSON.stringify({ statements, liveBytes: used_heap_size + external_memory })}`);
});
