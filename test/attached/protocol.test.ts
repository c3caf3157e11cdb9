import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { REPO } from "../support/checkout.ts";
import { oauthToken } from "../support/oauth.ts";
import { startProxy } from "../support/proxy.ts";
import { attach, follow } from "../support/session.ts";
import { slowTest } from "../support/slow-test.ts";
import { startTandem } from "../support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem();
});
afterAll(() => tandem[Symbol.asyncDispose]());

const addChannel = (name, transport = "vault") => tandem.api("POST", "/api/channels", { name, transport });
const approvals = async () => (await tandem.api("GET", "/api/approvals")).approvals;
const sessionsOf = async (channel) => (await tandem.api("GET", `/api/channels/${channel}/sessions`)).sessions;
const contents = ({ events }) => events.map(({ data }) => data.content);

function rpc(channel, message, { token = tandem.token, method = "POST", ...headers } = {}) {
  return fetch(`${tandem.url}/mcp/${channel}`, {
    method,
    headers: {
      ...{ accept: "application/json, text/event-stream", "content-type": "application/json" },
      ...{ authorization: `Bearer ${token}`, ...headers },
    },
    body: typeof message === "object" ? JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }) : message,
  });
}

test("the SDK's client gets a push, which is only a hint, and completes a permission relay", async () => {
  await addChannel("push");
  const early = await tandem.send("push", "before it came");
  await using session = await attach(tandem, "push", { versionNegotiation: { mode: "auto" } });
  await using other = await attach(tandem, "push");
  expect(session.transport.protocolVersion).toBe("2025-11-25");
  expect(session.client.getServerVersion().name).toBe("agent-push");
  expect(session.client.getServerCapabilities().experimental).toEqual({
    "claude/channel": {},
    "claude/channel/permission": {},
  });
  const id = await tandem.send("push", "x".repeat(30_000));
  await expect.poll(() => session.pushes).toHaveLength(2);
  expect(session.pushes[0]).toMatchObject({ content: "before it came", meta: { note_id: early, source: "vault" } });
  expect(session.pushes[1].meta).toMatchObject({ inReplyTo: id, sender: "operator", truncated: "true" });
  expect((await session.call("pending")).count).toBe(2);

  await session.call("next-message");
  await session.ask("abcde");
  await session.ask("abcde");
  const [asked, ...more] = await approvals();
  expect(asked).toMatchObject({ channel: "push", messageId: early, tool: "Bash", relayed: true });
  expect(more).toEqual([]);
  expect(await tandem.notices("push")).toEqual([expect.stringMatching(/List the files.*`\/deny \w+`\.$/s)]);
  const decide = (id, decision, token) => tandem.request("POST", `/api/approvals/${id}`, { decision }, token);
  expect((await decide(asked.id, "allow", await tandem.mint("agent:read agent:write"))).status).toBe(403);
  expect((await decide(asked.id, "always")).body.error).toMatch(/Allow it once/);
  await decide(asked.id, "allow");
  await expect.poll(() => session.verdicts).toEqual([{ request_id: "abcde", behavior: "allow" }]);

  // This one has claimed nothing, and has the same name for its request.
  await other.ask("abcde");
  expect(await tandem.ask("push", " No ABCDE")).toBe("Denied.");
  await expect.poll(() => other.verdicts).toEqual([{ request_id: "abcde", behavior: "deny" }]);
  expect(session.verdicts).toHaveLength(1);
  expect(await tandem.state(await tandem.send("push", "yes abcde"))).toBe("queued");
});

test("requests that a session answered in its own terminal do not pile up", async () => {
  await addChannel("busy");
  await using session = await attach(tandem, "busy");
  for (let count = 0; count < 22; count++) await session.ask(`r${count}`, `Tool${count}`);
  const tools = (await approvals()).map(({ tool }) => tool);
  expect([tools.length, tools.includes("Tool1"), tools.includes("Tool2")]).toEqual([20, false, true]);
  tandem.sql("update approvals set state = 'expired'");
  await tandem.send("busy", "last");
  await expect.poll(() => session.pushes).toHaveLength(1);
  expect(session.verdicts).toEqual([]);
});

test("agent:read watches, and a revoked token loses its stream at once", async () => {
  await addChannel("watched");
  const { id, token } = await tandem.api("POST", "/api/tokens", { scope: "agent:read", channel: "watched" });
  await using watcher = await attach(tandem, "watched", { token });
  using stream = await follow(tandem, "/events", { authorization: `Bearer ${token}` });
  await tandem.send("watched", "look");
  await expect.poll(() => [watcher.pushes.length, stream.events.length]).toEqual([1, 1]);
  expect((await watcher.call("pending")).count).toBe(1);
  expect(await sessionsOf("watched")).toMatchObject([
    { client: "test-client 1", via: "mcp", answers: false },
    { via: "bridge" },
  ]);
  const health = await tandem.api("GET", "/health");
  expect(health.channels).toContainEqual({ name: "watched", kind: "vault", clients: 1, mcp_sessions: 1 });
  expect(health.total_clients).toBe(1);

  const as = { token, "mcp-session-id": watcher.transport.sessionId };
  for (const name of ["reply", "react", "edit_message", "next-message", "release"]) {
    const refused = await rpc("watched", { method: "tools/call", params: { name, arguments: { text: "x" } } }, as);
    expect([refused.status, refused.headers.get("www-authenticate")]).toEqual([
      403,
      expect.stringMatching(/insufficient_scope.*agent:write/),
    ]);
  }
  const method = "notifications/claude/channel/permission_request";
  expect((await rpc("watched", { id: undefined, method, params: {} }, as)).status).toBe(403);
  for (const call of ["reply", "react", "edit", "permission", "download", "next-message", "release"])
    expect((await tandem.request("POST", `/api/${call}`, { channel: "watched" }, token)).status).toBe(403);

  await tandem.api("DELETE", `/api/tokens/${id}`);
  await expect.poll(() => stream.hasEnded).toBe(true);
  expect(await sessionsOf("watched")).toEqual([]);
  expect((await rpc("watched", { method: "ping" }, as)).status).toBe(401);
});

test("a stream whose token ends behind the daemon's back is told nothing more", async () => {
  await addChannel("lapsed");
  const { id, token } = await tandem.api("POST", "/api/tokens", { scope: "agent:read" });
  using stream = await follow(tandem, "/events?channel=lapsed", { authorization: `Bearer ${token}` });
  await tandem.send("lapsed", "seen");
  await expect.poll(() => contents(stream)).toEqual(["seen"]);
  tandem.sql("update tokens set expires_at = '2000' where id = ?", id);
  await tandem.send("lapsed", "secret");
  await expect.poll(() => stream.hasEnded).toBe(true);
  expect(contents(stream)).toEqual(["seen"]);
});

test("each bad request gets the status that the protocol names", async () => {
  await addChannel("strict");
  await addChannel("next-door");
  await using session = await attach(tandem, "strict");
  const own = { "mcp-session-id": session.transport.sessionId };
  const ping = { method: "ping" };
  const elsewhere = await tandem.mint("agent:read agent:write", { channel: "next-door" });
  const cases = [
    [200, rpc("strict", ping, own)],
    [400, rpc("strict", ping)],
    [400, rpc("strict", "{", own)],
    [400, rpc("strict", "[1]", own)],
    [400, rpc("strict", ping, { ...own, "mcp-protocol-version": "2026-07-28" })],
    [400, rpc("strict", { method: "initialize" }, { "mcp-protocol-version": "1999" })],
    [401, rpc("strict", ping, { ...own, token: "tandem_wrong" })],
    [403, rpc("strict", ping, { ...own, token: elsewhere })],
    [403, rpc("strict", ping, { ...own, origin: "https://example.com" })],
    [404, rpc("strict", ping, { "mcp-session-id": "unheard-of" })],
    [404, rpc("next-door", ping, own)],
    [404, rpc("nowhere", ping, own)],
    [406, rpc("strict", undefined, { ...own, method: "GET", accept: "text/html" })],
    [415, rpc("strict", ping, { ...own, "content-type": "text/plain" })],
    [400, tandem.request("POST", "/api/reply", { channel: "nowhere", text: "x" })],
    [400, tandem.request("POST", "/api/react", { channel: "strict", message_id: 1, emoji: "👍" })],
    [400, tandem.request("POST", "/api/edit", { channel: "strict", message_id: "1", text: "x" })],
    [400, tandem.request("POST", "/api/next-message", { channel: "strict", wait: 3601 })],
    [403, tandem.request("POST", "/api/reply", { channel: "strict", text: "x" }, elsewhere)],
    [403, tandem.request("GET", "/events?channel=strict", undefined, elsewhere)],
    [404, tandem.request("GET", "/events")],
    [404, tandem.request("GET", "/ui/events?channel=strict")],
    [413, tandem.request("POST", "/api/reply", { channel: "strict", text: "x".repeat(2 ** 20 + 1) })],
  ];
  const got = await Promise.all(cases.map(async ([, answer]) => (await answer).status));
  expect(got).toEqual(cases.map(([status]) => status));
  await session.transport.terminateSession();
  expect((await rpc("strict", ping, own)).status).toBe(404);
});

test("/events resumes after an id, and tells again of a message that is put back", async () => {
  await addChannel("resume");
  const call = (name, body) => tandem.api("POST", `/api/${name}`, { channel: "resume", ...body });
  const first = await tandem.send("resume", "one");
  const before = await follow(tandem, "/events?channel=resume");
  await expect.poll(() => before.events).toMatchObject([{ event: "message", data: { source: "vault" } }]);
  before[Symbol.dispose]();
  await expect.poll(() => sessionsOf("resume")).toEqual([]);

  await tandem.send("resume", "two");
  const { id } = await call("permission", { request_id: "fghij", tool_name: "Write" });
  await tandem.api("POST", `/api/approvals/${id}`, { decision: "allow" });
  const headers = { authorization: `Bearer ${tandem.token}`, "last-event-id": before.events[0].id };
  using after = await follow(tandem, "/events?channel=resume", headers);
  await expect.poll(() => after.events).toHaveLength(2);
  expect(after.events[1]).toMatchObject({ event: "permission_verdict", data: { request_id: "fghij" } });
  await call("next-message");
  await call("release", { id: first });
  await expect.poll(() => contents(after)).toEqual(["two", undefined, "one"]);

  const reply = { text: "once", key: "k1" };
  expect((await call("reply", reply)).sent).toEqual((await call("reply", reply)).sent);
  expect(await tandem.replies("resume")).toEqual(["once"]);
});

test.each([
  ["channels", { transport: "vault" }],
  ["agents", { backend: "attached" }],
])("what was let in to one of the %s is not let in to the next of that name", async (kind, spec) => {
  const name = `reused-${kind}`;
  await tandem.api("POST", `/api/${kind}`, { name, ...spec });
  const tokens = [await oauthToken(tandem, `/mcp/${name}`), await tandem.mint("agent:read", { channel: name })];
  using stream = await follow(tandem, `/events?channel=${name}`);
  await tandem.api("DELETE", `/api/${kind}/${name}`);
  await expect.poll(() => stream.hasEnded).toBe(true);
  await addChannel(name);
  for (const token of tokens) expect((await rpc(name, { method: "ping" }, { token })).status).toBe(401);
});

test("under a proxy's prefix, signing in takes one more command", async () => {
  const signIn = async (added) => {
    const headers = { authorization: `Bearer ${tandem.token}`, ...added };
    return (await (await fetch(`${tandem.url}/agent/api/channels/assistant/sessions`, { headers })).json()).signIn;
  };
  expect(await signIn()).toEqual(["claude mcp login agent"]);
  expect(await signIn({ "x-forwarded-host": "hub.example" })).toEqual([
    "claude mcp get agent",
    "claude mcp login agent",
  ]);
});

test("the module's config names channels only to a token", async () => {
  await addChannel("listed", "http-ui");
  const open = await tandem.api("GET", "/.parachute/config", undefined, "");
  expect(open).toMatchObject({ channels: [], triggerTemplate: { name: "channel_inbound_<channel>" } });
  const token = await tandem.mint("agent:read", { channel: "listed" });
  const { channels } = await tandem.api("GET", "/.parachute/config", undefined, token);
  expect(channels).toEqual([{ name: "listed", transport: "http-ui" }]);
  const schema = await tandem.api("GET", "/.parachute/config/schema", undefined, "");
  expect(schema.properties.channels.items.properties.transport.enum).toContain("http-ui");
});

slowTest("the conformance suite's generic server scenarios pass", async () => {
  await addChannel("conform");
  // The suite cannot be given a token, so a proxy adds one.
  const authorization = `Bearer ${await tandem.mint("agent:read agent:write", { channel: "conform" })}`;
  using proxy = await startProxy(() => tandem.url, "", { authorization });
  const scenarios = [
    "server-initialize",
    "server-session-lifecycle",
    "ping",
    "tools-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
  ];
  for (const scenario of scenarios) {
    const args = [
      "server",
      "--url",
      `${proxy.url}/agent/mcp/conform`,
      "--scenario",
      scenario,
      "--spec-version",
      "2025-11-25",
    ];
    const options = { cwd: tandem.home, env: { NODE_COMPILE_CACHE: tandem.env.NODE_COMPILE_CACHE } };
    const { stdout } = await promisify(execFile)(
      process.execPath,
      [join(REPO, "node_modules/.bin/conformance"), ...args],
      options,
    ).catch((failed) => failed);
    expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  }
});

test("an http-ui channel shows replies, edits and prompts, leaves no notes, and is empty after a restart", async () => {
  await addChannel("scratch");
  const lasting = await tandem.send("scratch", "from when it was a vault channel");
  await addChannel("scratch", "http-ui");
  const { ticket } = await tandem.api("POST", "/api/ui/sse-ticket");
  using stream = await follow(tandem, `/ui/events?channel=scratch&ticket=${ticket}`, {});
  await using session = await attach(tandem, "scratch");
  await session.call("release", { id: lasting, dismiss: true });
  await tandem.send("scratch", "hello");
  const { inReplyTo, meta } = await session.call("next-message");
  expect(meta.source).toBe("http-ui");
  await session.ask("mnopq");
  // The reply ends the request, which would then go out as plain text.
  await expect.poll(() => stream.events).toHaveLength(1);
  const { sent } = await session.call("reply", { text: "draft", inReplyTo, files: [{ name: "a.txt", base64: "" }] });
  await session.call("edit_message", { message_id: sent[0], text: "final" });
  expect((await session.refusal("edit_message", { message_id: inReplyTo, text: "forged" })).code).toBe("not_found");
  expect(await tandem.replies("scratch")).toEqual(["final"]);

  await tandem.define({ name: "runner" });
  await tandem.api("POST", "/api/channels", { name: "scratch", transport: "http-ui", config: { agent: "runner" } });
  await expect.poll(() => stream.hasEnded).toBe(true);
  expect(stream.events).toMatchObject([
    { event: "permission", data: { request_id: "mnopq", tool_name: "Bash", description: "List the files" } },
    { event: "reply", data: { id: sent[0], text: "draft", files: ["a.txt"] } },
    { event: "edit", data: { id: sent[0], text: "final" } },
    { event: "close", data: {} },
  ]);
  expect(await tandem.ask("scratch", "hi")).toBe("echo: hi");

  await tandem.restart();
  expect((await tandem.messages("scratch")).map(({ id }) => id)).toEqual([lasting]);
  const notes = await tandem.notes("tag=agent/message&tag=agent/thread&tag_match=any&meta[channel]=scratch");
  expect(notes.map(({ content }) => content).sort()).toEqual(["", "from when it was a vault channel"]);
});
