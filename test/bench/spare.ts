import { claudesBelow } from "../support/processes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { median, ratio, timed } from "./figures.ts";
import { PROBED, pause, probe, startLean, talkTo } from "./rig.ts";
import { runBare } from "./turns.ts";

const WARM_UP = 3;
const ROUNDS = 21;
/** Between one thread's answer and the next thread's first message. */
const GAP_MS = 1500;
const IDLE_SECONDS = 10;

/** New threads of an agent that is in use, which nobody has announced by opening a chat. */
export async function measure(report) {
  const agents = [{ name: "scout", mode: "multi-threaded" }];
  const env = { TANDEM_IDLE_SECONDS: String(IDLE_SECONDS) };
  await using tandem = await startLean({ agents, env, ...PROBED });
  const say = await talkTo(tandem, "scout");
  const times = { bare: [], fresh: [] };
  for (let round = 0; round < WARM_UP + ROUNDS; round++) {
    using home = scratchFolder();
    await pause(GAP_MS);
    times.bare.push(await timed(() => runBare(home.path, tandem.model.url)));
    await pause();
    times.fresh.push(await timed(() => say({ text: "hello" })));
  }
  const [bare, fresh] = Object.values(times).map((all) => median(all.slice(WARM_UP)));
  report(ratio("A new thread of an agent in use", fresh, bare, 0.4));

  await pause(GAP_MS * 2);
  const before = await probe(tandem);
  await pause((IDLE_SECONDS + 3) * 1000);
  const statements = (await probe(tandem)).statements - before.statements;
  const left = claudesBelow(tandem.pid).length;
  report({
    measure: "Processes left once nobody writes",
    result: `${left}`,
    from: `${statements} SQL statements meanwhile`,
    target: "0",
    met: left === 0,
  });
}
