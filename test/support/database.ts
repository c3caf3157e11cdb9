import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MessageChannel, receiveMessageOnPort, Worker } from "node:worker_threads";
import pg from "pg";
import { openPostgres } from "../../src/db/postgres/open.ts";
import { openSqlite } from "../../src/db/sqlite/open.ts";
import { scratchFolder } from "./scratch.ts";

/** What a test runs on unless it says otherwise: `sqlite` or `postgres`. */
export const DATABASE = process.env.TEST_DATABASE ?? "sqlite";

/** An empty database, on the run's PostgreSQL unless `server` is another. */
export async function createPostgresDatabase(server?: { url: string }, template = "template1") {
  const serverUrl = server?.url ?? (await sharedServerUrl());
  const name = `test_${randomBytes(8).toString("hex")}`;
  await administer(serverUrl, `create database ${name} template ${template}`);
  const url = new URL(name, serverUrl).href;
  let client: ReturnType<typeof blockingClient> | undefined;
  return {
    name,
    url,
    /** Runs one statement, with `?` for each value, and gives its rows. */
    sql(statement, ...values) {
      let count = 0;
      client ??= blockingClient(url);
      return client.query(
        statement.replaceAll("?", () => `$${++count}`),
        values,
      );
    },
    async [Symbol.asyncDispose]() {
      await client?.close();
      if (!server) await administer(serverUrl, `drop database ${name} with (force)`);
    },
  };
}

/** A new database with Tandem's tables, as `{db}` and its `file` or `url`. */
export async function openTestDatabase(kind = DATABASE) {
  await using owned = new AsyncDisposableStack();
  const url =
    kind === "postgres" ? owned.use(await createPostgresDatabase(undefined, await postgresTemplate())).url : undefined;
  const file = url ? undefined : join(owned.use(scratchFolder()).path, "test.db");
  if (file) writeFileSync(file, await sqliteTemplate(), { mode: 0o600 });
  const db = owned.use(await (url ? openPostgres(url) : openSqlite(file)));
  const resources = owned.move();
  return { db, url, file, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

// Migrating takes longer than most tests of a store, so each worker does it once, and a test gets a copy.
const templates = { postgres: undefined, sqlite: undefined };

function postgresTemplate(): Promise<string> {
  templates.postgres ??= createPostgresDatabase().then(async ({ name, url }) => {
    await (await openPostgres(url)).destroy();
    return name;
  });
  return templates.postgres;
}

function sqliteTemplate(): Promise<Buffer> {
  templates.sqlite ??= Promise.try(async () => {
    using folder = scratchFolder();
    const file = join(folder.path, "template.db");
    await (await openSqlite(file)).destroy();
    return readFileSync(file);
  });
  return templates.sqlite;
}

export async function sharedServerUrl() {
  const answer = await fetch(process.env.TEST_POSTGRES_STARTER);
  if (!answer.ok) throw new Error(await answer.text());
  return answer.text();
}

async function administer(url, statement) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** Answers at once, as SQLite does, so that a test reads the same on both. */
function blockingClient(url) {
  const { port1: port, port2: theirs } = new MessageChannel();
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(join(import.meta.dirname, "database-thread.ts"), {
    workerData: { url, answered, port: theirs },
    transferList: [theirs],
    execArgv: [],
  });
  return {
    query(text, values) {
      Atomics.store(answered, 0, 0);
      port.postMessage({ text, values });
      Atomics.wait(answered, 0, 0, 60_000);
      const { rows, error } = receiveMessageOnPort(port)?.message ?? { error: `No answer to: ${text}` };
      if (error) throw new Error(error);
      const asInSqlite = ([name, value]) => [name, value instanceof Uint8Array ? Buffer.from(value) : value];
      return rows.map((row) => Object.fromEntries(Object.entries(row).map(asInSqlite)));
    },
    close: () => worker.terminate(),
  };
}
