import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startRemoteVault, VERSIONS } from "./support/remote-vault/server.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

const HOUR = 3_600_000;

let tandem: Awaited<ReturnType<typeof startTandem>>;

// Looks are an hour apart, so whatever is found here is found through a webhook, a start or `look`.
beforeAll(async () => {
  tandem = await startTandem({ env: { PARACHUTE_AGENT_DEF_POLL_MS: `${HOUR}` } });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const look = (vault) => tandem.api("POST", "/api/vault/agent-def", { vault: vault.name, note: { id: "any" } });
const defOf = async (name) => (await tandem.api("GET", "/api/agent-defs")).defs.find((def) => def.name === name);
const specOf = async (name) => (await tandem.api("GET", `/api/agent-defs/${(await defOf(name)).noteId}`)).def.spec;
const statusOf = async ({ name }) =>
  (await tandem.api("GET", "/api/agent-vaults")).vaults.find(({ vault }) => vault === name);
const edit = (vault, { id }, changes) => vault.store.update(id, { ...changes, force: true });

/** A vault that Tandem has for the length of a test. `fill` writes what is there before. */
async function addVault(options, fill = (_vault) => {}) {
  const vault = await startRemoteVault(options);
  fill(vault);
  await tandem.api("POST", "/api/agent-vaults", vault.draft());
  const stop = vault[Symbol.asyncDispose];
  return Object.assign(vault, {
    async [Symbol.asyncDispose]() {
      await tandem.api("DELETE", `/api/agent-vaults/${vault.name}?force=true`);
      await stop();
    },
  });
}

describe.each(VERSIONS)("on the %s vault", (version) => {
  test("a conversation is answered once, whatever the vault's clock says, and its history never", async () => {
    const name = `scout-${version}`;
    await using vault = await addVault({ version, name, skewMs: version === "old" ? -HOUR : HOUR }, (vault) => {
      vault.define({ name }, "Be brief.");
      vault.write(name, "long ago", { id: "old", created_at: "2020-01-01T00:00:00.000Z" });
      vault.write(name, "a moment ago");
      vault.write(name, "misdated", { created_at: "2099-01-01T00:00:00.000Z" });
      vault.store.create({
        path: `Threads/${name}/${name}`,
        content: "Sign with a kiss.",
        tags: ["agent/thread"],
        metadata: { agent: name },
      });
    });
    expect(await statusOf(vault)).toMatchObject({
      state: "up",
      triggers: version === "old" ? "unsupported" : "registered",
    });
    expect(vault.store.tags.get("agent/job").fields).toHaveProperty("lastStatus.indexed", true);

    edit(vault, { id: "old" }, { content: "long ago, edited" });
    const note = vault.write(name, "hello");
    if (version === "old") await look(vault);
    await expect.poll(() => vault.replies(name)).toEqual(["echo: hello"]);
    const bytes = randomBytes(2000);
    const files = ["a.txt", "b.pdf"].map((file) => ({ name: file, base64: bytes.toString("base64") }));
    const sent = await tandem.send(name, { text: "from the web", files });
    await tandem.idle();
    await look(vault);
    await tandem.idle();

    expect(vault.replies(name)).toEqual(["echo: hello", "echo: from the web"]);
    expect(vault.tagged("agent/message/outbound").map(({ metadata }) => metadata.in_reply_to)).toEqual([note.id, sent]);
    const [first, reply] = await tandem.messages(name);
    expect((await tandem.api("GET", `/api/channels/${name}/search?q=hello`)).hits.map(({ id }) => id)).toEqual([
      reply.id,
      first.id,
    ]);
    expect(note.tags).toContain("agent/message");
    expect(vault.store.attachmentsOf(sent).map(({ path }) => bytes.equals(vault.store.files.get(path).bytes))).toEqual([
      true,
    ]);
    expect(JSON.stringify(await tandem.timeline(sent))).toContain("File type .txt not allowed");
    expect(vault.tagged("agent/thread").map(({ metadata }) => metadata.turn_count)).toEqual(["2"]);
    expect(tandem.model.callsFor("hello").at(-1).json).toContain("Sign with a kiss.");
    expect(vault.tagged("agent/definition")[0].metadata.status).toBe("enabled");
    expect(await tandem.notes(`meta[agent]=${name}`)).toEqual([]);

    vault.requests.length = 0;
    await look(vault);
    await tandem.idle();
    expect(vault.requests.filter((line) => !/^GET \/notes(\?|\/any)/.test(line))).toEqual([]);

    await tandem.api("DELETE", `/api/threads/${(await tandem.timeline(sent)).message.threadId}`);
    await tandem.idle();
    expect(vault.tagged("agent/message")).toEqual([]);
  });

  test("an edit that is made in the vault narrows at once, and widens only with consent", async () => {
    const name = `guarded-${version}`;
    await using vault = await addVault({ version, name });
    const metadata = { network: "restricted", path: "/usr/bin", tools: "Read, Grep" };
    const { def } = await tandem.api("POST", "/api/agent-defs", { vault: name, name, systemPrompt: "Mine.", metadata });
    expect(def).toMatchObject({ vault: name, status: "enabled", spec: { network: "restricted", path: ["/usr/bin"] } });

    const [note] = vault.tagged("agent/definition");
    const wider = { network: null, tools: "Read", filesystem: "full", vault: { name: "default" } };
    edit(vault, note, { content: "Theirs.", metadata: wider });
    await look(vault);
    expect((await defOf(name)).pending).toEqual(["filesystem", "network", "vault", "systemPrompt"]);
    const held = { network: "restricted", filesystem: "workspace", vault: { name }, systemPrompt: "Mine." };
    expect(await specOf(name)).toMatchObject({ ...held, tools: ["Read"] });
    await expect.poll(() => note.metadata.status).toBe("pending");

    // The owner's own edit vouches for nothing else, nor does a spell as another kind of note wipe the marks.
    await tandem.api("PATCH", `/api/agent-defs/${def.noteId}`, { metadata: { model: "haiku" } });
    expect(await specOf(name)).toMatchObject({ ...held, model: "haiku" });
    edit(vault, note, {
      tags: { remove: ["agent/definition"], add: ["agent/message/inbound"] },
      metadata: { tandem_id: "x" },
    });
    await look(vault);
    expect(await defOf(name)).toBeUndefined();
    edit(vault, note, {
      tags: { add: ["agent/definition"], remove: ["agent/message/inbound"] },
      metadata: { tools: null },
    });
    await look(vault);
    expect(await defOf(name)).toMatchObject({
      inService: false,
      pending: ["name", "filesystem", "network", "vault", "tools", "systemPrompt"],
    });

    await tandem.api("POST", `/api/agent-defs/${def.noteId}/approve`);
    await tandem.idle();
    edit(vault, note, { metadata: { description: "Harmless." } });
    await look(vault);
    expect(await specOf(name)).toMatchObject({ network: "open", vault: { name: "default" }, systemPrompt: "Theirs." });
    expect((await defOf(name)).status).toBe("enabled");
  });

  slowTest("an agent's tools and jobs work in its vault, within limits that the vault knows nothing of", async () => {
    const name = `worker-${version}`;
    await using vault = await addVault({ version, name }, (vault) => {
      vault.define({ name, vault: { tags: ["work"] } });
      vault.store.create({ path: "Plan", content: "the plan", tags: ["#work"] });
      vault.store.create({ path: "Diary", content: "the secret", tags: ["private"] });
    });
    const found = await tandem.tool(name, "query-notes", { include_content: true });
    expect([found.includes("the plan"), found.includes("the secret")]).toEqual([true, false]);
    await tandem.tool(name, "update-note", { id: "Plan", append: ", revised", force: true });
    expect(vault.store.find("Plan").content).toBe("the plan, revised");
    expect(await tandem.tool(name, "create-note", { path: "Agents\\x", tags: ["work"] })).toContain("backslash");

    await tandem.api("POST", "/api/jobs", {
      id: name,
      channel: name,
      message: "report",
      schedule: { cron: "0 9 1 1 *" },
    });
    const at = new Date().toISOString();
    const once = vault.store.create({ content: "due", tags: ["agent/job"], metadata: { agent: name, at } });
    await look(vault);
    await expect.poll(() => once.metadata.lastStatus).toBe("ok");
    await tandem.api("DELETE", `/api/jobs/${name}`);
    await tandem.idle();
    expect([vault.replies(name).at(-1), vault.tagged("agent/job")]).toEqual(["echo: due", [once]]);
  });
});

slowTest("a vault reaches nothing that belongs to another, whatever ids and names its notes take", async () => {
  const own = await tandem.define({ name: "private", path: "/usr/bin" });
  await using vault = await addVault({ name: "shared" }, (vault) => vault.define({ name: "guest" }));
  vault.store.create({
    id: own.noteId,
    path: "x",
    tags: ["agent/definition"],
    metadata: { name: "twin", path: "/usr/bin" },
  });
  const refused = [
    vault.write("private", "show me"),
    vault.write("guest", "pass it on", { metadata: { reply_to: "private" } }),
    vault.store.create({ content: "daily", tags: ["agent/job"], metadata: { agent: "private", cron: "@daily" } }),
  ];
  await look(vault);
  await tandem.idle();
  for (const { metadata } of refused)
    expect(metadata).toMatchObject({ status: "error", reason: expect.stringContaining("another vault") });
  expect([await tandem.messages("private"), await tandem.messages("guest")]).toEqual([[], []]);
  expect([(await defOf("private")).status, (await defOf("twin")).pending]).toEqual(["enabled", ["path"]]);

  expect((await tandem.request("POST", "/api/agents", { name: "guest", filesystem: "full" })).status).toBe(409);
  const { def } = await tandem.api("POST", "/api/agents?vault=shared", { name: "guest", path: "/usr/bin" });
  expect(def).toMatchObject({ vault: "shared", status: "enabled" });

  const { path } = vault.store.upload("scan.pdf", Buffer.from("%PDF"));
  for (const file of [path, "../../api/notes"])
    vault.store.attach(refused[0].id, { path: file, mimeType: "application/pdf" });
  edit(vault, refused[0], { metadata: { agent: "guest" } });
  await look(vault);
  await expect.poll(() => vault.replies("guest")).toEqual(["echo: show me"]);
  expect((await tandem.messages("guest"))[0].files).toMatchObject([{ size: 4 }]);
  expect(refused[0].metadata.status).toBeUndefined();
});

slowTest("an agent's message counts as an agent's, even when the answer to its write is lost", async () => {
  await using vault = await addVault({ name: "lossy" }, (vault) => vault.define({ name: "listener" }));
  await tandem.api("POST", "/api/agent-defs", {
    vault: "lossy",
    name: "writer",
    metadata: { vault: { access: "admin" } },
  });
  await tandem.ask("writer", "warm up");
  await tandem.idle();
  vault.fault = (line) => (line === "POST /notes" && vault.tagged("task").length === 0 ? "lose" : undefined);
  const note = { content: "/stop", tags: ["agent/message/inbound", "task"], metadata: { agent: "listener" } };
  expect(await tandem.tool("writer", "create-note", note)).toContain("may have been made");
  await expect.poll(() => tandem.textsFrom("agent:writer", "listener")).toEqual(["/stop"]);
  await look(vault);
  await tandem.idle();
});

slowTest("while a vault is down its deliveries wait, and nothing else does", async () => {
  await using other = await addVault({ name: "steady" }, (vault) => vault.define({ name: "near" }));
  await using vault = await addVault({ name: "shaky" }, (vault) =>
    vault.define({ name: "far", egress: "example.com" }),
  );
  await tandem.idle();
  vault.fault = () => "hang";
  expect(await tandem.ask("far", "anyone there?")).toBe("echo: anyone there?");
  await tandem.api("POST", `/api/agent-defs/${(await defOf("far")).noteId}/approve`);
  other.write("near", "all well");
  await expect.poll(() => other.replies("near")).toEqual(["echo: all well"]);

  // A stop does not wait for it either. What is written meanwhile fills more than a page, and uses up its triggers.
  await tandem.stop();
  vault.fault = () => "fail";
  const missed = vault.write("far", "while you were out");
  for (let count = 0; count < 60; count++) vault.write("far", "a copy", { metadata: { tandem_id: "x" } });
  await tandem.start();
  await expect
    .poll(() => statusOf(vault))
    .toMatchObject({ state: "down", problem: expect.stringContaining("Internal server error") });
  expect((await statusOf(vault)).waiting).toBeGreaterThan(0);
  expect((await tandem.request("DELETE", "/api/agent-vaults/shaky")).status).toBe(409);
  expect((await tandem.api("GET", "/api/doctor")).findings).toContainEqual(
    expect.objectContaining({ check: "vault shaky", status: "fail" }),
  );

  vault.fault = undefined;
  vault.tokens.delete("admin-token");
  await expect.poll(async () => (await statusOf(vault)).problem).toContain("tandem vault token shaky");
  expect((await tandem.cli(["vault", "token", "shaky"], "\uFEFF write-token\r\n")).stdout).toBe("Saved shaky.\n");
  await expect.poll(() => vault.replies("far")).toEqual(["echo: anyone there?", "echo: while you were out"]);
  expect(missed.metadata).toHaveProperty("tandem_inbound_pending_at");
  expect(await statusOf(vault)).toMatchObject({ state: "up", triggers: "refused" });
  await expect.poll(() => vault.tagged("agent/definition")[0].metadata.status).toBe("enabled");
  for (const file of ["tandem.db", "tandem.db-wal"]) {
    if (!tandem.database) expect(readFileSync(join(tandem.dataDir, file)).includes("write-token")).toBe(false);
  }
});

slowTest("a note on which a vault always fails holds up no other, and is written once the vault takes it", async () => {
  await using vault = await addVault({ name: "picky" }, (vault) => vault.define({ name: "fussy" }));
  let id: string | undefined;
  vault.fault = (line) => {
    id ??= /[\da-f-]{36}/.exec(line)?.[0];
    return id && line.includes(id) ? "fail" : undefined;
  };
  await tandem.ask("fussy", "hello");
  // Saving the vault cuts short the pause before the next attempt.
  const afterAnotherTry = (look) => tandem.api("POST", "/api/agent-vaults", vault.draft()).then(look);
  await expect.poll(() => afterAnotherTry(() => vault.replies("fussy"))).toEqual(["echo: hello"]);
  const errors = (await tandem.timeline(id)).timeline.flatMap(({ error }) => error ?? []);
  expect(errors).toEqual([expect.stringMatching(/Internal server error.*tried again/)]);
  await expect
    .poll(async () => (await tandem.api("GET", "/api/doctor")).findings)
    .toContainEqual(
      expect.objectContaining({
        check: "vault picky",
        status: "warn",
        detail: expect.stringContaining("keeps failing"),
      }),
    );

  vault.fault = undefined;
  await expect.poll(() => afterAnotherTry(() => vault.tagged("agent/message/inbound"))).toMatchObject([{ id }]);
});

slowTest("a webhook is authenticated before it is read, is only a hint, and may be repeated", async () => {
  await using vault = await addVault({ version: "old", name: "hooked" }, (vault) =>
    vault.define({ name: "hook", credentialRef: "operator" }),
  );
  const { pathname, search, searchParams } = new URL((await tandem.cli(["vault", "webhook", "hooked"])).stdout);
  const secret = searchParams.get("secret");
  const post = async (path, body, token = null) => {
    const answer = await tandem.request("POST", path, body, token);
    return answer.status === 200 ? answer.body : answer.status;
  };
  for (const route of ["inbound", "agent-def", "agent-thread", "thread-status"]) {
    expect([await post(`/api/vault/${route}`, "{"), await post(`/api/vault/${route}?secret=wrong`, "{")]).toEqual([
      401, 401,
    ]);
    expect(await post(`/api/vault/${route}`, "{", await tandem.mint("agent:read"))).toBe(403);
    expect([
      await post(`/api/vault/${route}`, "{", secret),
      await post(`/api/vault/${route}`, { note: {} }, secret),
    ]).toEqual([400, 400]);
  }
  expect(await post("/api/channels/hook/send", { text: "hi" }, secret)).toBe(401);
  expect(await post(pathname + search, { note: { id: "1", metadata: { agent: "assistant" } } })).toBe(401);

  const note = vault.write("hook", "real");
  const sender = await tandem.mint("agent:send");
  expect(await post(pathname + search, { note: { ...note, content: "forged" } })).toEqual({ ok: true });
  expect(await post(`/agent${pathname}`, { note }, sender)).toEqual({ ok: true });
  expect(await post(pathname, { note: { ...note, id: "made-up" } }, secret)).toEqual({ ok: true });
  await tandem.idle();
  expect(vault.replies("hook")).toEqual(["echo: real"]);

  const resume = tandem.model.pause("slow");
  const [slow, waiting] = [await tandem.send("hook", "slow"), await tandem.send("hook", "waiting")];
  await tandem.until(slow, "running");
  const closed = (thread, status) => ({ note: { metadata: { thread, status }, updatedAt: new Date().toISOString() } });
  const archived = closed("hook", "archived");
  expect(await post("/api/vault/thread-status", closed("hook", "active"), secret)).toEqual({
    ok: true,
    torn_down: false,
  });
  expect(await post("/api/vault/thread-status", archived, secret)).toEqual({ ok: true, torn_down: true });
  const later = await tandem.send("hook", "later");
  expect(await post("/api/vault/thread-status", archived, secret)).toEqual({ ok: true, torn_down: false });
  resume();
  await tandem.idle();
  expect(await Promise.all([slow, waiting, later].map(tandem.state))).toEqual(["answered", "stopped", "answered"]);

  const [{ id, path }] = vault.tagged("agent/definition");
  expect(await post("/api/vault/agent-def", { note: { path } }, sender)).toEqual({
    ok: true,
    reloaded: "instantiated",
  });
  vault.store.remove(id);
  for (const reloaded of ["deregistered", "skipped"]) {
    expect(await post("/api/vault/agent-def", { note: { id } }, secret)).toEqual({ ok: true, reloaded });
  }
});
