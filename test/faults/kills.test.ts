import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { createPostgresDatabase } from "../support/database.ts";
import { AGENTS, direct, startLoad } from "../support/mixed-load.ts";

import { startPostgres } from "../support/postgres-server.ts";
import { startTandem } from "../support/tandem.ts";

const CRASH_POINT = ["--import", join(import.meta.dirname, "../support/crash-point.ts")];
/** 1,000 kills in all. A node's lanes wait ten seconds for it, so on PostgreSQL many short runs go side by side. */
const RUNS = [
  ...[1, 2].map((seed) => ({ kind: "sqlite", seed, kills: 375 })),
  ...[3, 4, 5, 6, 7].map((seed) => ({ kind: "postgres", seed, kills: 50 })),
];
const OUTAGE_EVERY = 20;
/** Longer than a node waits before it stops its turns. */
const LONG_OUTAGE_MS = 14_000;

const moment = fc.noBias(
  fc.oneof(
    fc.record({ steps: fc.integer({ min: 1, max: 80 }), before: fc.boolean() }),
    fc.record({ calls: fc.integer({ min: 1, max: 3 }), thenMs: fc.nat(250) }),
  ),
);

test.concurrent.each(RUNS)(
  "on $kind, every message has its whole reply after kills at random points under mixed load (seed $seed)",
  async ({ kind, seed, kills }) => {
    await using server = kind === "postgres" ? await startPostgres() : undefined;
    await using postgres = server && (await createPostgresDatabase(server));
    const options = { agents: AGENTS, nodeArgs: CRASH_POINT, env: { TANDEM_MAX_TURNS: "2" } };
    await using tandem = await startTandem({ ...options, database: postgres ?? kind });
    const orders = join(tandem.home, "crash-point.json");
    let calls = 0;
    let duringCall: (() => Promise<void>) | undefined;
    tandem.model.direct = async (call) => {
      calls++;
      tandem.model.calls.splice(0, tandem.model.calls.length - 1);
      const strike = duringCall;
      duringCall = undefined;
      await strike?.();
      return direct(call);
    };
    await using load = startLoad(tandem);
    const until = (isTime) => vi.waitUntil(isTime, { interval: 10, timeout: 300_000 });

    /** At a write to the database, which may be one of the next start, or some time after a call to the model. */
    async function killAt({ steps, before, calls: further, thenMs }) {
      if (steps) writeFileSync(orders, JSON.stringify({ steps, before }));
      const last = calls + further;
      // A crash point can come before the daemon is up.
      if (tandem.hasEnded()) await tandem.start().catch(() => {});
      await until(() => tandem.hasEnded() || calls >= last);
      await sleep(thenMs ?? 0);
      expect(await tandem.stop("SIGKILL")).toMatchObject({ signal: "SIGKILL" });
      rmSync(orders, { force: true });
    }

    /** The database goes while the model has a call, and so before that is booked and its turn committed. */
    async function outage(ms) {
      const down = Promise.withResolvers();
      // Started first, since a call of the killed daemon's may still arrive, and no daemon starts without its database.
      await tandem.start();
      duringCall = () => server.stop().then(down.resolve);
      await down.promise;
      await sleep(ms);
      await server.start();
      const last = calls + 2;
      await until(() => calls >= last);
    }

    const moments = await fc.sample(moment, { seed, numRuns: Number(process.env.TEST_KILLS ?? kills) });
    for (const [count, one] of moments.entries()) {
      if (server && count % OUTAGE_EVERY === 1) await outage(count % (2 * OUTAGE_EVERY) === 1 ? LONG_OUTAGE_MS : 0);
      await killAt(one);
      expect([...load.refusals]).toEqual([]);
    }
    await tandem.start();
    const { tasks, retried } = await load.finish();
    // Kills that let no work through would prove nothing.
    expect(tasks).toBeGreaterThan(moments.length / 5);
    console.log(`${moments.length} kills on ${kind}: ${tasks} tasks, of which ${retried} had to be retried`);
  },
);
