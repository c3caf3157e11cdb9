import { expect, test } from "vitest";
import { answer, say } from "../src/demo/moves.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";

const nextTandem = reuseTandem();
const NOTES = "/vault/default/api/notes";
const jobsOf = async (tandem) => (await tandem.api("GET", "/api/jobs")).jobs;
const now = () => new Date().toISOString();

test("a job note runs at its time, once, and reports the turn's result", async () => {
  const tandem = await nextTandem();
  const metadata = { agent: "assistant", At: now(), jobId: "once" };
  const { id } = await tandem.api("POST", NOTES, { content: "good morning", tags: ["#agent/job"], metadata });
  await expect.poll(async () => (await tandem.api("GET", `${NOTES}/${id}`)).metadata.lastStatus).toBe("ok");
  await tandem.api("PATCH", `${NOTES}/${id}`, { content: "FAIL 404", force: true });
  await tandem.restart();
  await tandem.idle();
  expect(await tandem.replies("assistant")).toEqual(["echo: good morning"]);

  expect(await tandem.cli(["job", "run", "once"])).toMatchObject({ code: 0 });
  await expect.poll(async () => (await jobsOf(tandem))[0].lastStatus).toMatch(/^error: .*model/);
});

slowTest("a daily job that the machine slept through runs once on waking, marked late", async () => {
  const tandem = await nextTandem();
  const job = { id: "daily", channel: "assistant", message: "report", schedule: { cron: "@daily", tz: "Asia/Tokyo" } };
  const { nextRunAt } = (await tandem.api("POST", "/api/jobs", job)).job;
  expect(nextRunAt).toMatch(/T15:00:00/);

  await tandem.stop();
  const slot = new Date(Date.parse(nextRunAt) - 3 * 86_400_000).toISOString();
  tandem.sql(
    "update work set due_at = ?, payload_json = replace(payload_json, ?, ?) where due_at = ?",
    slot,
    nextRunAt,
    slot,
    nextRunAt,
  );
  await tandem.start();
  await expect.poll(async () => (await jobsOf(tandem))[0].lastStatus).toBe("ok");
  await tandem.idle();

  expect(await tandem.notes("tag=agent/message/inbound")).toMatchObject([
    { metadata: { sender: "runner:daily", late: "true", due_at: slot } },
  ]);
  expect(tandem.model.calls[0].json).toContain("This scheduled run is late");
  expect(Date.parse((await jobsOf(tandem))[0].nextRunAt)).toBeGreaterThanOrEqual(Date.parse(nextRunAt));
});

test("a bad schedule is refused with the reason, in the API and on a note", async () => {
  const tandem = await nextTandem();
  for (const [schedule, reason] of [
    [{ cron: "61 * * * *" }, "minute"],
    [{ cron: "@daily", tz: "Mars/Olympus" }, '"tz"'],
    [{ at: "2001-01-01T00:00" }, "has passed"],
    [{}, '"cron" or "at"'],
  ]) {
    const answer = await tandem.request("POST", "/api/jobs", {
      id: "bad",
      channel: "assistant",
      message: "m",
      schedule,
    });
    expect(answer).toMatchObject({ status: 400, body: { error: expect.stringContaining(reason) } });
  }
  const { id } = await tandem.api("POST", NOTES, {
    content: "m",
    tags: ["agent/job"],
    metadata: { agent: "assistant", cron: "daily" },
  });
  expect((await tandem.api("GET", `${NOTES}/${id}`)).metadata).toMatchObject({
    status: "error",
    reason: expect.stringContaining('"cron"'),
  });
  expect(await jobsOf(tandem)).toEqual([]);

  // What is refused for a reason outside its note starts once that reason is gone.
  const write = (metadata) => tandem.api("POST", NOTES, { content: "m", tags: ["agent/job"], metadata });
  const running = async () => (await jobsOf(tandem)).map(({ id, channel }) => `${id} ${channel}`);
  const early = await write({ jobId: "a", agent: "late", cron: "@yearly" });
  await write({ jobId: "b", channel: "desk", cron: "@yearly" });
  await tandem.api("DELETE", `${NOTES}/${(await write({ agent: "late", cron: "@yearly" })).id}`);
  await tandem.define({ name: "late" });
  await write({ jobId: "a", agent: "assistant", cron: "@yearly" });
  await tandem.api("POST", "/api/channels", { name: "desk" });
  expect(await running()).toEqual(["a late", "b desk"]);
  expect((await tandem.api("GET", `${NOTES}/${early.id}`)).metadata.status).toBeFalsy();
  await tandem.api("DELETE", "/api/jobs/a");
  expect(await running()).toEqual(["a assistant", "b desk"]);

  await write({ jobId: "done", agent: "assistant", at: "2020-01-01T00:00Z", lastRunAt: "2020-01-01T00:00:01Z" });
  await tandem.idle();
  expect(await tandem.messages("assistant")).toEqual([]);
});

test("a job answers in deliverTo, and what goes wrong with one that has no chat goes to the owner's", async () => {
  const tandem = await nextTandem({ agents: [{ name: "worker" }, { name: "keyless", credentialRef: "none" }] });
  await tandem.api("POST", "/api/channels", { name: "alerts" });
  await tandem.settings({ noticeChannel: "alerts" });
  const add = (id, job) => tandem.api("POST", "/api/jobs", { id, channel: "worker", schedule: { at: now() }, ...job });
  await add("a", { message: "digest", deliverTo: "assistant" });
  await add("b", { message: "FAIL 404" });
  await add("c", { message: "hi", channel: "keyless" });
  await expect.poll(() => tandem.notices("alerts")).toHaveLength(2);
  expect(await tandem.notices("alerts")).toContainEqual(expect.stringContaining("from runner:b to worker"));
  await expect.poll(() => tandem.replies("assistant")).toEqual(["echo: digest"]);
  expect([
    ...(await tandem.notices("worker")),
    ...(await tandem.notices("keyless")),
    ...(await tandem.replies("worker")),
  ]).toEqual([]);

  const stranger = await tandem.mint("vault:default:write");
  const note = {
    content: "m",
    tags: ["agent/job"],
    metadata: { agent: "worker", cron: "@daily", deliverTo: "assistant" },
  };
  const { id } = await tandem.api("POST", NOTES, note, stranger);
  expect((await tandem.api("GET", `${NOTES}/${id}`)).metadata.reason).toContain("may not post");
});

test("a job whose deliverTo has been removed fails, and its answer stays in the agent's chat", async () => {
  const tandem = await nextTandem();
  await tandem.api("POST", "/api/channels", { name: "alerts" });
  const job = { id: "news", channel: "assistant", message: "digest", schedule: { cron: "@yearly" } };
  await tandem.api("POST", "/api/jobs", { ...job, deliverTo: "alerts" });
  await tandem.api("DELETE", "/api/channels/alerts");
  await tandem.api("POST", "/api/jobs/news/run");
  await expect
    .poll(async () => (await jobsOf(tandem))[0].lastStatus)
    .toMatch(/^error: The answer did not reach alerts/);
  expect((await tandem.api("GET", "/api/jobs/news/runs")).runs).toMatchObject([
    {
      undelivered: expect.stringContaining("has been removed"),
      answer: { channel: "assistant", preview: "echo: digest" },
    },
  ]);
  expect((await tandem.cli(["job", "runs", "news"])).stdout).toContain("The answer did not reach alerts");
});

test("an agent schedules work for itself in the chat that it is in, within a cap", async () => {
  const tandem = await nextTandem({ agents: [{ name: "desk", mode: "multi-threaded" }] });
  await tandem.ask("desk", {
    subject: "dentist",
    text: `TOOL mcp__tandem__schedule ${JSON.stringify({ message: "remind", at: now() })}`,
  });
  await expect.poll(async () => (await tandem.messages("desk", "subject=dentist")).at(-1).text).toBe("echo: remind");

  expect(await tandem.tool("assistant", "schedule", { message: "m", cron: "* * * * *" })).toContain(
    "every 5 minutes at most",
  );
  const schedule = (_, n) => ({ tool: "mcp__tandem__schedule", input: { message: `m${n}`, cron: "0 0 29 2 *" } });
  tandem.model.play(answer(Array.from({ length: 20 }, schedule)), say("Done."));
  await tandem.ask("assistant", "Schedule twenty");
  expect((await jobsOf(tandem)).filter(({ channel }) => channel === "assistant")).toHaveLength(20);
  expect(await tandem.tool("assistant", "schedule", { message: "more", cron: "0 0 29 2 *" })).toContain(
    "may have 20 jobs",
  );

  const [own] = JSON.parse((await tandem.tool("assistant", "list-schedules")).replace("result: ", ""));
  expect(await tandem.tool("desk", "cancel-schedule", { id: own.id })).toMatch(/^error/);
  const { timeline } = await tandem.outcome(
    await tandem.send("assistant", `TOOL mcp__tandem__cancel-schedule {"id":"${own.id}"}`),
  );
  expect(timeline.filter(({ kind }) => kind === "tool_result")).toMatchObject([{ ok: true, preview: "Cancelled." }]);
  expect(await jobsOf(tandem)).toHaveLength(20);
});
