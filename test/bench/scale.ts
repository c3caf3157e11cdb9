import { median, ratio, timed } from "./figures.ts";
import { multiplyExchange } from "./history.ts";
import { pause, startLean, talkTo } from "./rig.ts";

const SIZES = [10_000, 1_000_000];
const ROUNDS = 61;

export async function measure(report) {
  await using daemons = new AsyncDisposableStack();
  const sides = [];
  for (const notes of SIZES) {
    const tandem = daemons.use(await startLean());
    await (await talkTo(tandem, "assistant"))({ text: "hello" });
    await pause();
    await tandem.stop();
    multiplyExchange(tandem.dataDir, notes);
    await tandem.start();
    sides.push({ tandem, say: await talkTo(tandem, "assistant"), times: {} });
  }

  const expectFound = (found, count) => {
    if (found.length !== count) throw new Error(`Found ${found.length} in place of ${count}.`);
  };
  const jobs = {
    "Transcript page": async ({ tandem }) => expectFound(await tandem.messages("assistant", "limit=100"), 100),
    "Send, to the stored reply": ({ say }) => say({ text: "hello" }),
    "Search for a rare word": async ({ tandem }) => expectFound(await tandem.notes("search=zeugma"), 5),
    "Ranked search for it": async ({ tandem }) => expectFound(await tandem.notes("sort=relevance&search=zeugma"), 5),
    "The same, as it is typed": async ({ tandem }) =>
      expectFound(await tandem.notes("sort=relevance&prefix=true&search=zeug"), 5),
    "The same, with a word of every note": async ({ tandem }) =>
      expectFound(await tandem.notes("sort=relevance&search=usual+zeugma"), 5),
    "Latest changes": async ({ tandem }) => expectFound(await tandem.notes("sort=updated"), 500),
  };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, job] of Object.entries(jobs)) {
      for (const side of sides) {
        await pause(20);
        side.times[name] = [...(side.times[name] ?? []), await timed(() => job(side))];
      }
    }
  }
  for (const name of Object.keys(jobs)) {
    const [small, large] = sides.map(({ times }) => median(times[name]));
    report(ratio(`${name}, 1,000,000 notes against 10,000`, large, small, 2));
  }
}
