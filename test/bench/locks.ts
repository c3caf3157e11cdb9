import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { startCluster } from "../support/cluster.ts";
import { startPostgres } from "../support/postgres-server.ts";
import { farAway } from "./distance.ts";
import { ms } from "./figures.ts";
import { talkTo } from "./rig.ts";
import { processorMs, withDescendants } from "./usage.ts";

const THREADS_PER_NODE = 4;
const WARM_UP_MS = 15_000;
const MEASURED_MS = 15_000;
/** With the processors this busy, more nodes on this machine cannot do more. */
const BUSY = 0.9;

/** How a cluster grows when turns cost nothing but their SQL. All threads are with one agent, and for one person. */
export async function measure(report) {
  await using near = await startPostgres({ fsync: true });
  await using server = await farAway(near);
  const [one, four] = [await run(near, server, 1), await run(near, server, 4)];
  const percent = (share) => `${Math.round(100 * share)}%`;
  const describe = ({ rate, busy }) => `${rate.toFixed(1)}/s with the cores ${percent(busy)} busy`;
  report({
    measure: "Turns a second, 4 nodes against 1",
    result: `${(four.rate / one.rate).toFixed(2)}×`,
    from: `${describe(four)}, against ${describe(one)}`,
    target: `3× or ${percent(BUSY)} busy`,
    met: four.rate / one.rate >= 3 || four.busy >= BUSY,
  });
  for (const [nodes, { msPerTurn }] of Object.entries({ "1 node": one, "4 nodes": four }))
    report({
      measure: `Processor time for a turn, on ${nodes}`,
      result: ms(msPerTurn.all),
      from: `nodes ${ms(msPerTurn.nodes)}, the load and the relay ${ms(msPerTurn.load)}, and the rest in PostgreSQL`,
    });
  report({
    measure: "Time that each of the 4 waits for locks",
    result: `${(100 * four.waiting).toFixed(1)}%`,
    target: "10%",
    met: four.waiting < 0.1,
  });
}

async function run(near, server, count) {
  const nodeArgs = ["--import", join(import.meta.dirname, "stand-in.ts")];
  const names = Array.from({ length: count }, (_, n) => `node-${n}`);
  const options = {
    nodeArgs,
    env: { TANDEM_MAX_TURNS: String(THREADS_PER_NODE), TANDEM_SPARE_PROCESSES: "0", TANDEM_RUN_IN_PLACE: "1" },
  };
  await using cluster = await startCluster(Object.fromEntries(names.map((name) => [name, options])), { server });
  const nodes = names.map((name) => cluster[name]);
  await nodes[0].define({ name: "scout", mode: "multi-threaded" });
  const say = await talkTo(nodes[0], "scout");

  let turns = 0;
  let isOver = false;
  const talks = Array.from({ length: count * THREADS_PER_NODE }, async (_, thread) => {
    // A slow first turn takes a place, so each node gets its share of the threads.
    const { threadId } = await say({ text: "SLEEP 3000" });
    for (; !isOver; turns++) await say({ text: "hello", threadId }, nodes[thread % count]);
  });
  await sleep(WARM_UP_MS);
  const [turnsBefore, before, start] = [turns, processorTimes(nodes), performance.now()];
  const waiting = (await sampleWaits(near.url)) / count;
  const [elapsed, after, done] = [performance.now() - start, processorTimes(nodes), turns - turnsBefore];
  const rate = (1000 * done) / elapsed;
  const msPerTurn = Object.fromEntries(Object.keys(after).map((part) => [part, (after[part] - before[part]) / done]));
  isOver = true;
  await Promise.all(talks);
  if (cluster.model.calls.length > 0) throw new Error("The real runner has answered, not the stand-in");
  const [{ unwritten }] = cluster.database.sql("select count(*) as unwritten from work where lane like 'send:%'");
  if (unwritten > 10 * rate) throw new Error(`The notes do not keep up: ${unwritten} are unwritten`);
  return { rate, waiting, msPerTurn, busy: (after.all - before.all) / elapsed / availableParallelism() };
}

/** How many connections wait for a lock of any kind, on average. A node has one with which it writes. */
async function sampleWaits(url) {
  const client = new pg.Client(url);
  await client.connect();
  const samples = [];
  for (const end = performance.now() + MEASURED_MS; performance.now() < end; await sleep(10 + 40 * Math.random()))
    samples.push((await client.query("select from pg_locks where not granted")).rowCount);
  await client.end();
  return samples.reduce((sum, one) => sum + one) / samples.length;
}

/** Processor time so far. `all` counts the nodes, the database and the process that sends the messages. */
function processorTimes(nodes) {
  const sum = (pids) => pids.reduce((total, pid) => total + processorMs(pid), 0);
  return {
    all: sum(withDescendants(process.pid)),
    nodes: sum(nodes.flatMap(({ pid }) => withDescendants(pid))),
    load: processorMs(process.pid),
  };
}
