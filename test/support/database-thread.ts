import { workerData } from "node:worker_threads";
import pg from "pg";

// Runs the statements of a test that is blocked until `answered` is set.

const { url, answered, port } = workerData;
for (const type of ["INT8", "NUMERIC"]) pg.types.setTypeParser(pg.types.builtins[type], Number);
const pool = new pg.Pool({ connectionString: url, max: 1 }).on("error", () => {});

port.on("message", async (query) => {
  port.postMessage(
    await pool.query(query).then(
      ({ rows }) => ({ rows }),
      (error) => ({ error: error.message }),
    ),
  );
  Atomics.store(answered, 0, 1);
  Atomics.notify(answered, 0);
});
