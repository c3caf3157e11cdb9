import { FRONT, startCluster, WORKER } from "../support/cluster.ts";
import { startPostgres } from "../support/postgres-server.ts";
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
    const rate = await run(server, workers);
    rates.set(workers, rate);
    report({
      measure: `${workers} × ${PROCESSES} processes, a model that takes 2 s`,
      result: `${rate.toFixed(2)}/s`,
      from: `${(rate / rates.get(1)).toFixed(2)}× one worker`,
      target: workers === 4 ? "3.5×" : undefined,
      met: rate / rates.get(1) >= 3.5,
    });
  }
}

async function run(server, workers) {
  const limits = { TANDEM_MAX_TURNS: String(PROCESSES), TANDEM_MAX_PROCESSES: String(PROCESSES) };
  const nodes = Array.from({ length: workers }, (_, n) => [`worker-${n}`, { ...WORKER, env: limits }]);
  await using cluster = await startCluster({ front: { ...FRONT }, ...Object.fromEntries(nodes) }, { server });
  const { front, model } = cluster;
  model.direct = () => void model.calls.splice(0);
  await front.define({ name: "scout", mode: "multi-threaded" });
  const say = await talkTo(front, "scout");

  // The first round is left out: it has the start of everything in it.
  const places = workers * PROCESSES;
  const ends = [];

  const talks = Array.from({ length: places }, async (_, thread) => {
    while (ends.length < places * (ROUNDS + 1)) {
      await say({ text: `SLEEP ${MODEL_MS}`, subject: `thread ${thread}` });
      ends.push(performance.now());
    }
  });
  await Promise.all(talks);
  return (1000 * places * ROUNDS) / (ends[places * (ROUNDS + 1) - 1] - ends[places - 1]);
}
