import { afterAll, beforeAll, expect, test } from "vitest";
import { attach } from "../support/session.ts";
import { startTandem } from "../support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem({ env: { TANDEM_MAX_TURNS: "1" } });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const define = (name, fields = {}) => tandem.define({ name, backend: "attached", ...fields });
const noteOf = async (id) => (await tandem.api("GET", `/vault/default/api/notes/${id}`)).metadata;
const untilNote = (id, status) => expect.poll(async () => (await noteOf(id).catch(() => ({}))).status).toBe(status);
const base64 = (text) => Buffer.from(text).toString("base64");

test("a message goes pending, in flight and handled, and its reply is stored once", async () => {
  await define("desk", { systemPrompt: "Be brief." });
  await using session = await attach(tandem, "desk");
  const id = await tandem.send("desk", "What is\nthe time?");
  expect((await tandem.timeline(id)).message).toMatchObject({
    state: "queued",
    reason: expect.stringMatching(/attached session/),
  });
  expect(await session.call("pending")).toEqual({ count: 1, items: [{ id, preview: "What is the time?" }] });
  await untilNote(id, "pending");

  const claimed = await session.call("next-message");
  expect(claimed).toMatchObject({ id, inReplyTo: id, text: "What is\nthe time?", systemPrompt: "Be brief." });
  await untilNote(id, "in-flight");
  expect(Date.now() - Date.parse((await noteOf(id)).claimedAt)).toBeLessThan(60_000);
  expect(await tandem.state(id)).toBe("running");
  expect(await session.call("next-message")).toMatchObject({ message: null });

  expect((await session.call("reply", { text: "Looking." })).note).toContain(`${id} is still yours`);
  const reply = await session.call("reply", { text: "Noon.", inReplyTo: id });
  expect(await session.call("reply", { text: "Noon.", reply_to: id })).toMatchObject({ id: reply.id });
  expect((await session.refusal("reply", { text: "One.", inReplyTo: id })).error).toMatch(/already answered/);
  await tandem.idle();
  expect(await tandem.replies("desk")).toEqual(["Looking.", "Noon."]);
  expect(await noteOf(id)).toMatchObject({ status: "handled", claimedAt: "" });
  expect(await noteOf(reply.id)).toMatchObject({ in_reply_to: id, sender: "session" });
  expect(await noteOf(claimed.meta.thread)).toMatchObject({ backend: "attached", status: "ok", turn_count: "1" });
  expect(await tandem.notices("desk")).toEqual([]);
  expect(tandem.model.calls).toEqual([]);
});

test("sessions that race for messages never get the same one", async () => {
  await tandem.api("POST", "/api/channels", { name: "pool" });
  const ids = [];
  for (let count = 0; count < 9; count++) ids.push(await tandem.send("pool", `m${count}`));
  const unattended = async () => (await tandem.api("GET", "/api/sessions")).unattended;
  expect(await unattended()).toMatchObject([{ channel: "pool", messages: 9 }]);
  await using one = await attach(tandem, "pool");
  expect(await unattended()).toEqual([]);
  await using other = await attach(tandem, "pool");
  expect((await one.call("next-message")).id).toBe(ids[0]);
  const got = await Promise.all(Array.from({ length: 12 }, (_, at) => [one, other][at % 2].call("next-message")));
  expect(got.flatMap(({ id }) => id ?? []).sort()).toEqual(ids.slice(1).sort());
  // The lane wakes for the messages behind an answered one, and must leave their claims alone.
  await one.call("reply", { text: "first", inReplyTo: ids[0] });
  await expect.poll(() => tandem.sql("select id from work where key = ? and attempt > 0", ids[1])).toHaveLength(1);
  expect((await other.call("pending")).count).toBe(0);
  for (const id of ids.slice(1).reverse()) await other.call("release", { id, dismiss: true });
  await tandem.idle();
  expect((await tandem.timeline(ids[1])).message).toMatchObject({
    state: "answered",
    reason: expect.stringMatching(/dismissed/),
  });
});

test("next-message waits for a message, and a call that was given up claims none", async () => {
  await define("loop");
  await using session = await attach(tandem, "loop");
  expect(await session.call("next-message", { wait: 0.05 })).toMatchObject({ message: null });

  // The headers of a waiting call come at once, and the SDK reports the end of a call that it has cancelled.
  const cancelled = Promise.withResolvers();
  session.client.onerror = cancelled.resolve;
  await expect(session.call("next-message", { wait: 60 }, { timeout: 300 })).rejects.toThrow(/timed out/i);
  await cancelled.promise;
  const leaving = new AbortController();
  await fetch(`${tandem.url}/mcp/loop`, {
    method: "POST",
    signal: leaving.signal,
    headers: {
      ...{ authorization: `Bearer ${tandem.token}`, "mcp-session-id": session.transport.sessionId },
      ...{ accept: "application/json, text/event-stream", "content-type": "application/json" },
    },
    body: JSON.stringify({
      ...{ jsonrpc: "2.0", id: 99, method: "tools/call" },
      params: { name: "next-message", arguments: { wait: 60 } },
    }),
  });
  leaving.abort();
  await session.call("pending");

  // Claude Code gives up on a call that reports no progress.
  const progress = Promise.withResolvers();
  const waiting = session.call("next-message", { wait: 30 }, { onprogress: progress.resolve });
  await progress.promise;
  const id = await tandem.send("loop", "wake up");
  expect(await waiting).toMatchObject({ id });
  await session.call("release", { id });
  await untilNote(id, "pending");
  expect((await session.call("next-message")).id).toBe(id);
  await session.call("reply", { text: "up", inReplyTo: id });
});

test("a claim and its session outlive a crash, the claim lapses after 15 minutes, and a job's runs do not pile up", async () => {
  await define("slow");
  await define("away");
  await tandem.api("POST", "/api/jobs", {
    id: "tick",
    channel: "away",
    message: "tick",
    schedule: { cron: "0 0 1 1 *" },
  });
  await tandem.api("POST", "/api/jobs/tick/run");
  await using session = await attach(tandem, "slow");
  const id = await tandem.send("slow", "take your time");
  await session.call("next-message");
  await tandem.restart("SIGKILL");
  expect(await session.call("next-message")).toMatchObject({ message: null });
  const [{ due_at }] = tandem.sql("select due_at from work where lane = ?", `lapse:${id}`);
  await untilNote(id, "in-flight");
  expect(Date.parse(due_at) - Date.parse((await noteOf(id)).claimedAt)).toBe(15 * 60_000);

  await tandem.stop();
  const now = new Date().toISOString();
  tandem.sql("update work set due_at = ? where lane = ? or lane like 'job:%'", now, `lapse:${id}`);
  await tandem.start();
  await untilNote(id, "pending");
  expect((await tandem.timeline(id)).message.reason).toMatch(/no answer in 15 minutes/);
  await expect.poll(() => session.pushes.at(-1)?.content).toBe("take your time");
  await session.call("reply", { text: "late, but first", inReplyTo: id });
  await untilNote(id, "handled");
  await expect.poll(() => tandem.sql("select lane from work where due_at = ? and lane like 'job:%'", now)).toEqual([]);
  expect(await tandem.messages("away")).toHaveLength(1);
  await tandem.api("DELETE", "/api/jobs/tick");
  await tandem.api("DELETE", "/api/agents/away");
});

test("a stopped message takes no reply, and can be tried again", async () => {
  await define("halt");
  await using session = await attach(tandem, "halt");
  const id = await tandem.send("halt", "long job");
  await session.call("next-message");
  expect(await tandem.ask("halt", "/new")).toMatch(/only that session can clear/);
  expect(await tandem.ask("halt", "/stop")).toBe("Stopped.");
  expect((await session.refusal("reply", { text: "done", inReplyTo: id })).error).toMatch(/already stopped/);
  expect((await session.refusal("release", { id })).code).toBe("conflict");
  await tandem.api("POST", `/api/messages/${id}/retry`);
  expect((await session.call("next-message")).id).toBe(id);
  await session.call("reply", { text: "done", inReplyTo: id });
  await tandem.idle();
});

test("waiting messages follow a change of backend, both ways and in order", async () => {
  const { noteId } = await define("both");
  const change = (metadata) => tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata });
  await using session = await attach(tandem, "both");
  const ids = [await tandem.send("both", "one"), await tandem.send("both", "two"), await tandem.send("both", "three")];
  await session.call("next-message");
  await session.call("next-message");
  const resume = tandem.model.pause("one");
  await change({ backend: "programmatic" });
  await expect.poll(() => tandem.model.callsFor("one")).toHaveLength(1);
  expect((await session.refusal("reply", { text: "mine", inReplyTo: ids[1] })).error).toMatch(/answers both itself/);
  expect((await session.refusal("next-message")).code).toBe("conflict");
  expect((await session.call("pending")).count).toBe(0);

  // That turn has the only place, which holds up no session.
  await define("beside");
  await using beside = await attach(tandem, "beside");
  const id = await tandem.send("beside", "meanwhile");
  await beside.call("reply", { text: "here", inReplyTo: (await beside.call("next-message")).id });
  expect(await tandem.state(id)).toBe("answered");
  resume();
  await tandem.idle();
  expect(await tandem.replies("both")).toEqual(["echo: one", "echo: two", "echo: three"]);
  expect((await noteOf(ids[2])).status).toBe("handled");

  await change({ dailyBudgetUsd: 0 });
  const held = [await tandem.send("both", "four"), await tandem.send("both", "five")];
  await tandem.until(held[1], "held");
  await change({ backend: "attached" });
  await expect.poll(async () => (await session.call("pending")).items.map(({ id }) => id)).toEqual(held);
  for (const id of held) await session.call("release", { id, dismiss: true });
});

test("a claimed message stops at once, also when Tandem has taken its channel and has no place for a turn", async () => {
  const { noteId } = await define("taken");
  await define("busy", { backend: "programmatic" });
  await using session = await attach(tandem, "taken");
  const id = await tandem.send("taken", "mine");
  await session.call("next-message");
  const resume = tandem.model.pause("the only place");
  await tandem.send("busy", "the only place");
  await expect.poll(() => tandem.model.callsFor("the only place")).toHaveLength(1);
  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { backend: "programmatic" } });
  await tandem.api("POST", `/api/messages/${id}/cancel`);
  const state = await tandem.state(id);
  resume();
  await tandem.idle();
  expect(state).toBe("stopped");
});

test("an inbound note is answered, and whoever it names is called back", async () => {
  await define("asked");
  await define("asker");
  const metadata = { agent: "asked", reply_to: "asker" };
  const note = { content: "From a note", tags: ["agent/message/inbound"], metadata };
  const { id } = await tandem.api("POST", "/vault/default/api/notes", note);
  await using asked = await attach(tandem, "asked");
  await untilNote(id, "pending");
  await asked.call("reply", { text: "Yes", inReplyTo: (await asked.call("next-message")).id });
  await untilNote(id, "handled");

  const person = await tandem.send("asker", "me first");
  await using asker = await attach(tandem, "asker");
  expect((await asker.call("next-message")).id).toBe(person);
  expect((await asker.call("next-message")).text).toBe("[callback] asked answered:\n\nYes");
});

test("files come as short-lived URLs and go as uploads, never as paths", async () => {
  await define("files");
  await define("other");
  await using session = await attach(tandem, "files");
  const id = await tandem.send("files", { text: "see", files: [{ name: "a.txt", base64: base64("inside") }] });
  const { files, meta } = await session.call("next-message");
  const { file_id } = files[0];
  expect(meta.attachment_file_id).toBe(file_id);
  const link = await session.call("download_attachment", { file_id });
  expect(link).toMatchObject({ name: "a.txt", mimeType: "text/plain", size: 6 });
  expect(link.url).toContain(`${tandem.url}/agent/api/download?`);
  expect(await (await fetch(link.url)).text()).toBe("inside");
  const ticket = new URL(link.url).searchParams.get("ticket");
  expect((await tandem.request("GET", "/api/channels/files/messages", undefined, ticket)).status).toBe(401);
  expect(Date.parse(link.expires_at) - Date.now()).toBeLessThanOrEqual(300_000);
  tandem.sql("update tokens set expires_at = '2000' where kind = 'download'");
  expect((await fetch(link.url)).status).toBe(401);

  await using stranger = await attach(tandem, "other");
  expect((await stranger.refusal("download_attachment", { file_id })).code).toBe("not_found");
  expect((await stranger.refusal("reply", { text: "x", inReplyTo: id })).code).toBe("not_found");
  expect((await stranger.refusal("release", { id })).code).toBe("not_found");

  const path = `${tandem.dataDir}/daemon.json`;
  expect((await session.refusal("reply", { files: [path], inReplyTo: id })).error).toMatch(/"files\[0\]" must be/);
  expect((await tandem.request("POST", "/api/reply", { channel: "files", files: [path] })).status).toBe(400);
  expect((await session.refusal("reply", { text: " ", inReplyTo: id })).error).toMatch(/is empty/);
  await session.call("reply", { files: [{ name: "b.txt", base64: base64("outside") }], inReplyTo: id });
  const more = { files: [{ name: "c.txt", base64: base64("another file") }], inReplyTo: id };
  expect((await session.refusal("reply", more)).code).toBe("conflict");
  const [sent] = (await tandem.timeline(id)).replies[0].files;
  expect(await tandem.api("GET", `/api/files/${sent.id}`)).toBe("outside");
});

test("only the owner's words reach a session as its prompt", async () => {
  const { noteId } = await define("guarded", { systemPrompt: "The owner's." });
  const writer = await tandem.mint("vault:default:write");
  const write = (id, change) =>
    tandem.api("PATCH", `/vault/default/api/notes/${id}`, { ...change, force: true }, writer);
  await write(noteId, { content: "Another's.", metadata: { backend: "programmatic" } });
  await write(noteId, { metadata: { backend: "attached" } });
  const { threadId } = await tandem.api("POST", "/api/channels/guarded/send", { text: "hi" });
  await using session = await attach(tandem, "guarded");
  const { id } = await session.call("next-message");
  await session.call("release", { id });
  await expect.poll(() => write(threadId, { content: "Another's too." })).toBeDefined();
  expect((await session.call("next-message")).systemPrompt).toBe("The owner's.");
});
