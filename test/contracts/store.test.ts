import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { snapshot, transact } from "../../src/db/database.ts";
import { openPostgres } from "../../src/db/postgres.ts";
import { readMark, saveMark } from "../../src/db/settings.ts";
import { joinInProcess } from "../support/cluster.ts";
import { openTestDatabase } from "../support/database.ts";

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
});

describe("between the nodes of a cluster", () => {
  test("writers take turns too, also outside a transaction, and hold up no reader", async () => {
    await using database = await openTestDatabase("postgres");
    await using other = await openPostgres(database.url);
    const { db } = database;
    let lone: Promise<void>;
    await transact(db, async (tx) => {
      lone = saveMark(other, "other", "written");
      const waiting = sql`select 1 from pg_locks join pg_database on oid = database where not granted and datname = current_database()`;
      await expect.poll(async () => (await waiting.execute(db)).rows).toHaveLength(1);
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
    one.bus.subscribe("forget", "", ({ threadId }) => heard.push(threadId));
    one.bus.subscribe("control", "thread", () => heard.push("look again"));

    stranger.bus.publish("forget", "", { threadId: "from a stranger" });
    await expect.poll(() => warnings).toContainEqual(expect.stringContaining("not sealed"));
    two.bus.publish("forget", "", { threadId: "before" });
    await expect.poll(() => heard).toEqual(["before"]);

    two.bus.subscribe("gap", "", () => two.bus.publish("forget", "", { threadId: "after" }));
    await sql`select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and pid != pg_backend_pid()`.execute(database.db);
    await expect.poll(() => heard).toEqual(expect.arrayContaining(["look again", "after"]));
    expect(heard).not.toContain("from a stranger");
  });
});
