import { once } from "node:events";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { API_KEY } from "./support/model.ts";
import { startRemoteVault } from "./support/remote-vault/server.ts";
import { startTandem } from "./support/tandem.ts";
import { addBot, OWNER } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

// Every route of Parachute Agent but step-up and roles, called as its clients call it, under the hub's prefix.

const [text, flag] = [String, Boolean].map((type) => expect.any(type));
const having = (shape) => expect.arrayContaining([expect.objectContaining(shape)]);
const SCOPES = ["read", "send", "write", "admin"];

const resources = new AsyncDisposableStack();
const tokens = {};
let [tandem, vault, telegram] = [];

beforeAll(async () => {
  vault = resources.use(await startRemoteVault());
  telegram = resources.use(await startTelegram());
  tandem = resources.use(await startTandem({ agents: [{ name: "scout" }] }));
  for (const scope of SCOPES) tokens[scope] = await tandem.mint(`agent:${scope}`);
});
afterAll(() => resources.disposeAsync());

/** Calls a line such as "GET /health" with exactly this scope, having seen that no token and another scope are refused. */
async function call(scope, line, body, status = 200) {
  const [method, path] = line.split(" ");
  const send = (token) => tandem.request(method, `/agent${path}`, body, token ?? null);
  if (scope !== "none") {
    expect(await send(), line).toMatchObject({ status: 401, body: { error: text, code: "unauthorized" } });
    const other = scope === "write" ? "read" : "write";
    expect(await send(tokens[other]), line).toMatchObject({
      status: 403,
      body: { error: text, code: "insufficient_scope", granted: [`agent:${other}`] },
    });
  }
  const answer = await send(tokens[scope]);
  expect(answer, line).toMatchObject({ status, ...(status >= 400 && { body: { error: text } }) });
  return answer.body;
}

test("health, the module's configuration and the pages", async () => {
  expect(await call("none", "GET /health")).toEqual({ status: "ok", version: text });
  expect(await tandem.api("GET", "/agent/health", undefined, tokens.read)).toMatchObject({
    status: "ok",
    channels: having({ name: "scout", kind: "vault", clients: 0, mcp_sessions: 0 }),
    total_clients: 0,
    dependencies: { ok: true, missing: [] },
    programmatic_agents: having({ name: "scout", channel: "scout", backend: "programmatic", status: "idle" }),
  });
  expect(await call("none", "GET /.parachute/config")).toMatchObject({
    channels: [],
    triggerTemplate: { name: "channel_inbound_<channel>", action: { webhook: "<hub-origin>/agent/api/vault/inbound" } },
  });
  expect((await tandem.api("GET", "/.parachute/config")).channels).toContainEqual({
    name: "scout",
    transport: "vault",
  });
  expect(await call("none", "GET /.parachute/config/schema")).toMatchObject({
    properties: { channels: { type: "array" } },
  });

  for (const [from, to] of [
    ...["/", "/home", "/agents", "/jobs", "/admin"].map((path) => [path, "app/"]),
    ["/ui", "app/chat"],
  ]) {
    const { status, headers } = await fetch(`${tandem.url}/agent${from}`, { redirect: "manual" });
    expect([from, status, headers.get("location")]).toEqual([from, 302, to]);
  }
  expect(await call("none", "GET /app/chat/scout")).toMatch(/^<!doctype html>/i);
  await call("none", "GET /api/nothing", undefined, 404);
});

test("messages and their live events", async () => {
  expect(await call("read", "POST /api/ui/sse-ticket")).toMatchObject({ ticket: text, expires_at: text });
  const sent = await call("send", "POST /api/channels/scout/send", { text: "hi" });
  expect(sent).toMatchObject({ ok: true, id: text });
  await tandem.outcome(sent.id);
  expect(await call("read", "GET /api/channels/scout/messages")).toMatchObject({
    messages: [
      { id: sent.id, text: "hi", direction: "inbound", sender: "operator", ts: text },
      { id: text, text: "echo: hi", direction: "outbound", sender: "session", ts: text, inReplyTo: sent.id },
    ],
  });
  await call("send", "POST /api/channels/scout/send", { text: "" }, 400);
  await call("send", "POST /api/channels/nobody/send", { text: "hi" }, 404);
  await call("read", "GET /api/channels/nobody/messages", undefined, 404);
});

test("channels", async () => {
  const channel = { name: "scratch", transport: "http-ui" };
  expect(await call("admin", "POST /api/channels", channel)).toMatchObject({ ok: true, ...channel, live: true });
  expect(await call("send", "POST /api/channels/scratch/send", { text: "hi" })).toMatchObject({ ok: true });
  const { channels } = await call("admin", "GET /api/channels");
  expect(channels).toEqual(having(channel));
  expect(channels).toEqual(having({ name: "scout", transport: "vault", vault: "default" }));
  expect(await call("admin", "DELETE /api/channels/scratch")).toMatchObject({
    ok: true,
    name: "scratch",
    removed: true,
  });
  await call("admin", "POST /api/channels", { name: "fax", transport: "fax" }, 400);
});

test("the calls of a bridge", async () => {
  const { bot, name: channel, owner, inbound } = await addBot({ tandem, telegram }, { agent: undefined });
  owner.write({ document: bot.file("bytes", { file_name: "a.txt" }) });
  await expect.poll(inbound).toHaveLength(1);
  const { meta } = await tandem.api("POST", "/api/next-message", { channel });
  const place = { channel, chat_id: String(OWNER.id) };

  const { sent } = await call("write", "POST /api/reply", { ...place, text: "hello" });
  expect(sent).toEqual([text]);
  expect(await call("write", "POST /api/edit", { ...place, message_id: sent[0], text: "hullo" })).toMatchObject({
    ok: true,
  });
  expect(await call("write", "POST /api/react", { ...place, message_id: meta.message_id, emoji: "👍" })).toMatchObject({
    ok: true,
  });
  const request = { request_id: "abcde", tool_name: "Bash", description: "List files", input_preview: "ls" };
  expect(await call("write", "POST /api/permission", { channel, ...request })).toHaveProperty("sent");
  expect(await call("write", "POST /api/download", { channel, file_id: meta.attachment_file_id })).toMatchObject({
    url: text,
  });
  await call("write", "POST /api/reply", { channel: "nobody", text: "hello" }, 400);
  await call("write", "POST /api/react", { channel: "scout", message_id: "1", emoji: "👍" }, 400);
});

test("vaults and their webhooks", async () => {
  expect(await call("admin", "GET /api/vaults")).toMatchObject({ vaults: ["default"] });
  const listed = { vault: "notes", url: vault.url, tokenPresent: true };
  expect(await call("admin", "POST /api/agent-vaults", vault.draft({ token: "write-token" }), 201)).toMatchObject({
    ok: true,
    vault: listed,
  });
  expect(await call("read", "GET /api/agent-vaults")).toEqual({ vaults: having(listed) });

  const { id } = vault.define({ name: "far" });
  const event = { event: "created", vault: "notes", note: { id } };
  expect(await call("send", "POST /api/vault/agent-def", event)).toMatchObject({ ok: true, reloaded: "instantiated" });
  const thread = vault.store.create({ path: "Threads/far/far", tags: ["agent/thread"], metadata: { agent: "far" } });
  expect(await call("send", "POST /api/vault/agent-thread", { ...event, note: thread })).toMatchObject({
    ok: true,
    reloaded: "skipped",
  });
  expect(
    await call("send", "POST /api/vault/inbound", { trigger: "t", event: "created", note: vault.write("far", "hi") }),
  ).toMatchObject({ ok: true });
  await expect.poll(() => vault.replies("far")).toEqual(["echo: hi"]);
  await call("send", "POST /api/vault/inbound", { note: {} }, 400);
  const closed = { note: { metadata: { thread: "far", status: "done" } } };
  expect(await call("send", "POST /api/vault/thread-status", closed)).toMatchObject({ ok: true, torn_down: flag });

  await expect.poll(() => tandem.sql("select id from work where lane = 'send:vault:notes'")).toEqual([]);
  expect(await call("admin", "DELETE /api/agent-vaults/notes")).toMatchObject({
    ok: true,
    vault: "notes",
    removed: true,
  });
  await call("admin", "DELETE /api/agent-vaults/default", undefined, 400);
});

test("definitions", async () => {
  const draft = {
    vault: "default",
    name: "clerk",
    backend: "programmatic",
    systemPrompt: "File it.",
    wants: "env:github",
  };
  const { def } = await call("admin", "POST /api/agent-defs", { ...draft, metadata: { model: "opus" } }, 201);
  const shape = {
    ...{ noteId: text, name: "clerk", backend: "programmatic", mode: "single-threaded", vault: "default" },
    ...{ status: "enabled", wants: ["env:github"], connections: [], model: "opus" },
  };
  const listed = { ...shape, channel: "clerk", pending: [], systemPromptPreview: "File it.", source: "def" };
  expect(def).toMatchObject(listed);
  await call("admin", "POST /api/agent-defs", draft, 409);
  expect(await call("read", "GET /api/agent-defs")).toEqual({ defs: having(listed) });
  const path = `/api/agent-defs/${def.noteId}`;
  expect(await call("read", `GET ${path}`)).toMatchObject({ def: { ...shape, systemPrompt: "File it." } });
  expect(await call("admin", `PATCH ${path}`, { systemPrompt: "Burn it.", wants: "" })).toMatchObject({
    ok: true,
    def: { systemPromptPreview: "Burn it.", wants: [] },
  });
  expect(await call("admin", `DELETE ${path}`)).toMatchObject({
    ok: true,
    vault: "default",
    name: "clerk",
    removed: true,
  });
  await call("read", `GET ${path}`, undefined, 404);
  await call("admin", `DELETE ${path}`, undefined, 404);
});

test("agents and credentials", async () => {
  const who = { name: "porter", channel: "porter", backend: "programmatic" };
  const spec = {
    name: "porter",
    channels: ["porter"],
    backend: "programmatic",
    vault: { name: "default", access: "read" },
  };
  expect(await call("admin", "POST /api/agents", spec)).toMatchObject({
    ...who,
    workspace: text,
    alreadyRunning: false,
  });
  expect(await call("admin", "GET /api/agents")).toEqual({
    agents: having({
      ...who,
      session: "porter-agent",
      workspace: text,
      hasWorkspace: flag,
      status: "idle",
      vault: "default",
    }),
  });

  const claude = "/api/credentials/claude";
  expect(await call("admin", `POST ${claude}`, { token: API_KEY })).toMatchObject({ ok: true, scope: "default" });
  expect(await call("admin", `POST ${claude}/porter`, { token: API_KEY })).toMatchObject({
    ok: true,
    scope: "channel",
    channel: "porter",
  });
  expect(await call("admin", `GET ${claude}`)).toMatchObject({ defaultSet: true, channels: ["porter"] });
  expect(await call("admin", `DELETE ${claude}/porter`)).toMatchObject({ ok: true, channel: "porter", removed: true });

  const env = "/api/credentials/env";
  const own = { channel: "porter", name: "KEY" };
  expect(await call("admin", `POST ${env}`, { name: "KEY", value: "all" })).toMatchObject({
    ok: true,
    scope: "default",
    name: "KEY",
  });
  expect(await call("admin", `POST ${env}`, { ...own, value: "own" })).toMatchObject({
    ok: true,
    scope: "channel",
    ...own,
  });
  await call("admin", `POST ${env}`, { name: "ANTHROPIC_API_KEY", value: "x" }, 400);
  expect(await call("admin", `GET ${env}`)).toMatchObject({ default: ["KEY"], channels: { porter: ["KEY"] } });
  expect(await call("admin", "GET /api/agents/porter/env")).toEqual({
    env: [
      { name: "KEY", source: "channel" },
      { name: "KEY", source: "default", overridden: true },
    ],
  });
  expect(await call("admin", `DELETE ${env}`, own)).toMatchObject({
    ok: true,
    scope: "channel",
    ...own,
    removed: true,
  });

  const done = { ok: true, name: "porter", backend: "programmatic" };
  expect(await call("admin", "POST /api/agents/porter/restart")).toMatchObject({
    ...done,
    session_reset: true,
    note: text,
  });
  expect(await call("admin", "DELETE /api/agents/porter")).toMatchObject({ ...done, killed: flag });
  await call("admin", "POST /api/agents/porter/restart", undefined, 404);
});

test("jobs", async () => {
  const job = {
    id: "daily",
    channel: "scout",
    message: "Report",
    schedule: { cron: "0 9 29 2 *", tz: "UTC" },
    enabled: true,
  };
  const stored = { ...job, noteId: text, createdAt: text, nextRunAt: text };
  expect(await call("admin", "POST /api/jobs", job)).toMatchObject({ ok: true, job: stored });
  await call("admin", "POST /api/jobs", { ...job, schedule: { cron: "soon" } }, 400);
  expect(await call("admin", "POST /api/jobs/daily/run")).toMatchObject({ ok: true, id: "daily", status: text });
  expect(await call("admin", "GET /api/jobs")).toMatchObject({
    jobs: [{ ...stored, lastRunAt: text, lastStatus: text }],
  });
  expect(await call("admin", "DELETE /api/jobs/daily")).toMatchObject({ ok: true, id: "daily", removed: true });
});

test("the terminal", async () => {
  const open = (query) =>
    new WebSocket(`${tandem.url.replace("http", "ws")}/agent/terminal/scout?cols=80&rows=24&${query}`);
  const [refusal] = await once(open(`token=${tokens.read}`), "error");
  expect(refusal.message).toMatch(/40[13]/);
  const socket = open(`token=${tokens.admin}&step_up=ignored`);
  await once(socket, "message");
  socket.send(JSON.stringify({ type: "resize", cols: 100, rows: 30 }));
  socket.close();
  expect(await call("admin", "GET /terminal/scout")).toMatch(/^<!doctype html>/i);
});
