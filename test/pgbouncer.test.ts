import { expect, test } from "vitest";
import { Client } from "../src/db/postgres/client.ts";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { sharedServerUrl } from "./support/database.ts";
import { startPgBouncer } from "./support/postgres-server.ts";
import { slowTest } from "./support/slow-test.ts";

async function connect(connectionString) {
  const client = await new Client({ connectionString }).connect();
  return Object.assign(client, { [Symbol.asyncDispose]: () => client.end() });
}

test("two nodes work through PgBouncer with its defaults, and keep their time limits", async () => {
  await using pooler = await startPgBouncer({ url: await sharedServerUrl() });
  await using cluster = await startCluster({ front: FRONT, worker: WORKER }, { server: pooler });
  const events = await cluster.front.watch("assistant");
  expect(await cluster.front.ask("assistant", "hello")).toBe("echo: hello");
  await expect.poll(() => events).toContainEqual(expect.objectContaining({ kind: "done", reply: "echo: hello" }));

  await using client = await connect(pooler.url);
  expect((await client.query("show idle_in_transaction_session_timeout")).rows).toEqual([
    { idle_in_transaction_session_timeout: "8s" },
  ]);
});

slowTest("a pooler that has no connection left is named as the cause", async () => {
  await using pooler = await startPgBouncer({ url: await sharedServerUrl() }, "default_pool_size = 1");
  await using _first = await connect(pooler.url);
  await expect(connect(pooler.url)).rejects.toThrow("A pooler's pool needs room for all nodes");
});
