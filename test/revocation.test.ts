import { beforeAll, expect, test } from "vitest";
import { FRONT, startCluster } from "./support/cluster.ts";
import { startHub } from "./support/hub.ts";
import { oauthToken } from "./support/oauth.ts";
import { addMember } from "./support/people.ts";
import { poll } from "./support/poll.ts";
import { attach, follow } from "./support/session.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { addBot, arrival, FRIEND, OWNER, STRANGER } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";
import { connect } from "./support/terminal.ts";

let hub: Awaited<ReturnType<typeof startHub>>;
let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  await using owned = new AsyncDisposableStack();
  hub = owned.use(await startHub());
  tandem = owned.use(await startTandem({ env: hub.env }));
  const resources = owned.move();
  return () => resources.disposeAsync();
});

const EVENTS = "/api/channels/assistant/turn-events";
const as = (token) => ({ authorization: `Bearer ${token}` });
const mint = (scope, node = tandem) => node.api("POST", "/api/tokens", { scope });
const addChannel = (name, transport = "vault", node = tandem) => node.api("POST", "/api/channels", { name, transport });
const haveEnded = (...streams) => poll(() => streams.map(({ hasEnded }) => hasEnded)).not.toContain(false);

/** Has a token claim a new message, and gives its id. */
async function claim(channel, token, node = tandem) {
  const id = await node.send(channel, "for a session");
  expect(await node.api("POST", "/api/next-message", { channel, wait: 60 }, token)).toMatchObject({ id });
  return id;
}

test("a token that a command revokes loses its streams, tickets, links, polls, uploads, claims and terminals", async () => {
  await addChannel("desk");
  await addChannel("scratch", "http-ui");
  const [{ id, token }, other] = [await mint("agent:admin"), await mint("agent:read")];
  const call = (path, body) => tandem.api("POST", path, body, token);
  const [used, unused] = [await call("/api/ui/sse-ticket"), await call("/api/ui/sse-ticket")];
  using kept = await follow(tandem, EVENTS, as(other.token));
  const streams = [
    await follow(tandem, EVENTS, as(token)),
    await follow(tandem, `${EVENTS}?ticket=${used.ticket}`, {}),
    await follow(tandem, "/ui/events?channel=scratch", as(token)),
    await follow(tandem, "/events?channel=desk", as(token)),
  ];
  const claimed = await tandem.send("desk", { text: "a file", files: [{ name: "a.txt", base64: btoa("attached") }] });
  const { files } = await call("/api/next-message", { channel: "desk", wait: 60 });
  const link = await call("/api/download", { channel: "desk", file_id: files[0].file_id });
  expect(await tandem.api("GET", link.path, undefined, null)).toBe("attached");
  const waiting = tandem.request("POST", "/api/next-message", { channel: "scratch", wait: 100 }, token);
  const body = new ReadableStream({ start: (upload) => upload.enqueue(Buffer.from('{"text":"half of')) });
  const sending = fetch(`${tandem.url}/api/channels/desk/send`, {
    method: "POST",
    headers: as(token),
    body,
    duplex: "half",
  });
  using shell = await connect(tandem, "/terminal/assistant?mode=shell", as(token));
  expect(await shell.run("echo in")).toBe("in");

  expect(await tandem.cli(["token", "revoke", id])).toMatchObject({ code: 0 });
  await haveEnded(...streams);
  expect([(await waiting).status, (await sending).status, await shell.closed]).toEqual([401, 401, 1008]);
  await poll(() => tandem.api("GET", `/api/terminals/${shell.info().id}`)).toMatchObject({
    terminal: { state: "ended", reason: expect.stringContaining("no longer valid") },
  });
  await tandem.until(claimed, "queued");
  for (const path of [`${EVENTS}?ticket=${unused.ticket}`, link.path])
    expect((await tandem.request("GET", path, undefined, null)).status).toBe(401);
  expect(kept.hasEnded).toBe(false);
});

test("a browser's stream ends when it signs out, and a token's when it expires", async () => {
  const { code } = await tandem.api("POST", "/api/sign-in-links");
  const signedIn = await fetch(`${tandem.url}/sign-in?code=${code}`, { redirect: "manual" });
  const headers = { cookie: signedIn.headers.get("set-cookie").split(";")[0] };
  const { id, token } = await mint("agent:read");
  const streams = [await follow(tandem, EVENTS, headers), await follow(tandem, EVENTS, as(token))];
  const signedOut = await fetch(`${tandem.url}/api/session`, { method: "DELETE", headers });
  expect(await signedOut.json()).toEqual({ ok: true });
  tandem.sql("update tokens set expires_at = ? where id = ?", new Date().toISOString(), id);
  await haveEnded(...streams);
});

test("a client keeps its claim when its access token runs out, and loses it when it is revoked", async () => {
  await addChannel("client");
  const token = await oauthToken(tandem, "/mcp/client");
  const id = await tandem.send("client", "for a session");
  const session = await attach(tandem, "client", { token });
  expect(await session.call("next-message", { wait: 60 })).toMatchObject({ id });
  const mcp = { ...as(token), accept: "text/event-stream", "mcp-session-id": session.transport.sessionId };
  await session.client.close();

  const soon = new Date(Date.now() + 2000).toISOString();
  tandem.sql("update oauth_records set expires_at = ? where kind = 'AccessToken'", soon);
  // On a busy machine the token may be over before the stream opens, which shows the same.
  await haveEnded(
    await follow(tandem, "/mcp/client", mcp).catch(({ message }) => ({ hasEnded: / 401 /.test(message) })),
  );
  expect(await tandem.state(id)).toBe("running");

  const [client] = (await tandem.api("GET", "/api/clients")).clients;
  await tandem.cli(["client", "revoke", client.id]);
  await tandem.until(id, "queued");
});

test("a token that is revoked at the hub loses its stream and its claim", async () => {
  await addChannel("hubbed");
  const token = await hub.sign("tandem:read tandem:write");
  using stream = await follow(tandem, EVENTS, as(token));
  const id = await claim("hubbed", token);
  hub.revoked.push((await hub.claimsOf(token)).jti);
  await haveEnded(stream);
  await tandem.until(id, "queued");
});

test("a sign-in ends when the hub revokes the token that it was made with, and not when that only expires", async () => {
  async function signIn(claims) {
    const token = await hub.sign("tandem:admin", claims);
    const { headers } = await fetch(`${tandem.url}/api/session/hub`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ token }),
    });
    return { token, headers: { cookie: headers.get("set-cookie").split(";")[0] } };
  }
  const statusOf = async ({ headers }) => (await fetch(`${tandem.url}/api/sign-ins`, { headers })).status;
  const [watching, idle] = [await signIn(), await signIn()];
  const expiring = await signIn({ exp: Math.ceil(Date.now() / 1000) + 2 });
  using stream = await follow(tandem, EVENTS, watching.headers);
  expect(await statusOf(idle)).toBe(200);

  for (const { token } of [watching, idle]) hub.revoked.push((await hub.claimsOf(token)).jti);
  await haveEnded(stream);
  expect([await statusOf(watching), await statusOf(idle)]).toEqual([401, 401]);
  await poll(() => tandem.request("GET", "/api/sign-ins", undefined, expiring.token)).toMatchObject({ status: 401 });
  expect(await statusOf(expiring)).toBe(200);
});

test("a claim ends with a token that was revoked while the daemon was stopped", async () => {
  await addChannel("overnight");
  const { id, token } = await mint("agent:write");
  const claimed = await claim("overnight", token);
  await tandem.stop();
  tandem.sql("delete from tokens where id = ?", id);
  await tandem.start();
  await tandem.until(claimed, "queued");
});

slowTest("what was revoked after a backup stays revoked when it is restored, and nothing else is lost", async () => {
  await using own = await startTandem({ database: "sqlite" });
  await addChannel("desk", "vault", own);
  const [kept, revoked] = [await mint("agent:read", own), await mint("agent:read", own)];
  await own.api("POST", "/api/tokens", { scope: "agent:read", channel: "desk" });
  const client = await oauthToken(own, "/vault/default/mcp");
  const { code } = await own.api("POST", "/api/sign-in-links");
  const openLink = async () =>
    (await fetch(`${own.url}/sign-in?code=${code}`, { redirect: "manual" })).headers.get("location");
  const backUp = async (name) => JSON.parse((await own.cli(["backup", "--json", `${own.home}/${name}`])).stdout).file;
  const older = await backUp("older.tar.gz");
  const later = await mint("agent:read", own);
  const newer = await backUp("newer.tar.gz");
  await own.api("DELETE", `/api/tokens/${revoked.id}`);
  await own.api("DELETE", `/api/clients/${(await own.api("GET", "/api/clients")).clients[0].id}`);
  await own.api("DELETE", "/api/channels/desk");
  expect(await openLink()).toBe("app/");
  await own.stop();

  for (const file of [older, newer]) expect(await own.cli(["restore", file])).toMatchObject({ code: 0, stderr: "" });
  await own.start();
  const statusOf = async (path, token) => (await own.request("GET", path, undefined, token)).status;
  const statuses = [kept, later, revoked].map(({ token }) => statusOf("/api/channels/assistant/messages", token));
  expect(await Promise.all(statuses)).toEqual([200, 200, 401]);
  expect(await statusOf("/vault/default/mcp", client)).toBe(401);
  expect(await openLink()).toBe("app/?link=used");
  expect((await own.api("GET", "/api/tokens")).tokens.filter(({ channel }) => channel)).toEqual([]);
});

test.each(["sqlite", "postgres"])("on %s, a restore lets nobody back in who was shut out since", async (database) => {
  using telegram = await startTelegram();
  await using own = await startTandem({ database });
  const { bot, route } = await addBot({ tandem: own, telegram }, { allow: [OWNER.id, FRIEND.id, 444, -5, -6] });
  const ada = await addMember(own, "ada");
  await ada.api("POST", "/api/jobs", {
    id: "news",
    channel: "assistant",
    message: "hi",
    schedule: { cron: "0 0 1 1 *" },
  });
  await own.api("PUT", "/api/password", { password: "the old password" });
  const { url } = await own.api("POST", `${route}/invitations`, {});
  const file = `${own.home}/backup.tar.gz`;
  await own.cli(["backup", file]);
  await own.api("PUT", "/api/password", { password: "the new password" });
  const groups = async () => (await own.api("GET", `${route}/access`)).groups.map(({ id }) => Number(id));
  for (const id of [-5, -6]) bot.group(id, OWNER, "group").write({ migrate_to_chat_id: id - 1000 });
  await poll(groups).toEqual([-1005, -1006]);
  for (const id of [FRIEND.id, 444, -1005]) await own.api("DELETE", `${route}/access/${id}`);
  await own.api("PUT", `${route}/access/444`, {});
  await own.api("DELETE", "/api/people/ada?data=delete");
  await own.stop();

  expect(await own.cli(["restore", file])).toMatchObject({ code: 0 });
  await own.start();
  const signIn = async (password) => (await own.request("POST", "/api/session", { password }, "")).status;
  expect([await signIn("the old password"), await signIn("the new password")]).toEqual([401, 200]);
  expect((await own.api("GET", `${route}/access`)).people.map(({ id }) => Number(id))).toEqual([OWNER.id, 444]);
  expect(await groups()).toEqual([-6]);
  expect((await own.cli(["person", "list"])).stdout).toMatch(/ada +removed/);
  expect((await own.api("GET", "/api/jobs")).jobs).toMatchObject([{ audience: ada.id, enabled: false }]);
  const stranger = bot.privately(STRANGER);
  stranger.write(`/start ${new URL(url).searchParams.get("start")}`);
  await arrival(stranger, /This bot is private/);
});

test("a token that is revoked on one node loses its stream and its claim on another", async () => {
  await using cluster = await startCluster({ near: FRONT, far: {} });
  const { near, far } = cluster;
  await addChannel("desk", "vault", near);
  const { id, token } = await mint("agent:read agent:write", near);
  using stream = await follow(far, EVENTS, as(token));
  const claimed = await claim("desk", token, far);
  await near.api("DELETE", `/api/tokens/${id}`);
  await haveEnded(stream);
  await far.until(claimed, "queued");
});
