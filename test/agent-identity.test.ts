import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { API_KEY } from "./support/model.ts";
import { registerClient } from "./support/oauth.ts";
import { startRemoteVault } from "./support/remote-vault/server.ts";
import { attach, follow } from "./support/session.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

const NOTES = "/vault/default/api/notes";
const OWN_KEY = `${API_KEY}-own`;

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem({ env: { PARACHUTE_AGENT_DEF_POLL_MS: "3600000" } });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const get = (path) => tandem.api("GET", path);
const defOf = async (id) => (await get(`/api/agent-defs/${id}`)).def;
const metadataOf = async (ref) => (await get(`${NOTES}/${ref}`)).metadata;
const jobOf = async (id) => (await get("/api/jobs")).jobs.find((job) => job.id === id);
const variables = async () => (await get("/api/credentials/env")).channels;
const edit = (id, metadata) => tandem.api("PATCH", `/api/agent-defs/${id}`, { metadata });
const editNote = (id, metadata, token) => tandem.api("PATCH", `${NOTES}/${id}`, { metadata, force: true }, token);
const setSecret = (channel, value) => tandem.api("POST", "/api/credentials/env", { channel, name: "WORD", value });
const addJob = (id, channel, more = {}) =>
  tandem.api("POST", "/api/jobs", { id, channel, message: "tick", schedule: { at: "2099-01-01T00:00:00Z" }, ...more });
const readsWith = async (token, channel) =>
  (await tandem.request("GET", `/api/channels/${channel}/messages`, undefined, token)).status;
const notesWritten = () =>
  expect.poll(() => tandem.busyLanes().filter(({ lane }) => /^(send|names):/.test(lane))).toEqual([]);
const lastKey = () => tandem.model.calls.at(-1).headers["x-api-key"];

/** An agent that no Claude has to run for, with a secret, a job and a message. */
async function idleAgent(name) {
  const { noteId } = await tandem.define({ name, backend: "attached" });
  await setSecret(name, name);
  await addJob(`${name}-job`, name);
  await tandem.send(name, `letter to ${name}`);
  return noteId;
}

test("all of an agent's follows a rename, goes with a delete, and is not the next one's", async () => {
  const { noteId } = await tandem.define({ name: "scout" });
  const boss = await tandem.define({ name: "boss", delegates: "scout", channels: [{ name: "scout", access: "read" }] });
  await setSecret("scout", "hush");
  await tandem.api("POST", "/api/credentials/mcp", { channel: "scout", name: "tracker", token: "t" });
  await tandem.api("POST", "/api/credentials/claude/scout", { token: OWN_KEY });
  await tandem.api("POST", "/api/channels", { name: "team", config: { agent: "scout" } });
  await tandem.settings({ noticeChannel: "scout" });
  await addJob("own", "scout");
  await addJob("report", "boss", { deliverTo: "scout" });
  const token = await tandem.mint("agent:read", { channel: "scout" });
  const client = await registerClient(tandem);
  const { refresh_token } = await client.signIn("/mcp/scout");
  await tandem.ask("scout", { id: "first", text: "RUN echo PRIVATE | tee kept" });
  await edit(noteId, { dailyBudgetUsd: 0 });
  const held = await tandem.send("scout", "RUN echo $WORD; cat kept");
  await tandem.until(held, "held");
  using stream = await follow(tandem, "/api/channels/scout/turn-events", { authorization: `Bearer ${token}` });

  expect(await tandem.cli(["agent", "rename", "scout", "ranger"])).toMatchObject({ code: 0 });
  await expect.poll(() => stream.hasEnded).toBe(true);
  await expect(tandem.send("scout", "hello")).rejects.toThrow("has been renamed to ranger");
  await expect(get("/api/agents/scout/env")).rejects.toThrow("has been renamed to ranger");
  await expect(get("/api/agent-folders/scout")).rejects.toThrow("has been renamed to ranger");
  await expect(tandem.api("DELETE", "/api/agents/scout")).rejects.toThrow("has been renamed to ranger");
  expect((await tandem.cli(["agent", "show", "scout"])).stderr).toContain("has been renamed to ranger");
  for (const [route, key, value] of [
    ["env", { channel: "scout", name: "WORD" }, { value: "rotated" }],
    ["mcp", { channel: "scout", name: "tracker" }, { token: "rotated" }],
    ["claude/scout", {}, { token: "rotated" }],
  ]) {
    const warning = expect.stringContaining("scout is now ranger, whose secrets are unchanged");
    await expect(tandem.api("POST", `/api/credentials/${route}`, { ...key, ...value })).rejects.toThrow(
      /Nothing was stored.*renamed to ranger/,
    );
    expect(await tandem.api("DELETE", `/api/credentials/${route}`, key)).toMatchObject({ removed: false, warning });
  }
  expect((await get("/api/holds")).holds).toMatchObject([{ channel: "ranger" }]);
  await edit(noteId, { dailyBudgetUsd: null });
  expect((await tandem.outcome(held)).replies.at(-1)).toMatchObject({
    channel: "ranger",
    text: "result: hush\nPRIVATE",
  });
  expect(tandem.model.calls.at(-1).texts).toContain("RUN echo PRIVATE | tee kept");
  expect(lastKey()).toBe(OWN_KEY);
  expect([await readsWith(token, "ranger"), await readsWith(token, "scout")]).toEqual([200, 403]);
  const renewed = (await client.refresh(refresh_token)).body;
  await (await attach(tandem, "ranger", { token: renewed.access_token })).client.close();
  expect((await get("/api/credentials/mcp")).channels).toEqual({ ranger: ["tracker"] });
  expect((await get("/api/settings")).settings.noticeChannel).toBe("ranger");
  expect((await get("/api/channels")).channels).toContainEqual(
    expect.objectContaining({ name: "team", agent: "ranger" }),
  );
  expect((await get("/api/usage")).usage.map(({ agent }) => agent)).toEqual(["ranger"]);
  expect(await defOf(boss.noteId)).toMatchObject({
    status: "enabled",
    spec: { delegates: ["ranger"], channels: [{ name: "ranger", access: "read" }] },
  });
  await notesWritten();
  expect(await metadataOf(boss.noteId)).toMatchObject({ delegates: "ranger" });
  expect(await metadataOf((await jobOf("own")).noteId)).toMatchObject({ agent: "ranger", channel: "ranger" });
  expect(await metadataOf((await jobOf("report")).noteId)).toMatchObject({ deliverTo: "ranger" });
  expect(await metadataOf("Threads/ranger/ranger")).toMatchObject({ agent: "ranger", title: "ranger" });
  expect((await get("/api/channels/ranger/search?q=kept")).hits).toHaveLength(2);

  const preview = await tandem.cli(["agent", "rm", "ranger", "--dry-run"]);
  expect(preview.stdout.split("\n")).toEqual([
    "Secrets that are deleted: WORD.",
    "MCP tokens that are deleted: tracker.",
    "The model credential that has its name is deleted.",
    "Schedules that are deleted: 1.",
    "Tokens that are revoked: 1.",
    "Signed-in clients that are revoked: 1.",
    "Channels that are left with no agent: team.",
    "Agents that no longer list it: boss.",
    "Schedules that no longer deliver to it: 1.",
    "Notices no longer go to its channel.",
    "Its messages (6) and its private folder stay.",
    "Nothing was removed.",
    "",
  ]);
  await tandem.api("DELETE", "/api/agents/ranger");
  expect(await tandem.messages("ranger")).toHaveLength(6);
  await expect(get("/api/agents/scout/env")).rejects.toThrow(/renamed and then removed.* under ranger/);

  await tandem.define({ name: "ranger", vault: { access: "write" } });
  expect(await tandem.messages("ranger")).toEqual([]);
  expect(await tandem.ask("ranger", { id: "first", text: "RUN echo [$WORD] [$(ls)]" })).toBe("result: [] []");
  expect(lastKey()).toBe(API_KEY);
  await notesWritten();
  expect(await tandem.tool("ranger", "query-notes", { tag: "agent/message" })).not.toContain("PRIVATE");
  expect(await readsWith(token, "ranger")).toBe(401);
  expect((await client.refresh(renewed.refresh_token)).status).toBe(400);
  expect((await get("/api/jobs")).jobs.map(({ id, deliverTo }) => [id, deliverTo])).toEqual([["report", undefined]]);
  expect((await get("/api/channels")).channels.find(({ name }) => name === "team").agent).toBeUndefined();
  expect((await defOf(boss.noteId)).spec).toMatchObject({ delegates: [], channels: [] });
  expect(await metadataOf(boss.noteId)).not.toHaveProperty("delegates");

  const [{ name: archive }] = (await get("/api/removed-agents")).agents;
  expect(archive).toMatch(/^ranger-removed-/);
  expect(await tandem.messages(archive)).toHaveLength(6);
  expect((await get("/api/usage")).usage.map(({ agent }) => agent)).toEqual(["ranger", archive]);
  expect((await tandem.request("POST", "/api/agents", { name: archive })).status).toBe(409);
  expect((await tandem.request("POST", "/api/channels", { name: archive })).status).toBe(409);
});

test("a turn goes on under the new name, also when another agent has taken the old", async () => {
  const { noteId } = await tandem.define({ name: "runner", delegates: "desk" });
  const desk = await tandem.define({ name: "desk", backend: "attached" });
  await tandem.api("POST", "/api/credentials/claude/runner", { token: OWN_KEY });
  const text = [
    'STEPS TOOL mcp__tandem__send-message {"text":"meanwhile"}',
    'TOOL mcp__tandem__delegate {"agent":"office","text":"a task"}',
    'TOOL mcp__tandem__schedule {"message":"later","cron":"@daily"}',
    "SAY done",
  ].join(" | ");
  const resume = tandem.model.pause(text);
  const id = await tandem.send("runner", text);
  await expect.poll(() => tandem.model.callsFor(text)).toHaveLength(1);

  await editNote(noteId, { name: "walker" });
  await edit(desk.noteId, { name: "office" });
  await tandem.define({ name: "runner" });
  const [ours, theirs] = [await tandem.watch("walker"), await tandem.watch("runner")];
  resume();
  await tandem.until(id, "answered");
  expect(lastKey()).toBe(OWN_KEY);
  expect(await tandem.replies("walker")).toEqual(["meanwhile", "done"]);
  expect((await get("/api/usage")).usage.filter(({ agent }) => agent === "runner")).toEqual([]);
  expect((await get("/api/jobs")).jobs.find(({ message }) => message === "later").channel).toBe("walker");
  await expect.poll(() => ours.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["delta", "done"]));

  await edit(noteId, { name: "hiker", backend: "attached" });
  await using session = await attach(tandem, "office");
  await session.call("reply", { text: "finished", inReplyTo: (await session.call("next-message")).inReplyTo });
  expect((await tandem.messages("hiker")).at(-1).text).toContain("[callback] office answered");
  expect([await tandem.messages("runner"), theirs]).toEqual([[], []]);
});

test("a name that is taken moves nothing, and two agents swap theirs by way of a third", async () => {
  const [east, west] = [await idleAgent("east"), await idleAgent("west")];
  const lists = await tandem.define({ name: "lists", channels: [{ name: "east", access: "read" }, "west"] });
  await tandem.api("POST", "/api/credentials/env", { channel: "east", name: "EAST", value: "e" });
  await expect(edit(east, { name: "west" })).rejects.toThrow("first give one agent a third");
  await setSecret("ahead", "for an agent to come");
  await expect(edit(east, { name: "ahead" })).rejects.toThrow("a secret WORD");
  await editNote(east, { name: "west" });
  expect(await defOf(east)).toMatchObject({ name: "east", status: "error" });

  await edit(west, { name: "third" });
  await edit(west, { name: "east" });
  expect([(await defOf(east)).name, (await defOf(west)).name]).toEqual(["west", "east"]);
  expect(await variables()).toMatchObject({ west: ["EAST", "WORD"], east: ["WORD"] });
  expect([(await jobOf("east-job")).channel, (await jobOf("west-job")).channel]).toEqual(["west", "east"]);
  expect(await tandem.textsFrom("operator", "west")).toEqual(["letter to east"]);
  expect(JSON.parse((await metadataOf(lists.noteId)).channels)).toEqual([
    { name: "west", access: "read" },
    { name: "east", access: "write" },
  ]);
  const labels = async () =>
    (await tandem.notes("search=letter&tag=agent/message")).map((note) => [note.content, note.metadata.agent]);
  await expect.poll(labels).toEqual([
    ["letter to east", "west"],
    ["letter to west", "east"],
  ]);
});

test("a credential that an agent runs on can be stored, also if a renamed agent had its name", async () => {
  const { noteId } = await tandem.define({ name: "billing", backend: "attached" });
  await edit(noteId, { name: "accounts" });
  const store = () => tandem.api("POST", "/api/credentials/claude/billing", { token: OWN_KEY });
  await expect(store()).rejects.toThrow("renamed to accounts");
  await edit(noteId, { credentialRef: "billing" });
  expect(await store()).toMatchObject({ ok: true });
  await tandem.api("DELETE", "/api/credentials/claude/billing");
  await tandem.api("DELETE", "/api/agents/accounts");
});

slowTest("someone else's rename or delete loses nothing, and gains them nothing", async () => {
  const stranger = await tandem.mint("vault:default:write");
  const write = (name, more) =>
    tandem.api(
      "POST",
      NOTES,
      { content: "A prompt.", metadata: { name }, tags: ["agent/definition"], ...more },
      stranger,
    );
  const victim = await idleAgent("victim");
  const chief = await tandem.define({ name: "chief", delegates: "victim", channels: "room" });
  const second = await tandem.define({ name: "second", channels: "room" });
  await tandem.api("POST", "/api/channels", { name: "room" });

  await editNote(second.noteId, { name: "aaa" }, stranger);
  expect((await get("/api/channels")).channels.find(({ name }) => name === "room").agent).toBe("chief");
  await editNote(victim, { name: "moved" }, stranger);
  const thief = await write("victim");
  expect(await defOf(thief.id)).toMatchObject({ inService: false, pending: ["name"] });
  expect((await defOf(chief.noteId)).spec.delegates).toEqual(["moved"]);

  await tandem.api("DELETE", `${NOTES}/${victim}`, undefined, stranger);
  await editNote(thief.id, { name: "moved" }, stranger);
  expect(await defOf(thief.id)).toMatchObject({ inService: false, pending: ["name"] });
  await tandem.api("POST", `/api/agent-defs/${thief.id}/approve`, {});
  const { belongings } = await get(`/api/agent-defs/${thief.id}/belongings`);
  expect(belongings).toMatchObject({ consequences: [], messages: 0 });
  const kept = (await get("/api/removed-agents")).agents.find(({ name }) => name.startsWith("moved-removed-"));
  expect(kept.belongings).toMatchObject({
    variables: ["WORD"],
    jobs: ["victim-job"],
    listedBy: ["chief"],
    messages: 1,
  });

  await tandem.api("POST", NOTES, {
    id: victim,
    content: "A prompt.",
    metadata: { name: "back" },
    tags: ["agent/definition"],
  });
  expect((await get(`/api/agent-defs/${victim}/belongings`)).belongings).toEqual(kept.belongings);

  await tandem.api("PATCH", `${NOTES}/${victim}`, { tags: { remove: ["agent/definition"] }, force: true });
  expect(await tandem.cli(["agent", "rm", "back"])).toMatchObject({ code: 0, stdout: expect.stringContaining("WORD") });
  expect([(await variables()).back, await jobOf("victim-job")]).toEqual([undefined, undefined]);
});

slowTest("what is written for a name after its note has disappeared is for the next agent of that name", async () => {
  await tandem.api("DELETE", `${NOTES}/${await idleAgent("helper")}`);
  const metadata = { jobId: "early", agent: "helper", cron: "0 0 1 1 *" };
  await tandem.api("POST", NOTES, { content: "tick", metadata, tags: ["agent/job"] });
  await tandem.api("POST", "/api/credentials/env", { channel: "helper", name: "FRESH", value: "v" });
  await tandem.api("POST", "/api/credentials/mcp", { channel: "helper", name: "tracker", token: "t" });
  await tandem.api("POST", "/api/credentials/claude/helper", { token: OWN_KEY });
  const lead = await tandem.define({ name: "lead" });
  await edit(lead.noteId, { delegates: "helper" });
  const { noteId } = await tandem.define({ name: "helper" });
  expect((await defOf(lead.noteId)).spec.delegates).toEqual(["helper"]);
  const { belongings } = await get(`/api/agent-defs/${noteId}/belongings`);
  expect(belongings).toMatchObject({ jobs: ["early"], listedBy: ["lead"], messages: 0 });
  expect(belongings).toMatchObject({ variables: ["FRESH"], mcpTokens: ["tracker"], credential: true });
  const former = (await get("/api/removed-agents")).agents.find(({ name }) => name.startsWith("helper-removed-"));
  expect(former.belongings).toMatchObject({ variables: ["WORD"], mcpTokens: [], credential: false });

  // The next agent may be the same one again, and then a replaced secret is simply its own.
  const retag = (tags) => tandem.api("PATCH", `${NOTES}/${noteId}`, { tags, force: true });
  await retag({ remove: ["agent/definition"] });
  await tandem.api("POST", "/api/credentials/env", { channel: "helper", name: "FRESH", value: "rotated" });
  await retag({ add: ["agent/definition"] });
  expect((await get(`/api/agent-defs/${noteId}/belongings`)).belongings).toEqual(belongings);
});

slowTest("a remote vault's notes follow a rename, through an outage and a crash", async () => {
  await using vault = await startRemoteVault();
  const look = () => tandem.api("POST", "/api/vault/agent-def", { vault: vault.name, note: { id: "any" } });
  const far = vault.define({ name: "far" });
  const job = vault.store.create({
    content: "tick",
    tags: ["agent/job"],
    metadata: { jobId: "far-job", Agent: "far", cron: "0 0 1 1 *" },
  });
  vault.store.create({ content: "OLDER", tags: ["agent/message/outbound"], metadata: { agent: "far" } });
  await tandem.api("POST", "/api/agent-vaults", vault.draft());
  await setSecret("far", "remote");
  await tandem.ask("far", "/status");
  await notesWritten();

  vault.fault = () => "fail";
  await look();
  await expect.poll(async () => JSON.stringify(await get("/api/agent-vaults"))).toContain('"state":"down"');
  expect(await get("/api/agents")).toMatchObject({
    agents: expect.arrayContaining([expect.objectContaining({ name: "far" })]),
  });
  expect(await variables()).toMatchObject({ far: ["WORD"] });

  await tandem.stop();
  vault.store.create({ content: "/status", tags: ["agent/message/inbound"], metadata: { agent: "far" } });
  vault.store.update(far.id, { metadata: { name: "near" }, force: true });
  vault.fault = (line) => (line.startsWith("GET") ? undefined : "fail");
  await tandem.start();
  await expect.poll(async () => (await variables()).near).toEqual(["WORD"]);
  await expect.poll(() => tandem.textsFrom("operator", "near")).toEqual(["/status", "/status"]);
  await tandem.define({ name: "far", vault: { name: vault.name, access: "write" } });
  await tandem.restart("SIGKILL");
  // The note still names the agent as it was.
  vault.store.update(job.id, { content: "tock", force: true });
  await look();
  await expect.poll(() => jobOf("far-job")).toMatchObject({ message: "tock", channel: "near" });
  expect(await tandem.tool("far", "query-notes", { tag: "agent/message/outbound", include_content: true })).toBe(
    "result: []",
  );

  vault.fault = undefined;
  await tandem.api("POST", "/api/agent-vaults", vault.draft());
  await expect.poll(() => vault.replies("near")).toHaveLength(3);
  expect(vault.store.need(job.id).metadata.Agent).toBe("near");
  await notesWritten();

  await tandem.api("DELETE", `/api/agent-vaults/${vault.name}`);
  await tandem.api("POST", "/api/agent-vaults", vault.draft());
  expect(await tandem.cli(["agent", "approve", "near", "--yes"])).toMatchObject({ code: 0 });
  expect([(await variables()).near, (await jobOf("far-job")).channel]).toEqual([["WORD"], "near"]);
});

slowTest("what a rename and a delete left in release 0.1.0 is kept, and goes to no new agent", async () => {
  await using old = await startTandem({ database: "sqlite", start: false, env: { TANDEM_API_KEY: undefined } });
  await old.cli(["restore", join(import.meta.dirname, "releases/0.1.0/state.tar.gz")]);
  // That release changed the note and the definition's row, and nothing else.
  const renamed = (column) => `${column} = replace(${column}, '"name":"keeper"', '"name":"curator"')`;
  old.sql(`update notes set ${renamed("metadata")}`);
  old.sql(
    `update definitions set name = 'curator', ${renamed("source_json")}, ${renamed("serving_json")} where name = 'keeper'`,
  );
  old.sql("update definitions set name = null, serving_json = null, status = 'removed' where name = 'desk'");
  old.sql(`update notes set tags = '[]' where path = 'Agents/desk'`);
  await old.start();

  const removed = async () => (await old.api("GET", "/api/removed-agents")).agents;
  const before = await removed();
  expect(before).toMatchObject([
    { name: "desk", belongings: { messages: 2 } },
    { name: "keeper", belongings: { variables: ["WORD"], jobs: ["far-off"], channels: ["team"] } },
  ]);
  for (const name of ["keeper", "desk"]) {
    const { noteId } = await old.define({ name });
    const { belongings } = await old.api("GET", `/api/agent-defs/${noteId}/belongings`);
    expect(belongings).toMatchObject({ consequences: [], messages: 0 });
  }
  expect((await removed()).map(({ belongings }) => belongings.variables)).toEqual([[], ["WORD"]]);
});
