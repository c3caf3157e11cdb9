import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import Database from "better-sqlite3";
import { Kysely, PostgresAdapter, PostgresIntrospector, SqliteDialect } from "kysely";
import { expect, test } from "vitest";
import { loadFiles } from "../../src/conversations/rows.ts";
import { describeReason } from "../../src/core/reasons.ts";
import { MIGRATIONS, migrate } from "../../src/db/migrate.ts";
import { QueryCompiler } from "../../src/db/postgres/dialect.ts";
import { createDriver, createPools } from "../../src/db/postgres/driver.ts";
import { openPostgres } from "../../src/db/postgres/open.ts";
import { schemaOf } from "../../src/db/sqlite/copy.ts";
import { openFile } from "../../src/db/sqlite/file.ts";
import { readChunks } from "../../src/vault/embedded/files.ts";
import { createPostgresDatabase } from "../support/database.ts";
import { poll } from "../support/poll.ts";
import { scratchFolder } from "../support/scratch.ts";

// The recorded state of 0.1.0 is an SQLite file, and has no turn under way. These rows cover the rest.

const REASONS = {
  "An attached session has claimed it.": "claimed",
  "The thread has been taken over in a terminal.": "taken-over",
  'Correct the agent\'s "model".': "other",
};

/** `openPostgres` would bring the schema up to date at once. */
const postgresAt = (url) => ({
  createDriver: () => createDriver(createPools(url)),
  createQueryCompiler: () => new QueryCompiler(),
  createAdapter: () => new PostgresAdapter(),
  createIntrospector: (db) => new PostgresIntrospector(db),
});

test.each(["sqlite", "postgres"])(
  "on %s, the messages under way in 0.1.0 keep their reasons and stops",
  async (kind) => {
    await using owned = new AsyncDisposableStack();
    const url = kind === "postgres" && owned.use(await createPostgresDatabase()).url;
    const db = owned.use(
      new Kysely({ dialect: url ? postgresAt(url) : new SqliteDialect({ database: new Database(":memory:") }) }),
    );
    const insert = (table, row) => db.insertInto(table).values(row).execute();
    const rowsOf = (table, order) => db.selectFrom(table).selectAll().orderBy(order).execute();

    await migrate(db, MIGRATIONS.slice(0, 1));
    const thread = { id: "t", channel: "c", key: "", title: "", note_path: "t", status: "working", started_at: "" };
    await insert("threads", thread);
    for (const [at, reason] of Object.keys(REASONS).entries()) {
      const id = `m${at}`;
      const place = { thread_id: "t", channel: "c", source: "api", source_id: id, direction: "inbound", sender: "me" };
      await insert("messages", {
        ...place,
        id,
        reason,
        state: "running",
        text_json: '""',
        extra_json: "{}",
        created_at: "",
      });
    }
    const turn = { message_id: "m0", author: "person", task: "answer", answer_channel: "c", origin_id: "m0", hops: 0 };
    await insert("turns", { ...turn, chat: "phone", stop: "Cancelled on request." });
    await insert("holds", { scope: "budget:", episode: "e", reason: "It is spent.", since: "", until: "" });
    await insert("homes", { lane: "turn:t", node_id: "n" });
    await insert("work", { lane: "turn:t", payload_json: "{}", priority: 0, due_at: "", strikes: 7 });
    // The thread has passed from one agent to another, and only spend tells whose its first messages were.
    await db.updateTable("threads").set({ definition_id: "second", recall_after: 2 }).execute();
    const cost = { day: "", agent: "", origin_id: "m0", model: "", input_tokens: 0, output_tokens: 0, cost_usd: 0 };
    await insert("spend", { ...cost, message_id: "m0", definition_id: "first" });
    const bytes = Buffer.from("one file");
    await insert("files", { id: "f", message_id: "m0", position: 0, name: "f", mime_type: "a/b", size: 8, bytes });
    for (const [path, size] of [
      ["same", 8],
      ["empty", 0],
    ])
      await insert("stored_files", { path, size, name: '"f"', mime_type: "a/b" });
    for (const start of [4, 0])
      await insert("stored_chunks", { path: "same", start, bytes: bytes.subarray(start, start + 4) });

    await migrate(db);

    expect(await rowsOf("blobs", "start")).toMatchObject([{ bytes }]);
    expect(await loadFiles(db, "m0")).toMatchObject([{ bytes }]);
    expect([await text(readChunks(db, { path: "same" })), await text(readChunks(db, { path: "empty" }))]).toEqual([
      "one file",
      "",
    ]);

    expect((await rowsOf("messages", "id")).map(({ definition_id }) => definition_id)).toEqual([
      "first",
      null,
      "second",
    ]);
    const reasons = (await rowsOf("messages", "id")).map(({ reason_json }) => describeReason(reason_json));
    expect(reasons.map(({ reason, why }) => [reason, why.code])).toEqual(Object.entries(REASONS));
    expect(await rowsOf("turns", "message_id")).toMatchObject([{ notice_channel: "phone", stop: "stopped" }]);
    expect(describeReason((await rowsOf("holds", "scope"))[0].reason_json).reason).toBe("It is spent.");
    expect(await rowsOf("placements", "lane")).toMatchObject([{ node_id: "n" }]);
    expect(await rowsOf("work", "id")).toMatchObject([{ failures: 0 }]);
  },
);

test("a cluster's database is copied before it is migrated, and only then", async () => {
  await using database = await createPostgresDatabase();
  using folder = scratchFolder();
  await using old = new Kysely({ dialect: postgresAt(database.url) });
  await migrate(old, MIGRATIONS.slice(0, 1));
  await old.insertInto("settings").values({ key: "kept", value_json: "1" }).execute();

  for (const name of ["first", "second"])
    await (await openPostgres(database.url, { backups: join(folder.path, name) })).destroy();

  expect(readdirSync(folder.path, { recursive: true })).toEqual(["first", "first/schema-1.db"]);
  using copy = openFile(join(folder.path, "first/schema-1.db"));
  expect([schemaOf(copy), copy.prepare("select key from settings").pluck().all()]).toEqual([1, ["kept"]]);
});

test("a node that starts while another migrates waits for it, and copies nothing", async () => {
  await using database = await createPostgresDatabase();
  using folder = scratchFolder();
  await using first = new Kysely({ dialect: postgresAt(database.url) });
  await migrate(first, MIGRATIONS.slice(0, 1));
  const waiting = () =>
    database.sql("select 1 from pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()");

  let second: Promise<unknown>;
  await migrate(
    first,
    MIGRATIONS.with(1, async (tx) => {
      await MIGRATIONS[1](tx);
      second = openPostgres(database.url, { backups: folder.path }).then((db) => db.destroy());
      await poll(waiting).toHaveLength(1);
    }),
  );

  await second;
  expect(readdirSync(folder.path)).toEqual([]);
});
