import { describe, expect, test, vi } from "vitest";
import { RetryLater, TandemError } from "../../src/core/errors.ts";
import { transact } from "../../src/db/database.ts";
import { createLocalEngine } from "../../src/queue/engine.ts";
import { createLanes, defineLane, workerOf } from "../../src/queue/lanes.ts";
import { joinInProcess } from "../support/cluster.ts";
import { openTestDatabase } from "../support/database.ts";

const log = { info() {}, warn() {}, error() {} };
const testWorker = (worker) => workerOf(defineLane("test"), { maxAttempts: 5, ...worker });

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
      start: (run, concurrency = 10) => lanes.start(testWorker({ concurrency, run })),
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
    await (await rig.open()).start(testWorker({ concurrency: 1, run: rig.finish }));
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

  test("bring back work that threw, and give up after so many failures in a row, which no outage is", async () => {
    await using rig = await setUp();
    const outage = () => new RetryLater("Down.", new Date());
    const fault = () => new TandemError("internal", "Broken.");
    const script = [outage, outage, outage, fault, outage, fault];
    const gaveUp = [];
    await rig.lanes.start(
      testWorker({
        maxAttempts: 2,
        run: (work) => (work.payload === "poison" ? Promise.reject(script.shift()()) : rig.finish(work)),
        giveUp: (tx, work, cause) => rig.lanes.finish(tx, work).then(() => gaveUp.push([work.attempt, cause])),
      }),
    );
    for (const item of ["poison", "next"]) await rig.add("a", item);
    await expect.poll(() => rig.done).toEqual(["next"]);
    expect(gaveUp).toEqual([[6, "Broken."]]);
  });

  test("give up on work that never ends without running it again, and keep what is set aside", async () => {
    await using rig = await setUp();
    const runs = [];
    async function run(work) {
      // Returning without a word is what a crash looks like.
      if (runs.push(work.payload) > 2) await rig.finish(work);
    }
    for (const item of ["poison", "next"]) await rig.add("a", item);
    await rig.lanes.start(testWorker({ maxAttempts: 2, run, giveUp: rig.lanes.setAside }));
    await expect.poll(() => rig.done).toEqual(["next"]);
    await rig.add("a", "new");
    await expect.poll(() => rig.done).toEqual(["next", "new"]);
    await transact(rig.db, (tx) => rig.lanes.makeDue(tx, "test:a"));
    await expect.poll(() => runs).toEqual(["poison", "poison", "next", "new", "poison"]);
  });

  test("are woken although an earlier effect of the same commit threw", async () => {
    await using rig = await setUp();
    using warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    await rig.start(rig.finish);
    await transact(rig.db, async (tx) => {
      tx.afterCommit(() => JSON.parse("{"));
      await rig.lanes.add(tx, "test:a", "item");
    });
    await expect.poll(() => rig.done).toEqual(["item"]);
    expect(warn).toHaveBeenCalledWith(expect.any(SyntaxError));
  });

  test("take turns at the places that there are", async () => {
    await using rig = await setUp();
    for (const item of ["a1", "a2", "a3", "b1", "b2", "b3"]) await rig.add(item[0], item);
    await rig.start(rig.finish, 1);
    await expect.poll(() => rig.done.length).toBe(6);
    expect(rig.done.indexOf("b1")).toBeLessThan(rig.done.indexOf("a3"));
  });

  test("go by their line while they wait, and lend a place while its work steps aside", async () => {
    await using rig = await setUp();
    const [began, explained] = [[], []];
    const [aside, back] = [Promise.withResolvers(), Promise.withResolvers()];
    const line = {
      next: async () => ["d", "b", "c"].filter((item) => !began.includes(item)).map((item) => `test:${item}`)[0],
      explain: async (occupancy) => void explained.push(occupancy),
    };
    async function run(work) {
      if (began.push(work.payload) === 1) {
        await aside.promise;
        using _ = work.place.stepAside();
        await back.promise;
      }
      await rig.finish(work);
    }
    await rig.lanes.start(testWorker({ concurrency: 1, line, run }));
    await rig.add("a", "a");
    await expect.poll(() => began).toEqual(["a"]);
    for (const item of ["b", "c", "d"]) await rig.add(item, item);
    await expect.poll(() => explained[0]).toEqual({ count: 1, busy: ["test:a"], holders: ["test:a"] });
    aside.resolve();
    await expect.poll(() => rig.done).toEqual(["d", "b", "c"]);
    back.resolve();
    await expect.poll(() => rig.done).toEqual(["d", "b", "c", "a"]);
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
