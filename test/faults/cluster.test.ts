import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { startCluster } from "../support/cluster.ts";
import { API_KEY } from "../support/model.ts";
import { DATABASE_PASSWORD, startPostgres } from "../support/postgres-server.ts";
import { claudesBelow } from "../support/processes.ts";
import { SOAK } from "../support/soak.ts";

const THREADS = SOAK ? 20 : 4;
const NAMES = ["a", "b", "c"];

// Each node has a key of its own, by which the model knows it.
const nodeNamed = (name) => ({ env: { TANDEM_API_KEY: `${API_KEY}-${name}`, TANDEM_MAX_TURNS: "2" } });
const nodeOf = (call) => call.headers["x-api-key"].split("-").at(-1);

test("three nodes lose, double and reorder nothing under kills, a freeze and a database restart", async () => {
  await using server = await startPostgres();
  await using cluster = await startCluster(Object.fromEntries(NAMES.map((name) => [name, nodeNamed(name)])), {
    server,
  });
  const { database, model } = cluster;
  await cluster.a.define({ name: "scout", mode: "multi-threaded" });
  const subjects = Array.from({ length: THREADS }, (_, thread) => `thread ${thread}`);
  const outputs = [];
  let releaseModel = () => {};
  let waiting = [];
  let tries = 0;

  /** As behind a load balancer: whatever goes wrong, the same message is sent to the next node. */
  async function send(subject, text) {
    const attempt = () =>
      cluster[NAMES[tries++ % NAMES.length]].send("scout", { id: `${subject} ${text}`, subject, text }).catch(() => {});
    while (!(await Promise.race([attempt(), sleep(2000)]))) await sleep(100);
  }

  /** Gives the names of `count` nodes, once each has a turn that waits for the model. */
  async function busyNodes(count) {
    const busy = () => [...new Set(waiting.map(nodeOf))];
    await expect.poll(() => busy().length).toBeGreaterThanOrEqual(count);
    return busy().slice(0, count);
  }

  /** Waits until the turns of these nodes have been answered elsewhere. */
  async function takenOver(names) {
    const cutOff = waiting.filter((call) => names.includes(nodeOf(call))).map(({ text }) => JSON.stringify(text));
    const since = performance.now();
    releaseModel();
    const states = () =>
      cutOff.map((json) => database.sql("select state from messages where text_json = ?", json)[0].state);
    // Only the soak, which has the machine to itself, says how soon.
    await expect.poll(states, { timeout: SOAK ? 30_000 : 90_000, interval: 200 }).toEqual(cutOff.map(() => "answered"));
    if (SOAK)
      console.log(`${cutOff.length} turns were answered elsewhere after ${Math.round(performance.now() - since)} ms`);
  }

  /** Of the busy nodes, `kills` are killed and `freezes` stand still, until the others have done their work. */
  const strike = (kills, freezes) => async () => {
    const names = await busyNodes(kills + freezes);
    const [killed, frozen] = [names.slice(0, kills), names.slice(kills)];
    for (const name of killed) outputs.push(await cluster[name].stop("SIGKILL"));
    for (const name of frozen) process.kill(cluster[name].pid, "SIGSTOP");
    try {
      await takenOver(names);
    } finally {
      for (const name of frozen) process.kill(cluster[name].pid, "SIGCONT");
    }
    for (const name of killed) await cluster[name].start();
  };

  async function outage() {
    const [name] = await busyNodes(1);
    const before = claudesBelow(cluster[name].pid).length;
    await server.stop();
    // The answers then get as far as their last event, which waits for their cost to be booked.
    releaseModel();
    await expect.poll(() => claudesBelow(cluster[name].pid).length, { interval: 500 }).toBeLessThan(before);
    expect((await cluster[name].request("GET", "/api/agents")).body.code).toBe("database_unavailable");
    await server.start();
  }

  async function quickRestart() {
    await busyNodes(1);
    await server.stop();
    releaseModel();
    await server.start();
  }

  const killAtRandom = ([name, afterMs]) =>
    async function kill() {
      releaseModel();
      await sleep(afterMs);
      outputs.push(await cluster[name].stop("SIGKILL"));
      await cluster[name].start();
    };

  const moments = await fc.sample(fc.tuple(fc.constantFrom(...NAMES), fc.noBias(fc.nat(3000))), {
    seed: 9,
    numRuns: 5,
  });
  const faults = SOAK
    ? [strike(1, 0), strike(0, 1), quickRestart, ...moments.map(killAtRandom), outage, strike(1, 0)]
    : [strike(1, 1), outage];
  const textsOf = (subject) => faults.map((_, round) => `message ${round} of ${subject}`);
  for (const [round, fault] of faults.entries()) {
    const gate = Promise.withResolvers();
    releaseModel = gate.resolve;
    waiting = [];
    model.direct = (call) => {
      waiting.push(call);
      return gate.promise;
    };
    await Promise.all([
      fault().finally(releaseModel),
      ...subjects.map((subject) => send(subject, textsOf(subject)[round])),
    ]);
  }

  const { a } = cluster;
  await Promise.all(subjects.map((subject) => send(subject, "HISTORY")));
  await expect
    .poll(() => database.sql("select lane from work where lane ~ '^(turn|send):'"), {
      timeout: SOAK ? 600_000 : 60_000,
      interval: 200,
    })
    .toEqual([]);
  const messages = Map.groupBy(await a.messages("scout"), ({ subject, direction }) => `${subject} ${direction}`);
  const notes = Map.groupBy(await a.notes("tag=agent/message/outbound"), ({ metadata }) => metadata.subject);
  for (const subject of subjects) {
    const texts = textsOf(subject);
    const replies = [...texts.map((text) => `echo: ${text}`), `history: ${JSON.stringify(texts)}`];
    expect(messages.get(`${subject} inbound`).map(({ text }) => text)).toEqual([...texts, "HISTORY"]);
    expect(messages.get(`${subject} outbound`).map(({ text }) => text)).toEqual(replies);
    expect(notes.get(subject).map(({ content }) => content)).toEqual(replies);
  }
  expect((await a.api("GET", "/api/nodes")).nodes.map(({ state }) => state)).toEqual(["up", "up", "up"]);
  expect(JSON.stringify([outputs, NAMES.map((name) => cluster[name].output())])).not.toContain(DATABASE_PASSWORD);
});
