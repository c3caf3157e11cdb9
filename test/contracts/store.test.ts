import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { CACHED_TABLES, cached } from "../../src/db/cache.ts";
import { snapshot, transact } from "../../src/db/database.ts";
import { openPostgres } from "../../src/db/postgres/open.ts";
import { lock, requireLock } from "../../src/db/scope.ts";
import { transactIn, writeUnsynced } from "../../src/db/scoped-writes.ts";
import { readMark, saveMark } from "../../src/db/settings.ts";
import { joinInProcess } from "../support/cluster.ts";
import { openTestDatabase } from "../support/database.ts";

const scopeOf = (name?: string) => ({ tables: ["work"], lock: name });
const addWork = (tx, lane) =>
  tx.insertInto("work").values({ lane, payload_json: "", due_at: "", priority: 0 }).execute();
const lanesIn = async (db) =>
  (await db.selectFrom("work").select("lane").orderBy("id").execute()).map(({ lane }) => lane);
const waitingForLocks = async (db) =>
  (
    await sql`select 1 from pg_locks join pg_database on oid = database where not granted and datname = current_database()`.execute(
      db,
    )
  ).rows;

describe.each(["sqlite", "postgres"])("on %s", (kind) => {
  test("text keeps every character and sorts by code point, and a whole number has 53 bits", async () => {
    await using database = await openTestDatabase(kind);
    const { db } = database;
    const keys = ["", "\0", "\0\x01", "\x01", "\x01\x01", "\x01\x02", "B", "_", "a", "é", "😀"];
    const rows = keys.map((key) => ({
      key,
      lane: "a",
      payload_json: "",
      due_at: "",
      priority: Number.MAX_SAFE_INTEGER,
    }));
    await db.insertInto("work").values(rows.toReversed()).execute();
    expect(await db.selectFrom("work").selectAll().orderBy("key").execute()).toMatchObject(rows);
  });

  test("writers take turns in the order in which they came, and a failure undoes all", async () => {
    await using database = await openTestDatabase(kind);
    const { db } = database;
    const append = (letter) =>
      transact(db, async (tx) => {
        await saveMark(tx, "word", ((await readMark(tx, "word")) ?? "") + letter);
        if (letter === "x") await tx.insertInto("migrations").values({ version: 1, applied_at: "" }).execute();
      });
    await Promise.allSettled([..."tanxdem"].map(append));
    expect(await readMark(db, "word")).toBe("tandem");
  });

  test("a transaction that outgrows its scope has its writes and its effects once", async () => {
    await using database = await openTestDatabase(kind);
    const { db } = database;
    const ways = {
      "another table": (tx) => saveMark(tx, "way", "taken"),
      "another lock": (tx) => requireLock(tx, "other"),
      "a swallowed error": (tx) => saveMark(tx, "swallowed", "taken").catch(() => {}),
    };
    const effects = [];
    for (const [name, outgrow] of Object.entries(ways)) {
      await transactIn(db, scopeOf("own"), async (tx) => {
        await addWork(tx, name);
        tx.afterCommit(() => effects.push(name));
        await outgrow(tx);
      });
    }
    expect([await lanesIn(db), effects]).toEqual([Object.keys(ways), Object.keys(ways)]);
    expect([await readMark(db, "way"), await readMark(db, "swallowed")]).toEqual(["taken", "taken"]);
  });

  test("a cached read is repeated only after a change, whoever makes it", async () => {
    await using database = await openTestDatabase(kind);
    const { db } = database;
    let reads = 0;
    const read = (tx) => cached(tx, "settings", "word", () => ++reads && readMark(tx, "word"));
    const inScope = (work = read) => transactIn(db, scopeOf(), work);
    await saveMark(db, "word", "one");
    expect([await inScope(), await inScope(), reads]).toEqual(["one", "one", 1]);
    await sql`update settings set value_json = '"two"' where key = 'mark:word'`.execute(db);
    expect(await inScope()).toBe("two");

    const undone = inScope(async (tx) => {
      await saveMark(tx, "word", "three");
      throw new Error(await read(tx));
    });
    await expect(undone).rejects.toThrow("three");
    expect(await inScope()).toBe("two");
    await sql`delete from settings where key = 'mark:word'`.execute(db);
    expect(await inScope()).toBeUndefined();
  });

  test("every cached table has a trigger for each kind of change", async () => {
    await using database = await openTestDatabase(kind);
    const triggers = {
      sqlite: sql`select tbl_name as name from sqlite_master where type = 'trigger' and sql like '%cache_stamp%'`,
      postgres: sql`select event_object_table::text as name from information_schema.triggers where trigger_name = 'renew_cache_stamp'`,
    };
    const { rows } = await triggers[kind].execute(database.db);
    expect(rows.map(({ name }) => name).sort()).toEqual(CACHED_TABLES.flatMap((name) => [name, name, name]));
  });
});

test("on SQLite, only a write that says so does not wait for the disk", async () => {
  await using database = await openTestDatabase("sqlite");
  const { db } = database;
  const level = async (from) =>
    (await sql`select synchronous from pragma_synchronous`.execute(from)).rows[0].synchronous;
  for (let round = 0; round < 2; round++) {
    expect([await writeUnsynced(db, level, scopeOf()), await level(db)]).toEqual([1, 2]);
    await expect(writeUnsynced(db, () => Promise.reject(new Error("failed")), scopeOf())).rejects.toThrow("failed");
    expect(await level(db)).toBe(2);
  }
});

describe("between the nodes of a cluster", () => {
  test("transactions with a scope wait only for their own lock, and for one without a scope", async () => {
    await using database = await openTestDatabase("postgres");
    await using other = await openPostgres(database.url);
    const { db } = database;
    const contenders = {
      "the same lock": () => transactIn(other, scopeOf("one"), (tx) => addWork(tx, "the same lock")),
      "no scope": () => transact(other, (tx) => addWork(tx, "no scope")),
      "a second lock": () =>
        transactIn(other, scopeOf("two"), (tx) => lock(tx, "one").then(() => addWork(tx, "a second lock"))),
    };
    for (const [name, contend] of Object.entries(contenders)) {
      await db.deleteFrom("work").execute();
      let contending: Promise<unknown>;
      await transactIn(db, scopeOf("one"), async (tx) => {
        await transactIn(other, scopeOf("two"), (beside) => addWork(beside, "beside"));
        contending = contend();
        await expect.poll(() => waitingForLocks(db), { interval: 10 }).toHaveLength(1);
        await addWork(tx, "first");
      });
      await contending;
      expect(await lanesIn(db)).toEqual(["beside", "first", name]);
    }
  });

  test("two transactions that wait for each other's rows both commit, once", async () => {
    await using database = await openTestDatabase("postgres");
    await using other = await openPostgres(database.url);
    const { db } = database;
    const lanes = ["one", "two"];
    for (const lane of lanes) await addWork(db, lane);
    const count = (tx, lane) => sql`update work set attempt = attempt + 1 where lane = ${lane}`.execute(tx);
    const holds = lanes.map(() => Promise.withResolvers());
    await Promise.all(
      [db, other].map((node, at) =>
        transactIn(node, scopeOf(), async (tx) => {
          await count(tx, lanes[at]);
          holds[at].resolve();
          await holds[1 - at].promise;
          await count(tx, lanes[1 - at]);
        }),
      ),
    );
    expect(await db.selectFrom("work").select("attempt").execute()).toEqual([{ attempt: 2 }, { attempt: 2 }]);
  });

  test("writers take turns too, also outside a transaction, and hold up no reader", async () => {
    await using database = await openTestDatabase("postgres");
    await using other = await openPostgres(database.url);
    const { db } = database;
    let lone: Promise<void>;
    await transact(db, async (tx) => {
      lone = saveMark(other, "other", "written");
      await expect.poll(() => waitingForLocks(db)).toHaveLength(1);
      await saveMark(tx, "own", "written");
      expect(await snapshot(other, (view) => readMark(view, "own"))).toBeUndefined();
      expect(await readMark(tx, "other")).toBeUndefined();
    });
    await lone;
    expect(await readMark(db, "other")).toBe("written");
  });

  test("news needs the secret key, and a lost connection is made again and reported as a gap", async () => {
    await using database = await openTestDatabase("postgres");
    const warnings = [];
    await using one = await joinInProcess(database, { warn: (_, warning) => warnings.push(warning) });
    await using two = await joinInProcess(database);
    await using stranger = await joinInProcess(database, { key: Buffer.alloc(32, 1) });
    const heard = [];
    one.bus.subscribe("sent", "", ({ error }) => heard.push(error));
    one.bus.subscribe("control", "thread", () => heard.push("look again"));

    stranger.bus.publish("sent", "", { ids: [], error: "from a stranger" });
    await expect.poll(() => warnings).toContainEqual(expect.stringContaining("not sealed"));
    two.bus.publish("sent", "", { ids: [], error: "before" });
    await expect.poll(() => heard).toEqual(["before"]);

    two.bus.subscribe("gap", "", () => two.bus.publish("sent", "", { ids: [], error: "after" }));
    await sql`select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and pid != pg_backend_pid()`.execute(database.db);
    await expect.poll(() => heard).toEqual(expect.arrayContaining(["look again", "after"]));
    expect(heard).not.toContain("from a stranger");
  });
});
