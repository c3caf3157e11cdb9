import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { addMember } from "./support/people.ts";
import { inBackground } from "./support/preview.ts";
import { claudesBelow, descendantsOf } from "./support/processes.ts";
import { slowTest } from "./support/slow-test.ts";
import { spawnTandem, startTandem } from "./support/tandem.ts";
import { addBot, arrival } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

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
  await ada.api("POST", "/api/channels/assistant/warm");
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
  const { timeline } = await node.timeline(ids[0]);
  expect(timeline.find(({ kind }) => kind === "tool_result").preview).toMatch(/^Interrupted to make room/);

  for (const { id } of requests) await node.api("POST", `/api/approvals/${id}`, { decision: "allow" });
  const outcomes = await Promise.all(ids.map(node.outcome));
  expect(outcomes.map(({ replies }) => replies.at(-1).text)).toEqual(["result: done 1", "result: done 2"]);
  expect(node.model.callsFor("RUN touch f1 && echo done 1").at(-1).json).toContain("which was no refusal");
}

test("a place goes to another person, then another agent, and to a job last; and each says what it waits for", () =>
  checkSharing(tandem));

test("turns that wait for a person give up their places, and then their processes, and go on when answered", () =>
  checkApprovals(tandem, tandem.pid));

slowTest("a process with background work outlasts an idle one, and one whose turn waits for a person", async () => {
  await tandem.ask("busy", inBackground("sleep 614"));
  await tandem.ask("busy", "idle");
  const asking = await tandem.send("careful", "RUN touch f");
  await expect.poll(() => pending(tandem)).toHaveLength(1);
  await tandem.ask("busy", "one more");
  expect(await why(tandem, asking)).toMatchObject({ code: "awaits-answer" });
  expect(descendantsOf(tandem.pid).map(({ command }) => command)).toContain("sleep 614");
  await tandem.api("POST", `/api/messages/${asking}/cancel`);
  expect(await pending(tandem)).toEqual([]);
  await tandem.api("POST", "/api/agents/busy/restart");
});

slowTest("a shell and a chat app are told of a wait, and a parked question takes a typed answer", async () => {
  using telegram = await startTelegram();
  const { owner } = await addBot({ tandem, telegram }, { agent: "careful" });
  const resume = tandem.model.pause("hog");
  await tandem.until(await tandem.send("busy", "hog"), "running");
  const shell = spawnTandem(tandem.env, ["ask", "assistant", "hello"]);
  owner.write("RUN touch g");
  await arrival(owner, /waits for a free place, since another turn is running/);
  await expect.poll(() => shell.output.stderr).toContain("queued: The message waits for a free place");
  resume();
  expect(await shell.ended).toMatchObject({ code: 0, stdout: "echo: hello\n" });

  await expect.poll(() => pending(tandem)).toHaveLength(1);
  const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
  const questions = [{ question: "Which?", header: "Colour", options, multiSelect: false }];
  owner.write(`TOOL AskUserQuestion ${JSON.stringify({ questions })}`);
  await arrival(owner, /That message waits, because careful has asked to use Bash/);
  owner.write("/deny");
  await arrival(owner, /Which\?/);
  const [{ messageId }] = await pending(tandem);
  for (const _ of [1, 2]) await tandem.send("careful", "RUN touch h");
  await expect.poll(() => why(tandem, messageId)).toMatchObject({ code: "awaits-answer" });
  owner.write("Blue");
  expect((await tandem.outcome(messageId)).replies.at(-1).text).toContain("Blue");
  await tandem.api("POST", "/api/channels/careful/stop");
  await tandem.idle();
});

slowTest("a new thread leaves its spare behind when that node is full and another is not", async () => {
  const single = { ...WORKER, env: { TANDEM_MAX_TURNS: "1" } };
  await using cluster = await startCluster({ front: FRONT, one: single, two: { ...single, start: false } });
  const { front, one, two, model } = cluster;
  await front.define(AGENTS[0]);
  await front.ask("busy", "first");
  await expect.poll(() => claudesBelow(one.pid)).toHaveLength(2);
  const resume = model.pause("hog");
  await front.until(await front.send("assistant", "hog"), "running");
  await two.start();
  expect(await front.ask("busy", "second")).toBe("echo: second");
  resume();
});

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
    // The only relay is the one to an open network.
    const isRelay = ({ command }) => /^\S*slirp4netns /.test(command);
    const stopped = {};
    for (const [name, find] of [
      ["cli", () => claudesBelow(roomy.pid)],
      ["relay", () => descendantsOf(roomy.pid).filter(isRelay)],
    ]) {
      const before = find().map(({ pid }) => pid);
      await roomy.ask(name, "hello");
      const frozen = find().filter(({ pid }) => !before.includes(pid));
      expect(frozen).not.toEqual([]);
      for (const { pid } of frozen) process.kill(pid, "SIGSTOP");
      stopped[name] = frozen[0].pid;
    }
    const texts = ["HISTORY", "HISTORY", "RUN sleep 70; echo woke", "SLEEP 70000"];
    const ids = await Promise.all(names.map((name, at) => roomy.send(name, texts[at])));
    const outcomes = await Promise.all(ids.map(roomy.outcome));
    const said = outcomes.map(({ replies }) => replies.at(-1).text);
    expect(said).toEqual(['history: ["hello"]', 'history: ["hello"]', "result: woke", "slept 70000"]);
    const warnings = outcomes.map(({ timeline }) => timeline.filter(({ kind }) => kind === "warning"));
    expect(warnings.map((its) => its.map(({ text }) => text))).toEqual([
      ["Claude Code stopped responding, so its process was ended."],
      [],
      [],
      [],
    ]);
    expect(Date.parse(warnings[0][0].at) - Date.parse(outcomes[0].message.ts)).toBeLessThan(60_000);
    expect(readFileSync(`/proc/${stopped.relay}/status`, "utf8")).toMatch(/^State:\s+[RS]/m);
  },
);

slowTest("with too few places and processes for a mix of all kinds of work, every message is answered", async () => {
  await using small = await startTandem({ env: { TANDEM_MAX_TURNS: "2", TANDEM_MAX_PROCESSES: "3" }, agents: AGENTS });
  const ada = await addMember(small, "Ada", { agents: ["assistant", "busy"] });
  const expected = new Map();
  async function allowAll() {
    for (const { id } of await pending(small)) await small.api("POST", `/api/approvals/${id}`, { decision: "allow" });
  }
  const moves = [
    async (n) => expected.set(await small.send("busy", `SAY ${n}`), `${n}`),
    async (n) => expected.set(await ada.send("assistant", `SAY ${n}`), `${n}`),
    async (n) => expected.set(await small.send("careful", `RUN touch x && echo ${n}`), `result: ${n}`),
    (n) => ada.ask("busy", `SAY ${n}`),
    () => small.api("POST", "/api/channels/careful/warm"),
    async (n) => (n % 3 === 0 ? allowAll() : undefined),
  ];
  for (let n = 0, seed = 11; n < 80; n++) {
    seed = (seed * 48271) % 2147483647;
    await moves[seed % moves.length](n);
  }
  await expect.poll(() => allowAll().then(small.busyLanes)).toEqual([]);
  for (const [id, text] of expected) expect((await small.timeline(id)).replies.map((one) => one.text)).toEqual([text]);
  await expect.poll(() => claudesBelow(small.pid).length).toBeLessThanOrEqual(3);
});
