import { afterAll, beforeAll, expect, test } from "vitest";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { addMember } from "./support/people.ts";
import { claudesBelow, descendantsOf } from "./support/processes.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

const TIGHT = { TANDEM_MAX_TURNS: "1", TANDEM_MAX_PROCESSES: "2", TANDEM_SPARE_PROCESSES: "0" };
const AGENTS = [
  { name: "busy", mode: "multi-threaded" },
  { name: "careful", mode: "multi-threaded", permissions: "ask" },
];

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem({ env: TIGHT, agents: AGENTS });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const why = async (node, id) => (await node.timeline(id)).message.why;
const pending = async (node) => (await node.api("GET", "/api/approvals")).approvals;
const addJob = (node, id, channel) =>
  node.api("POST", "/api/jobs", { id, channel, message: id, schedule: { cron: "0 0 1 1 *" } });
const runJob = async (node, id) => (await node.api("POST", `/api/jobs/${id}/run`)).messageId;

async function checkSharing(node) {
  const ada = await addMember(node, "Ada");
  await addJob(node, "chore", "assistant");
  const resume = node.model.pause("first");
  const first = await node.send("busy", "first");
  await node.until(first, "running");
  const { threadId } = (await node.timeline(first)).message;
  await runJob(node, "chore");
  const burst = await node.send("busy", { text: "burst", threadId });
  await node.send("assistant", "another agent");
  const hers = await ada.send("assistant", "another person");
  await expect.poll(() => why(node, hers)).toMatchObject({ code: "no-place", data: { places: 1 } });
  expect(await why(node, burst)).toMatchObject({ code: "behind-message" });
  resume();
  await node.idle();
  const order = node.model.calls.splice(0).map(({ text }) => text);
  expect(order).toEqual(["first", "another person", "another agent", "burst", "chore"]);
}

async function checkApprovals(node, pid) {
  const ids = [];
  for (const count of [1, 2]) {
    ids.push(await node.send("careful", `RUN touch f${count} && echo done ${count}`));
    await expect.poll(() => pending(node)).toHaveLength(count);
  }
  expect(await Promise.all(ids.map(node.state))).toEqual(["running", "running"]);
  const requests = await pending(node);

  expect(await node.ask("assistant", "still there?")).toBe("echo: still there?");
  expect(await why(node, ids[0])).toMatchObject({ code: "awaits-answer", data: { requestId: requests[0].id } });
  expect(await pending(node)).toEqual(requests);
  expect(claudesBelow(pid)).toHaveLength(2);

  for (const { id } of requests) await node.api("POST", `/api/approvals/${id}`, { decision: "allow" });
  const outcomes = await Promise.all(ids.map(node.outcome));
  expect(outcomes.map(({ replies }) => replies.at(-1).text)).toEqual(["result: done 1", "result: done 2"]);
  expect(node.model.callsFor("RUN touch f1 && echo done 1").at(-1).json).toContain("which was no refusal");
}

test("a place goes to another person, then another agent, and to a job last; and each says what it waits for", () =>
  checkSharing(tandem));

test("turns that wait for a person give up their places, and then their processes, and go on when answered", () =>
  checkApprovals(tandem, tandem.pid));

slowTest("a cluster does both, and says so when no node takes turns", async () => {
  await using cluster = await startCluster({ front: FRONT, back: { ...WORKER, env: TIGHT } });
  const { front, back } = cluster;
  for (const spec of AGENTS) await front.define(spec);
  await checkSharing(front);
  await checkApprovals(front, back.pid);
  await back.stop();
  await expect.poll(async () => (await front.api("GET", "/api/nodes")).nodes[0].state).toBe("stopped");
  expect(await why(front, await front.send("busy", "anyone?"))).toMatchObject({ code: "no-node" });
});

test("a job has one run and one waiting, also when each has its own thread and there is a place for it", async () => {
  await tandem.api("POST", "/api/jobs", {
    ...{ id: "tidy", channel: "careful", message: "RUN touch tidy" },
    schedule: { cron: "0 0 1 1 *" },
  });
  const first = await runJob(tandem, "tidy");
  await expect.poll(() => pending(tandem)).toHaveLength(1);
  const second = await runJob(tandem, "tidy");
  expect(await runJob(tandem, "tidy")).toBe(second);
  await expect.poll(() => why(tandem, second)).toMatchObject({ code: "behind-run", data: { messageId: first } });
  await tandem.api("POST", `/api/messages/${first}/cancel`);
  await expect.poll(() => tandem.state(second), { timeout: 25_000 }).toBe("running");
  await tandem.api("POST", `/api/messages/${second}/cancel`);
  await tandem.idle();
});

slowTest(
  "a frozen CLI or relay is noticed within a minute, and a silent command or a slow model is left alone",
  async () => {
    const names = ["cli", "relay", "command", "model"];
    await using roomy = await startTandem({ agents: names.map((name) => ({ name })) });
    const isRelay = ({ command }) => /^\S*socat /.test(command);
    for (const [name, find] of [
      ["cli", () => claudesBelow(roomy.pid)],
      ["relay", () => descendantsOf(roomy.pid).filter(isRelay)],
    ]) {
      const before = find().map(({ pid }) => pid);
      await roomy.ask(name, "hello");
      const frozen = find().filter(({ pid }) => !before.includes(pid));
      expect(frozen).not.toEqual([]);
      for (const { pid } of frozen) process.kill(pid, "SIGSTOP");
    }
    const texts = ["HISTORY", "HISTORY", "RUN sleep 70; echo woke", "SLEEP 70000"];
    const ids = await Promise.all(names.map((name, at) => roomy.send(name, texts[at])));
    const outcomes = await Promise.all(ids.map(roomy.outcome));
    const said = outcomes.map(({ replies }) => replies.at(-1).text);
    expect(said).toEqual(['history: ["hello"]', 'history: ["hello"]', "result: woke", "slept 70000"]);
    const warnings = outcomes.map(({ timeline }) => timeline.filter(({ kind }) => kind === "warning"));
    expect(warnings.map((its) => its.map(({ text }) => text))).toEqual([
      ["Claude Code stopped responding, so its process was ended."],
      ["Claude Code's connection to Tandem stopped responding, so its process was ended."],
      [],
      [],
    ]);
    for (const at of [0, 1])
      expect(Date.parse(warnings[at][0].at) - Date.parse(outcomes[at].message.ts)).toBeLessThan(60_000);
  },
);
