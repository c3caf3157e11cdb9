import { describe, expect, test } from "vitest";
import { transact } from "../../src/db/database.ts";
import { createLanes } from "../../src/queue/lanes.ts";
import { createLocalEngine } from "../../src/queue/local-engine.ts";
import { joinInProcess } from "../support/cluster.ts";
import { openTestDatabase } from "../support/database.ts";

const log = { info() {}, warn() {}, error() {} };

describe.each([
  ["one machine", "sqlite", async () => createLocalEngine({ log })],
  ["a cluster", "postgres", async (database, resources) => resources.use(await joinInProcess(database)).engine],
])("lanes on the engine of %s", (_, kind, createEngine) => {
  async function setUp() {
    const resources = new AsyncDisposableStack();
    const database = resources.use(await openTestDatabase(kind));
    const { db } = database;
    const open = async () =>
      resources.adopt(createLanes({ db, log, engine: await createEngine(database, resources) }), (lanes) =>
        lanes.stop(),
      );
    const lanes = await open();
    const done = [];
    return {
      ...{ db, lanes, open, done },
      add: (lane, payload, placement) => transact(db, (tx) => lanes.add(tx, `test:${lane}`, payload, placement)),
      finish: (work) => transact(db, (tx) => lanes.finish(tx, work)).then(() => void done.push(work.payload)),
      start: (run, concurrency = 10) => lanes.start({ test: { concurrency, run } }),
      [Symbol.asyncDispose]: () => resources.disposeAsync(),
    };
  }

  test("keep their order, one at a time, and do not hold each other up", async () => {
    await using rig = await setUp();
    const gate = Promise.withResolvers();
    await rig.start(async (work) => rig.finish(work.payload === "a1" ? await gate.promise.then(() => work) : work));
    for (const item of ["a1", "a2", "b1", "a3", "b2"]) await rig.add(item[0], item);
    await expect.poll(() => rig.done).toEqual(["b1", "b2"]);
    gate.resolve();
    await expect.poll(() => rig.done).toEqual(["b1", "b2", "a1", "a2", "a3"]);
  });

  test("find at the start what an earlier run left, by priority, and never what was rolled back", async () => {
    await using rig = await setUp();
    await rig.add("a", "later", { priority: 1 });
    await rig.add("a", "first");
    await expect(
      transact(rig.db, (tx) => rig.lanes.add(tx, "test:a", "never").then(() => Promise.reject(new Error("undo")))),
    ).rejects.toThrow("undo");
    await (await rig.open()).start({ test: { concurrency: 1, run: rig.finish } });
    await expect.poll(() => rig.done).toEqual(["first", "later"]);
  });

  test("wait for a due time, with all that is behind it, unless hurried", async () => {
    await using rig = await setUp();
    await rig.start(rig.finish);
    await rig.add("far", "far", { dueAt: new Date(Date.now() + 40 * 86_400_000) });
    await rig.add("far", "behind");
    const dueAt = new Date(Date.now() + 200);
    await rig.add("near", "near", { dueAt });
    await expect.poll(() => rig.done).toEqual(["near"]);
    expect(Date.now()).toBeGreaterThanOrEqual(dueAt.getTime());
    await transact(rig.db, (tx) => rig.lanes.makeDue(tx, "test:far"));
    await expect.poll(() => rig.done).toEqual(["near", "far", "behind"]);
  });

  test("bring back work that threw, and count that against it, but not a deferral", async () => {
    await using rig = await setUp();
    const seen = [];
    await rig.start(async (work) => {
      seen.push([work.attempt, work.strikes]);
      if (work.attempt === 1) throw new Error("broken");
      return work.attempt === 2 ? transact(rig.db, (tx) => rig.lanes.defer(tx, work, new Date())) : rig.finish(work);
    });
    await rig.add("a", "item");
    await expect.poll(() => rig.done).toEqual(["item"]);
    expect(seen).toEqual([
      [1, 0],
      [2, 1],
      [3, 0],
    ]);
  });

  test("take turns at the places that there are", async () => {
    await using rig = await setUp();
    for (const item of ["a1", "a2", "a3", "b1", "b2", "b3"]) await rig.add(item[0], item);
    await rig.start(rig.finish, 1);
    await expect.poll(() => rig.done.length).toBe(6);
    expect(rig.done.indexOf("b1")).toBeLessThan(rig.done.indexOf("a3"));
  });

  test("let a worker write nothing once its work has been taken again", async () => {
    await using rig = await setUp();
    const taken = [];
    await rig.start(async (work) => {
      if (taken.push(work) === 1) return;
      await transact(rig.db, (tx) => rig.lanes.defer(tx, work, new Date(Date.now() + 86_400_000)));
    });
    await rig.add("a", "item");
    await expect.poll(() => taken.length).toBe(2);
    await expect(rig.finish(taken[0])).rejects.toThrow();
    await rig.finish(taken[1]);
    expect(rig.done).toEqual(["item"]);
  });
});
