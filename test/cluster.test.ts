import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createClusterLocks } from "../src/cluster/locks.ts";
import { MIGRATIONS } from "../src/db/migrate.ts";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { originalOf } from "./support/original.ts";
import { inBackground, serveMirror, WITH_NODE } from "./support/preview.ts";
import { descendantsOf } from "./support/processes.ts";
import { startRemoteVault } from "./support/remote-vault/server.ts";
import { scratchFolder } from "./support/scratch.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { connect } from "./support/terminal.ts";

// `a` and `b` run no turn, so all that a test asks of them has to reach a worker.
let cluster: Awaited<ReturnType<typeof startCluster>>;
beforeAll(async () => {
  // A spare would place a thread before a test does.
  const worker = { ...WORKER, env: { TANDEM_SPARE_PROCESSES: "0" } };
  cluster = await startCluster({ a: FRONT, b: FRONT, one: worker, two: worker });
});
afterAll(() => cluster?.[Symbol.asyncDispose]());

const nodes = async () => (await cluster.a.api("GET", "/api/nodes")).nodes;
const isRunning = (node, command) => descendantsOf(node.pid).some((process) => process.command === command);
const placementOf = (channel) =>
  cluster.database.sql(
    "select name from threads join placements on lane = 'turn:' || threads.id join nodes on nodes.id = node_id where channel = ?",
    channel,
  )[0].name;

test("nodes that start together migrate once, seed one agent, and are listed with their load", async () => {
  const { a, b, database, model } = cluster;
  expect(database.sql("select version from migrations")).toEqual(MIGRATIONS.map((_, at) => ({ version: at + 1 })));
  expect((await b.api("GET", "/api/agent-defs")).defs).toMatchObject([{ name: "assistant" }]);
  const resume = model.pause("slow");
  await a.until(await a.send("assistant", "slow"), "running");
  await a.send("assistant", "behind");
  const { stdout } = await b.cli(["nodes"]);
  expect(stdout).toMatch(/^a +serve +up +0\/0 +0 /m);
  expect(stdout).toMatch(new RegExp(`^${placementOf("assistant")} +worker +up +1/4 +1 `, "m"));
  resume();
  await a.idle();
});

test("/health answers while the vault's follower is behind", async () => {
  const { a, database } = cluster;
  await using locks = createClusterLocks(database.url);
  let written: Promise<unknown> | undefined;
  await locks.exclusively("vault:default", async () => {
    written = a.api("POST", "/vault/default/api/notes", { content: "Unread" });
    await expect
      .poll(() =>
        database.sql(
          "select pid from pg_stat_activity where datname = current_database() and wait_event = 'advisory' and query like '%vault:default%'",
        ),
      )
      .not.toEqual([]);
    expect(await a.api("GET", "/health")).toMatchObject({ status: "ok" });
  });
  await written;
});

describe("any node serves any request", () => {
  test("live text of any length, stop and steer", async () => {
    const { a, b } = cluster;
    await a.define({ name: "live" });
    const events = await b.watch("live");
    const long = "é€ ".repeat(20_000).trim();
    await a.send("live", `SAY ${long}`);
    await expect.poll(() => events.at(-1)?.reply).toBe(long);
    expect(events.flatMap(({ kind, text }) => (kind === "delta" ? text : [])).join("")).toBe(long);

    const resume = cluster.model.pause("first");
    await a.send("live", "first");
    await expect.poll(() => cluster.model.callsFor("first")).toHaveLength(1);
    const steer = await b.send("live", "/steer second");
    await a.until(steer, "running");
    resume();
    await a.until(steer, "answered");

    const sleeper = await a.send("live", "RUN sleep 611");
    const worker = cluster[placementOf("live")];
    await expect.poll(() => isRunning(worker, "sleep 611")).toBe(true);
    await b.api("POST", "/api/channels/live/stop");
    await a.until(sleeper, "stopped");
    expect(isRunning(worker, "sleep 611")).toBe(false);
  });

  slowTest("a rename in mid-turn, and the folder that the agent has on a worker", async () => {
    const { a, b, model } = cluster;
    await a.define({ name: "before" });
    const resume = model.pause("under way");
    const id = await a.send("before", "under way");
    await expect.poll(() => model.callsFor("under way")).toHaveLength(1);
    await b.cli(["agent", "rename", "before", "after"]);
    await a.define({ name: "before" });
    resume();
    await a.until(id, "answered");
    expect([await a.replies("after"), await a.replies("before")]).toEqual([["echo: under way"], []]);

    const folder = (await b.api("GET", "/api/agent-folders")).folders.find(({ name }) => name === "after");
    expect(folder.node).toBe(placementOf("after"));
    await b.api("DELETE", "/api/agent-folders/after");
    expect(existsSync(folder.path)).toBe(false);
  });

  slowTest("an approval", async () => {
    const { a, b } = cluster;
    await a.define({ name: "careful", permissions: "ask" });
    const id = await a.send("careful", "RUN touch x && echo done");
    const pending = async () => (await b.api("GET", "/api/approvals")).approvals;
    await expect.poll(pending).toHaveLength(1);
    await b.api("POST", `/api/approvals/${(await pending())[0].id}`, { decision: "allow" });
    expect((await a.outcome(id)).replies[0].text).toBe("result: done");
  });

  slowTest("a worker's web server, which has no preview and says so", async () => {
    const { a } = cluster;
    await a.define({ name: "webby", worker: "one", ...WITH_NODE });
    await a.ask("webby", inBackground(serveMirror(8000)));
    await expect.poll(() => a.notices("webby")).toEqual([expect.stringContaining("this one is a worker")]);
    expect(await a.ask("webby", "/stop")).toBe("Stopped.");
  });

  slowTest("a sign-in, and the limit on wrong passwords", async () => {
    const { a, b } = cluster;
    const { code } = await a.api("POST", "/api/sign-in-links");
    const { headers } = await fetch(`${b.url}/sign-in?code=${code}`, { redirect: "manual" });
    const session = await fetch(`${a.url}/api/session`, { headers: { cookie: headers.get("set-cookie") } });
    expect(await session.json()).toMatchObject({ signedIn: true });

    await a.api("PUT", "/api/password", { password: "a made-up password" });
    const guess = async (node) => (await node.request("POST", "/api/session", { password: "no" }, null)).status;
    expect(await Array.fromAsync([a, b, a, b, a, b], guess)).toEqual([401, 401, 401, 401, 401, 429]);
  });

  slowTest("a note that one node has taken applies on the next, and a schedule fires once", async () => {
    const { a, b } = cluster;
    await a.api("POST", "/vault/default/api/notes", {
      content: "Noted.",
      tags: ["agent/definition"],
      metadata: { name: "noted" },
    });
    const at = new Date(Date.now() + 500).toISOString();
    await b.api("POST", "/api/jobs", { id: "once", channel: "noted", message: "due", schedule: { at } });
    await expect.poll(() => a.replies("noted")).toEqual(["echo: due"]);
    await a.idle();
    expect(await a.messages("noted")).toHaveLength(2);
  });

  slowTest("a shell and a take-over, which run where the thread's files are", async () => {
    const { a, b } = cluster;
    await a.define({ name: "scout" });
    await a.ask("scout", "RUN echo kept > file");
    using shell = await connect(a, "/terminal/scout?mode=shell");
    expect(await shell.run("cat file")).toBe("kept");
    // More than may be under way at once, so it gets through only if it is confirmed.
    expect(await shell.run("seq 100000")).toBe(Array.from({ length: 100_000 }, (_, n) => n + 1).join("\n"));
    const { id } = shell.info();
    using second = await connect(b, `/terminal/scout?id=${id}`);
    second.control({ type: "resize", cols: 91, rows: 17 });
    expect(await second.run("stty size")).toBe("17 91");
    expect((await b.api("GET", "/api/terminals")).terminals).toMatchObject([{ id, viewers: 2 }]);
    await b.api("DELETE", `/api/terminals/${id}`);
    expect(await shell.ended()).toBe("The terminal was closed.");
    expect((await a.request("GET", "/api/terminals/none")).status).toBe(404);

    using claude = await connect(b, "/terminal/scout?mode=take-over");
    await claude.say("by hand", "echo: by hand");
    const behind = await a.send("scout", "HISTORY");
    await a.until(behind, "held");
    await a.api("DELETE", `/api/terminals/${claude.info().id}`);
    expect((await a.outcome(behind)).replies[0].text).toBe('history: ["RUN echo kept > file","by hand"]');
  });

  slowTest("a narrowed agent loses its background work and its shell", async () => {
    const { a, b } = cluster;
    const { noteId } = await a.define({ name: "busy" });
    await a.ask("busy", 'TOOL Bash {"command":"sleep 612","run_in_background":true}');
    const worker = cluster[placementOf("busy")];
    await expect.poll(() => isRunning(worker, "sleep 612")).toBe(true);
    using shell = await connect(a, "/terminal/busy?mode=shell");
    await b.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { network: "restricted" } });
    await expect.poll(() => isRunning(worker, "sleep 612")).toBe(false);
    expect(await shell.ended()).toContain("The agent was changed");
  });
});

slowTest("one budget holds for calls that are made on several workers at once", async () => {
  const { a, model } = cluster;
  // A call costs a cent, and can cost no less.
  await a.settings({ prices: { scripted: { input: 0, output: 1000 } } });
  await a.define({ name: "thrifty", dailyBudgetUsd: 0.025, mode: "multi-threaded" });
  const body = JSON.stringify({
    model: "scripted",
    max_tokens: 10,
    messages: [{ role: "user", content: "SLEEP 200" }],
  });
  const flood = `for n in 1 2 3 4; do curl -s -o /dev/null $ANTHROPIC_BASE_URL/v1/messages -d '${body}' & done; wait`;
  // A shell opens where the latest thread is.
  const shells = [];
  for (const name of ["one", "two"]) {
    const { threadId } = await a.api("POST", "/api/channels/thrifty/send", { text: "/status", subject: name });
    cluster.database.sql("update threads set last_turn_at = ? where id = ?", new Date().toISOString(), threadId);
    cluster.database.sql("insert into placements select ?, id from nodes where name = ?", `turn:${threadId}`, name);
    shells.push(await connect(a, "/terminal/thrifty?mode=shell"));
    await expect.poll(() => isRunning(cluster[name], "bash --norc --noprofile")).toBe(true);
  }
  await Promise.all(shells.map((shell) => shell.run(flood)));
  expect(model.callsFor("SLEEP 200")).toHaveLength(3);
  for (const shell of shells) await a.api("DELETE", `/api/terminals/${shell.info().id}`);
});

slowTest(
  "a thread stays with its worker, which drains when told to stop; the next goes on with its files",
  async () => {
    const { a, model } = cluster;
    await a.define({ name: "nomad" });
    await a.ask("nomad", "RUN echo here | tee file ~/file");
    for (let turn = 0; turn < 4; turn++) expect(await a.ask("nomad", "RUN cat file")).toBe("result: here");
    const name = placementOf("nomad");
    const resume = model.pause("last here");
    await a.send("nomad", "last here");
    await a.send("nomad", "first there");
    await expect.poll(() => model.callsFor("last here")).toHaveLength(1);
    const stopped = cluster[name].stop();
    await expect.poll(nodes).toContainEqual(expect.objectContaining({ name, state: "draining" }));
    resume();
    expect(await stopped).toMatchObject({ code: 0 });

    expect(await a.ask("nomad", "HISTORY")).toContain('"last here","first there"');
    expect(placementOf("nomad")).not.toBe(name);
    const told = (text) => model.callsFor(text).map(({ json }) => json.split("did not come along").length - 1);
    expect([told("last here"), told("first there"), told("HISTORY").at(-1)]).toEqual([[0], [1], 1]);
    expect(await a.ask("nomad", "RUN cat file ~/file")).toBe("result: here\nhere");
    await cluster[name].start();
  },
);

slowTest("an agent with host paths is pinned, and waits visibly for its worker", async () => {
  const { a, two } = cluster;
  using workspace = scratchFolder();
  const refusal = await a.request("POST", "/api/agents", { name: "site", worker: "three" });
  expect(refusal.body.error).toBe(
    '"worker" is three, but no such node has joined. Start it, or choose from a, b, one, two.',
  );
  const mounts = [{ shared: "pool", mountPath: "/pool", mode: "rw" }];
  await a.define({ name: "site", workspace: workspace.path, mounts, worker: "two" });
  await two.stop();
  const id = await a.send("site", "RUN echo done | tee log > /pool/log");
  await a.until(id, "held");
  expect(await a.notices("site")).toEqual([expect.stringContaining("site is pinned to the worker two")]);
  await expect(connect(a, "/terminal/site?mode=shell")).rejects.toMatchObject({ status: 409 });
  await two.start();
  await a.until(id, "answered");
  expect(readFileSync(join(workspace.path, "log"), "utf8")).toBe("done\n");
  expect(existsSync(join(two.dataDir, "shared/pool/log"))).toBe(true);

  // Saving it again without a worker, on a node that is not its own, does not move it.
  const { noteId } = await a.define({ name: "site", workspace: workspace.path });
  expect((await a.api("GET", `/vault/default/api/notes/${noteId}`)).metadata.worker).toBe("two");
});

slowTest("a node that cannot start Claude passes a new thread on, and holds one that is tied to it", async () => {
  const { a, database, model } = cluster;
  const env = { TANDEM_NODE_NAME: "broken", TANDEM_MODEL_URL: model.url, TANDEM_CLAUDE_PATH: "/no/claude" };
  await using _broken = await startTandem({ ...WORKER, database, env: { ...env, TANDEM_SPARE_PROCESSES: "0" } });
  await a.define({ name: "lucky", mode: "multi-threaded" });
  async function sendThere(subject, hasFiles) {
    const { threadId } = await a.api("POST", "/api/channels/lucky/send", { text: "/status", subject });
    const files = hasFiles ? "id" : "null";
    database.sql(`insert into placements select ?, id, ${files} from nodes where name = 'broken'`, `turn:${threadId}`);
    return a.send("lucky", { text: "hi", subject });
  }
  // The first meets the fault, and the second finds it noted.
  for (const subject of ["first", "second"]) {
    const { replies, timeline } = await a.outcome(await sendThere(subject));
    expect(replies).toMatchObject([{ text: "echo: hi" }]);
    expect(JSON.stringify(timeline)).toMatch(/no\/claude.*It will be tried on another node/);
    expect(timeline).not.toContainEqual(expect.objectContaining({ state: "held" }));
  }
  await a.until(await sendThere("third", true), "held");
});

slowTest("an imported agent with host paths is pinned to the node that took the import", async () => {
  const { a } = cluster;
  await using vault = await startRemoteVault();
  using folder = scratchFolder();
  const workspace = folder.path;
  const { id } = vault.define({ name: "old", workspace });
  const spec = { backend: "programmatic", vault: { name: "notes" }, workspace };
  originalOf(a).write({
    "agent-vaults.json": { vaults: [{ vault: "notes", vaultUrl: vault.url, token: "admin-token" }] },
    "channels.json": { channels: [{ name: "older", transport: "vault", config: { vault: "notes" } }] },
    "sessions/old/spec.json": { ...spec, name: "old", channels: ["old"], definition: id },
    "sessions/older/spec.json": { ...spec, name: "older", channels: ["older"] },
  });
  expect((await a.api("POST", "/api/import/original", { trust: true })).counts.failed).toBe(0);
  const { defs } = await a.api("GET", "/api/agent-defs");
  for (const name of ["old", "older"]) {
    expect(defs.find((def) => def.name === name)).toMatchObject({ status: "enabled" });
    const [{ serving_json }] = cluster.database.sql("select serving_json from definitions where name = ?", name);
    expect(JSON.parse(serving_json)).toMatchObject({ worker: "a", workspace });
  }
});
