import { transact } from "../../src/db/database.ts";
import { openPostgres } from "../../src/db/postgres/open.ts";
import { createLanes } from "../../src/queue/lanes.ts";
import { joinInProcess } from "../support/cluster.ts";
import { createPostgresDatabase } from "../support/database.ts";
import { startPostgres } from "../support/postgres-server.ts";
import { median, ms, timed } from "./figures.ts";
import { pause } from "./rig.ts";

const THREADS = 10_000;
const NODES = 4;
const PLACES = 2;
const log = { info() {}, warn() {}, error: console.error };

/** The lanes of a cluster with work that takes no time. The nodes have connections of their own, in one process. */
export async function measure(report) {
  await using owned = new AsyncDisposableStack();
  const server = owned.use(await startPostgres({ fsync: true }));
  const { url } = owned.use(await createPostgresDatabase(server));
  const nodes = await Array.fromAsync({ length: NODES }, async () => {
    const db = owned.use(await openPostgres(url));
    const { engine } = owned.use(await joinInProcess({ db, url }));
    return { db, lanes: owned.adopt(createLanes({ db, engine, log }), (lanes) => lanes.stop()) };
  });
  const perSecond = (time) => `${Math.round((1000 * THREADS) / time)}/s`;

  const add = (lane, node, placement) => transact(node.db, (tx) => node.lanes.add(tx, `turn:${lane}`, null, placement));
  const addAll = (placement) =>
    Promise.all(
      nodes.map(async (node, first) => {
        for (let lane = first; lane < THREADS; lane += NODES) await add(lane, node, placement);
      }),
    );

  const backlog = Promise.withResolvers();
  const finished = [];
  let onFinish = () => {};
  const finishedAll = (count) =>
    new Promise((resolve) => {
      onFinish = () => finished.length >= count && resolve();
    });
  for (const { db, lanes } of nodes) {
    async function run(work) {
      await backlog.promise;
      await transact(db, (tx) => lanes.finish(tx, work));
      finished.push(work.lane);
      onFinish();
    }
    await lanes.start({ lane: { prefix: "turn" }, concurrency: PLACES, maxAttempts: 5, run });
  }

  report({ measure: "Queueing work in 10,000 threads", result: perSecond(await timed(addAll)) });
  backlog.resolve();
  const draining = await timed(() => finishedAll(THREADS));
  if (new Set(finished).size !== THREADS) throw new Error("Some work was done twice");
  report({ measure: `Working that off, on ${NODES} nodes`, result: perSecond(draining) });

  await addAll({ dueAt: new Date(Date.now() + 3_600_000) });
  const times = await Array.fromAsync({ length: 21 }, async (_, round) => {
    await pause(50);
    return timed(() => Promise.all([finishedAll(finished.length + 1), add(`new-${round}`, nodes[0])]));
  });
  report({
    measure: "New work, while 10,000 threads are held",
    result: ms(median(times)),
    from: "from queued to done",
  });
}
