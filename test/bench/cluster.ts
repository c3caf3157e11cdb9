import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { WRITE_LOCK } from "../../src/db/postgres-driver.ts";
import { FRONT, startCluster, WORKER } from "../support/cluster.ts";
import { startPostgres } from "../support/postgres-server.ts";
import { ms } from "./figures.ts";
import { talkTo } from "./rig.ts";

const PROCESSES = 2;
const MODEL_MS = 2000;
/** The turns that are counted, for each process. */
const ROUNDS = 8;

/**
 * One node serves requests, and the workers run the turns. There is a thread for each process, which sends its next
 * message when it has its reply. With more threads every turn would be cold, and this would measure the machine's cores.
 */
export async function measure(report) {
  await using server = await startPostgres({ fsync: true });
  const rates = new Map();
  for (const workers of [1, 2, 4]) {
    const { rate } = await run(server, { workers, rounds: ROUNDS, text: `SLEEP ${MODEL_MS}` });
    rates.set(workers, rate);
    report({
      measure: `${workers} × ${PROCESSES} processes, a model that takes 2 s`,
      result: `${rate.toFixed(2)}/s`,
      from: `${(rate / rates.get(1)).toFixed(2)}× one worker`,
      target: workers === 4 ? "3.5×" : undefined,
      met: rate / rates.get(1) >= 3.5,
    });
  }

  // With no wait for the model, the database has as much to do as this machine can give it.
  const { rate, lockShare } = await run(server, { workers: 2, rounds: 60, text: "hello" });
  report({ measure: "Warm turns, a model that takes no time", result: `${rate.toFixed(1)}/s` });
  report({
    measure: "Time that a turn holds the write lock",
    result: ms((1000 * lockShare) / rate),
    from: `held ${Math.round(100 * lockShare)}% of the time, notes included`,
  });
}

async function run(server, { workers, rounds, text }) {
  const limits = { TANDEM_MAX_TURNS: String(PROCESSES), TANDEM_MAX_PROCESSES: String(PROCESSES) };
  const nodes = Array.from({ length: workers }, (_, n) => [`worker-${n}`, { ...WORKER, env: limits }]);
  await using cluster = await startCluster({ front: { ...FRONT }, ...Object.fromEntries(nodes) }, { server });
  const { front, model, database } = cluster;
  model.direct = () => void model.calls.splice(0);
  await front.define({ name: "scout", mode: "multi-threaded" });
  const say = await talkTo(front, "scout");

  // The first round is left out: it has the start of everything in it.
  const places = workers * PROCESSES;
  const ends = [];
  const measured = Promise.withResolvers();
  const talks = Array.from({ length: places }, async (_, thread) => {
    while (ends.length < places * (rounds + 1)) {
      await say({ text, subject: `thread ${thread}` });
      ends.push(performance.now());
    }
    measured.resolve();
  });
  const lockShare = await sampleLock(
    database.url,
    Promise.race([measured.promise, ...talks]),
    () => ends.length >= places,
  );
  return { lockShare, rate: (1000 * places * rounds) / (ends[places * (rounds + 1) - 1] - ends[places - 1]) };
}

/** The share of the time until `end` in which some node has the write lock. */
async function sampleLock(url, end, hasBegun) {
  const client = new pg.Client(url);
  await client.connect();
  const holders = `select from pg_locks join pg_database on oid = database
    where locktype = 'advisory' and objid = ${WRITE_LOCK} and granted and datname = current_database()`;
  const samples = [];
  while (await Promise.race([end.then(() => false), sleep(10 + 20 * Math.random(), true)])) {
    if (hasBegun()) samples.push((await client.query(holders)).rowCount);
  }
  await client.end();
  return samples.filter(Boolean).length / samples.length;
}
