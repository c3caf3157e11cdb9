import { once } from "node:events";
import { get } from "node:http";
import { answer } from "../../src/demo/moves.ts";
import { megabytes } from "./figures.ts";
import { PROBED, pause, probe, startLean, talkTo } from "./rig.ts";
import { peakDuring, residentBytes } from "./usage.ts";

const KEPT_AT_MOST = 10 * 2 ** 20;

/** Each flood is 100 MB. What counts is what the daemon still holds afterwards; the peak is shown beside it. */
export async function measure(report) {
  await using tandem = await startLean({
    agents: [{ name: "scout", mode: "multi-threaded" }],
    env: { TANDEM_IDLE_SECONDS: "1" },
    ...PROBED,
  });
  const say = await talkTo(tandem, "scout");
  for (let turn = 0; turn < 5; turn++) await say({ subject: "warm-up", text: "RUN echo" });

  async function flood(name, work) {
    const [before, resident] = [await probe(tandem), residentBytes(tandem.pid)];
    const peak = await peakDuring(work, () => ({ resident: residentBytes(tandem.pid) }));
    await pause(3000);
    const kept = Math.max(0, (await probe(tandem)).liveBytes - before.liveBytes);
    report({
      measure: `Memory kept after ${name}`,
      result: megabytes(kept),
      from: `resident ${megabytes(resident)} before, ${megabytes(peak.resident)} at most`,
      target: megabytes(KEPT_AT_MOST),
      met: kept <= KEPT_AT_MOST,
    });
  }

  await flood("a turn prints 100 MB", () => say({ text: "RUN yes | head -c 100000000" }));

  const headers = { authorization: `Bearer ${tandem.token}` };
  const [neverRead] = await once(get(`${tandem.url}/api/channels/scout/turn-events`, { headers }), "response");
  neverRead.on("error", () => {});
  // A reply's text crosses the stream four times: in pieces, as a block, as a message and at the end.
  tandem.model.direct = () => tandem.model.calls.splice(0) && answer([{ text: "word ".repeat(100_000) }]);
  await flood("100 MB for a stuck SSE reader", async () => {
    for (let turn = 0; turn < 40; turn++) await say({ text: "hello" });
  });
  neverRead.destroy();
}
