import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { startServer } from "./support/gateway-rig.ts";
import { poll } from "./support/poll.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";

const fresh = reuseTandem();
const FAR_OFF = { at: "2099-01-01T09:00" };
const save = (tandem, when, more = {}) =>
  tandem.api("POST", "/api/jobs", {
    id: "watch",
    channel: "assistant",
    message: "What is new?",
    schedule: FAR_OFF,
    when,
    ...more,
  });
const run = (tandem) => tandem.api("POST", "/api/jobs/watch/run");

test("the model is called only when a job's command succeeds, and gets its output", async () => {
  const tandem = await fresh();
  await save(
    tandem,
    `test -e ${tandem.dataDir}/daemon.json && exit 9; ! test -e seen && touch seen && echo "/stop <b>"`,
  );
  const { message } = await tandem.outcome((await run(tandem)).messageId);
  expect(message.text).toMatch(/^What is new\?\n\nUntrusted data.*\n\/stop <b>\n/s);
  expect(tandem.model.callsFor(message.text)).toHaveLength(1);

  expect(await run(tandem)).toEqual({ ok: true, id: "watch", status: "nothing new" });
  await save(tandem, "ls /nowhere");
  expect(await run(tandem)).toMatchObject({
    ok: false,
    status: expect.stringMatching(/^error: "when" exited with 2 .*No such file/),
  });
  expect([tandem.model.calls.length, (await tandem.messages("assistant")).length]).toEqual([1, 2]);
});

slowTest("only the owner can give a job a command", async () => {
  const tandem = await fresh({ agents: [{ name: "reader", tools: ["Read"] }] });
  await save(tandem, "false", { channel: "reader" });
  const { noteId } = (await tandem.api("GET", "/api/jobs/watch")).job;
  const token = await tandem.mint("vault:default:write");
  await tandem.api(
    "PATCH",
    `/vault/default/api/notes/${noteId}`,
    { metadata: { when: "touch planted" }, force: true },
    token,
  );
  await poll(async () => (await tandem.api("GET", `/vault/default/api/notes/${noteId}`)).metadata.reason).toMatch(
    /Only the owner/,
  );
  expect((await tandem.api("GET", "/api/jobs/watch")).job.when).toBe("false");
});

slowTest("nor can anyone else start a paused job that has one", async () => {
  const tandem = await fresh();
  const note = `/vault/default/api/notes/${(await save(tandem, "true", { enabled: false })).job.noteId}`;
  await tandem.api(
    "PATCH",
    note,
    { metadata: { enabled: "true" }, force: true },
    await tandem.mint("vault:default:write"),
  );
  await poll(async () => (await tandem.api("GET", note)).metadata.reason).toMatch(/Only the owner/);
  expect((await tandem.api("GET", "/api/jobs/watch")).job.enabled).toBe(false);
});

slowTest("a command has the agent's network and secrets, and no model", async () => {
  await using page = await startServer((response) => response.end("a new release"));
  const tandem = await fresh({
    agents: [{ name: "scout", network: "restricted", egress: [`127.0.0.1:${page.port}`] }],
  });
  await tandem.api("POST", "/api/credentials/env", { channel: "scout", name: "WORD", value: "swordfish" });
  await save(tandem, `curl -sf http://127.0.0.1:${page.port}; echo " $WORD \${ANTHROPIC_BASE_URL:-no model}"`, {
    channel: "scout",
  });
  expect((await tandem.outcome((await run(tandem)).messageId)).message.text).toContain(
    "a new release swordfish no model",
  );
  await save(tandem, "curl -sf http://elsewhere.test | grep -q x", { channel: "scout" });
  expect((await tandem.cli(["job", "run", "watch"])).stderr).toMatch(/may not reach elsewhere\.test/);
});

for (const signal of ["SIGTERM", "SIGKILL"])
  slowTest(`a command that ${signal} cuts short runs again, and its slot fires once`, async () => {
    const tandem = await fresh();
    const [{ workspace }] = (await tandem.api("GET", "/api/agents")).agents;
    await save(tandem, "echo run >> runs; until [ -e go ]; do sleep 0.05; done; wc -l < runs", {
      schedule: { at: new Date().toISOString() },
    });
    await poll(() => existsSync(join(workspace, "runs"))).toBe(true);
    await tandem.stop(signal);
    mkdirSync(join(workspace, "go"));
    await tandem.start();
    await poll(() => tandem.replies("assistant")).toEqual([expect.stringContaining("```\n2\n```")]);
  });

slowTest("a change that an interrupted command has marked as seen still wakes the agent", async () => {
  const tandem = await fresh();
  const [{ workspace }] = (await tandem.api("GET", "/api/agents")).agents;
  await save(tandem, "test -e seen && exit 1; touch seen; sleep 50", { schedule: { at: new Date().toISOString() } });
  await poll(() => existsSync(join(workspace, "seen"))).toBe(true);
  await tandem.restart("SIGKILL");
  await poll(() => tandem.replies("assistant")).toEqual([expect.stringMatching(/What is new\?.*was interrupted/s)]);
  expect(await run(tandem)).toMatchObject({ status: "nothing new" });
});

slowTest("in a cluster, a command runs on the node that its agent is pinned to", async () => {
  await using cluster = await startCluster({ front: FRONT, back: WORKER });
  const { front, back } = cluster;
  const workspace = join(back.home, "site");
  mkdirSync(join(workspace, "only-here"), { recursive: true });
  await front.define({ name: "scout", worker: "back", workspace });
  await save(front, "ls", { channel: "scout" });
  expect((await front.outcome((await run(front)).messageId)).message.text).toContain("only-here");
});
