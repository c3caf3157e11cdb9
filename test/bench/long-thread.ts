import { median, ratio, timed } from "./figures.ts";
import { pause, startLean, talkTo } from "./rig.ts";
import { processorMs } from "./usage.ts";

const SAMPLES = 15;

/** Tandem's own share is the daemon's time on a processor, from the send until the reply's note is written. */
export async function measure(report) {
  await using tandem = await startLean({ agents: [{ name: "scout", mode: "multi-threaded" }] });
  const say = await talkTo(tandem, "scout");
  const turnsIn = async (subject, count) => {
    for (let turn = 0; turn < count; turn++) await say({ subject, text: `hello ${turn}` });
  };
  async function sample(subject) {
    await pause(100);
    const before = processorMs(tandem.pid);
    const whole = await timed(() => turnsIn(subject, 1));
    await pause(100);
    return { whole, own: processorMs(tandem.pid) - before };
  }

  await turnsIn("long", 499);
  const [early, late] = [[], []];
  for (let round = 0; round < SAMPLES; round++) {
    await turnsIn(`short ${round}`, 4);
    early.push(await sample(`short ${round}`));
    late.push(await sample("long"));
  }
  const medians = (part) => [late, early].map((samples) => median(samples.map((one) => one[part])));
  report(ratio("Turn 500 against turn 5, Tandem's own share", ...medians("own"), 1.5));
  report(ratio("The same, with the CLI's share", ...medians("whole")));
}
