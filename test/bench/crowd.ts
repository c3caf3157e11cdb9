import { claudesBelow } from "../support/processes.ts";
import { megabytes, timed } from "./figures.ts";
import { startLean, talkTo } from "./rig.ts";
import { peakDuring, residentBytesBelow } from "./usage.ts";

const [AGENTS, MESSAGES, CAP] = [200, 50, 8];

export async function measure(report) {
  const agents = Array.from({ length: AGENTS }, (_, index) => ({ name: `agent${index}` }));
  await using tandem = await startLean({ agents, env: { TANDEM_MAX_PROCESSES: String(CAP) } });
  const talks = await Promise.all(agents.slice(0, MESSAGES).map(({ name }) => talkTo(tandem, name)));
  let [answered, time] = [0, 0];
  const sendAll = () =>
    Promise.all(
      talks.map(async (say, index) => (await say({ text: `${index}` })).reply === `echo: ${index}` && answered++),
    );
  const peak = await peakDuring(
    async () => (time = await timed(sendAll)),
    () => ({ processes: claudesBelow(tandem.pid).length, bytes: residentBytesBelow(tandem.pid) }),
  );
  report({
    measure: `${MESSAGES} messages at once, ${AGENTS} agents: answered`,
    result: `${answered}`,
    from: `in ${(time / 1000).toFixed(1)} s`,
    target: `${MESSAGES}`,
    met: answered === MESSAGES,
  });
  report({
    measure: "The most Claude processes meanwhile",
    result: `${peak.processes}`,
    from: `${megabytes(peak.bytes)} in all processes, shared pages counted for each`,
    target: `${CAP}`,
    met: peak.processes <= CAP,
  });
}
