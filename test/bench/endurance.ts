import { megabytes } from "./figures.ts";
import { PROBED, pause, probe, startLean, talkTo } from "./rig.ts";
import { descriptors, residentBytes, withDescendants } from "./usage.ts";

const [WARM_UP, TURNS, PER_THREAD, AT_ONCE] = [1000, 5000, 25, 2];
/** Compiled code and caches are still settling after the warm-up. One kilobyte kept for each turn would be 4 MB. */
const SLACK_BYTES = 2 * 2 ** 20;

/** Threads come and go, so that processes are started and ended all along. */
export async function measure(report) {
  const agents = [{ name: "scout", mode: "multi-threaded" }];
  await using tandem = await startLean({ agents, env: { TANDEM_IDLE_SECONDS: "2", TANDEM_LOG: "warn" }, ...PROBED });
  const say = await talkTo(tandem, "scout");
  let begun = 0;

  async function runUpTo(total) {
    const converse = async () => {
      while (begun < total) {
        begun += PER_THREAD;
        const subject = String(begun);
        for (let turn = 0; turn < PER_THREAD; turn++) await say({ subject, text: turn === 1 ? "RUN true" : "hello" });
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, converse));
    // Idle processes end, and so do idle connections.
    await pause(10_000);
    const { pid } = tandem;
    const { liveBytes } = await probe(tandem);
    return {
      liveBytes,
      resident: residentBytes(pid),
      descriptors: descriptors(pid),
      processes: withDescendants(pid).length,
    };
  }

  const [before, after] = [await runUpTo(WARM_UP), await runUpTo(TURNS)];
  const exactly = (bytes) => `${(bytes / 2 ** 20).toFixed(1)} MB`;
  report({
    measure: "Memory in use after 5,000 turns",
    result: exactly(after.liveBytes),
    from: `${exactly(before.liveBytes)} after 1,000; resident ${megabytes(after.resident)} against ${megabytes(before.resident)}`,
    target: "no growth",
    met: after.liveBytes <= before.liveBytes + SLACK_BYTES,
  });
  for (const what of ["descriptors", "processes"]) {
    report({
      measure: `The number of ${what}`,
      result: `${after[what]}`,
      from: `${before[what]} after 1,000`,
      target: "no growth",
      met: after[what] <= before[what],
    });
  }
}
