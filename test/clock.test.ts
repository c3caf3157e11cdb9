import { beforeAll, expect, test } from "vitest";
import { clockOf, DAY, FAKE_CLOCK, MINUTE } from "./support/clock.ts";
import { poll } from "./support/poll.ts";
import { startTandem } from "./support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
let clock: ReturnType<typeof clockOf>;
let token: string;
/** The first slot of both jobs, half a day from now. */
const slot = new Date(Math.ceil((Date.now() + DAY / 2) / MINUTE) * MINUTE);

beforeAll(async () => {
  tandem = await startTandem(FAKE_CLOCK);
  clock = clockOf(tandem);
  token = await tandem.mint("agent:admin");
  await tandem.ask("assistant", "remember this");
  const cron = `${slot.getUTCMinutes()} ${slot.getUTCHours()} * * *`;
  for (const [id, schedule] of Object.entries({ daily: { cron }, once: { at: slot.toISOString() } }))
    await tandem.api("POST", "/api/jobs", { id, channel: "assistant", message: id, schedule });
  return () => tandem[Symbol.asyncDispose]();
});

const nextRuns = async () => (await tandem.api("GET", "/api/jobs")).jobs.map(({ nextRunAt }) => nextRunAt);
const runsOf = async (job) => (await tandem.textsFrom(`runner:${job}`, "assistant")).length;
const runs = async () => [await runsOf("daily"), await runsOf("once")];
const jumpsLogged = () => tandem.output().split("the clock has jumped").length - 1;
const afterSlot = (days) => new Date(slot.getTime() + days * DAY).toISOString();

async function jump(ms) {
  const before = jumpsLogged();
  await clock.jump(ms);
  await poll(jumpsLogged).toBe(before + 1);
}

/** Has the daily clearing-away run now, and checks that the first conversation is whole after it. */
async function expectNothingCleared() {
  await tandem.settings({});
  await poll(() => tandem.sql("select due_at from work where lane = 'retention:daily'")[0].due_at).not.toMatch(/^1970/);
  const [first] = await tandem.messages("assistant");
  expect((await tandem.timeline(first.id)).events).not.toEqual([]);
  expect(tandem.sql("select thread_id from checkpoints")).not.toEqual([]);
}

const isSettled = () => poll(() => tandem.sql("select lane from work where lane = 'job:set-back'")).toEqual([]);

test("a clock that is 400 days ahead, and then behind, for a moment deletes nothing and moves no job", async () => {
  await jump(400 * DAY);
  expect((await tandem.request("GET", "/api/jobs", undefined, token)).status).toBe(401);
  const forAnHour = await tandem.api("POST", "/api/tokens", { scope: "agent:read", ttlSeconds: 3600 });
  await expectNothingCleared();
  // Both jobs fall due, and are put back. A cluster's are woken by the database's clock, which has not jumped.
  const untaken = () => tandem.sql("select lane from work where lane like 'job:note:%' and attempt < 2");
  if (!tandem.database) await poll(untaken).toEqual([]);
  await jump(-400 * DAY);
  await poll(() => tandem.sql("select id from tokens where created_at > ?", new Date().toISOString())).toEqual([]);
  await jump(-400 * DAY);
  await jump(400 * DAY);
  await isSettled();
  expect((await tandem.request("GET", "/api/jobs", undefined, token)).status).toBe(200);
  const { expires_at } = (await tandem.api("GET", "/api/tokens")).tokens.find(({ id }) => id === forAnHour.id);
  expect(Date.parse(expires_at)).toBeLessThanOrEqual(clock.now() + 60 * MINUTE);
  expect([await runs(), await nextRuns()]).toEqual([
    [0, 0],
    [afterSlot(0), afterSlot(0)],
  ]);
});

test("jobs that ran by a clock that was set ahead while Tandem was stopped run again at their true time", async () => {
  await tandem.stop();
  await clock.jump(400 * DAY);
  await tandem.start();
  await poll(runs).toEqual([1, 1]);
  await tandem.idle();
  await expectNothingCleared();
  expect(await nextRuns()).toEqual([afterSlot(400), undefined]);

  await tandem.stop();
  await clock.jump(-400 * DAY);
  await tandem.start();
  await clock.pass(3 * MINUTE);
  await poll(nextRuns).toEqual([afterSlot(0), afterSlot(0)]);
  await tandem.stop();
  await clock.pass(DAY / 2 + MINUTE);
  await tandem.start();
  await poll(runs).toEqual([2, 2]);
  await tandem.idle();
  expect(await nextRuns()).toEqual([afterSlot(1), undefined]);
  expect(tandem.model.calls.at(-1).json).toContain("remember this");
});

test("a job that a clock has silenced goes on at the next start, even where nothing says what the clock did", async () => {
  await tandem.stop();
  tandem.sql("update jobs set next_run_at = ? where job_id = 'daily'", afterSlot(400));
  tandem.sql("update work set due_at = ? where lane like 'job:note:%'", afterSlot(400));
  await tandem.start();
  await poll(nextRuns).toEqual([afterSlot(1), undefined]);
  expect(tandem.sql("select due_at from work where lane like 'job:note:%'")).toEqual([{ due_at: afterSlot(1) }]);
});
