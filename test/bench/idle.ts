import { megabytes } from "./figures.ts";
import { PROBED, pause, probe, startLean, talkTo } from "./rig.ts";
import { residentBytesBelow, withDescendants } from "./usage.ts";

/** A daemon that has run turns has also loaded the tools' server and compiled its busiest code. */
const TARGET_BYTES = { fresh: 100 * 2 ** 20, used: 130 * 2 ** 20 };
const IDLE_MS = 45_000;

export async function measure(report) {
  const env = { TANDEM_IDLE_SECONDS: "2" };
  await using fresh = await startLean({ env });
  await using used = await startLean({ env });
  await using probed = await startLean({ env, ...PROBED });
  for (const tandem of [used, probed]) {
    const say = await talkTo(tandem, "assistant");
    for (let turn = 0; turn < 10; turn++) await say({ text: "RUN date" });
    await tandem.api("POST", "/api/jobs", {
      id: "yearly",
      channel: "assistant",
      message: "hi",
      schedule: { cron: "0 0 1 1 *" },
    });
  }
  await pause(5000);
  const before = await probe(probed);
  await pause(IDLE_MS);
  const statements = (await probe(probed)).statements - before.statements;

  const daemons = [
    ["after the start", fresh, TARGET_BYTES.fresh],
    ["after 10 turns", used, TARGET_BYTES.used],
  ];
  for (const [when, { pid }, target] of daemons) {
    const bytes = residentBytesBelow(pid);
    report({
      measure: `Idle memory ${when}`,
      result: megabytes(bytes),
      from: `resident, in ${withDescendants(pid).length} process(es)`,
      target: megabytes(target),
      met: bytes <= target,
    });
  }
  report({
    measure: `SQL statements in ${IDLE_MS / 1000} idle seconds`,
    result: `${statements}`,
    target: "0",
    met: statements === 0,
  });
}
