import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { addMember } from "../support/people.ts";
import { poll } from "../support/poll.ts";
import { shareTandem, WAIT } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";

const shared = shareTandem();
const NOTES = "/vault/default/api/notes";

test.concurrent("the command line adds a member, who reaches only the agents that are shared with them", async () => {
  const { tandem } = shared;
  const workspace = join(tandem.home, "recipes");
  mkdirSync(workspace);
  const cook = await shared.addAgent({ workspace, network: "restricted", key: "sk-ant-oat01-made-up" });
  await tandem.cli(["secret", "set", "OVEN_PIN", "--agent", cook.name], "1234");
  await tandem.cli(["secret", "set", "SHOP", "--agent", cook.name, "--for", "shop.test"], "made-up-token");
  const added = await tandem.cli([
    "person",
    "add",
    " Zoë  Ann ",
    "--agents",
    cook.name,
    "--share",
    "#food:write",
    "--budget",
    "$2",
  ]);
  expect(added.stdout).toBe("Added Zoë Ann.\n");
  expect(added.stderr).toContain(
    `They will be able to talk to ${cook.name}, and through it to read and change ${workspace}, see and use the secret OVEN_PIN, and use the secret SHOP; and to read and change your notes tagged #food.`,
  );
  expect(added.stderr).toContain("Warning: No note is tagged #food yet");
  expect(added.stderr).toContain(`Warning: ${cook.name} runs on a personal Claude subscription`);
  expect((await tandem.cli(["person", "list"])).stdout).toMatch(
    /Zoë Ann +member +agent\d+ +#food:write +\$0.00 of \$2.00/,
  );

  const token = (await tandem.cli(["token", "--person", "zoë ann"])).stdout.trim();
  const { id } = await tandem.api("POST", `/api/channels/${cook.name}/send`, { text: "soup?" }, token);
  expect((await tandem.outcome(id)).message).toMatchObject({ sender: "Zoë Ann", person: "Zoë Ann", state: "answered" });
  expect(cook.calls.at(-1).json).toContain(String.raw`person=member:\"Zoë Ann\"`);
  await poll(() => tandem.notes("meta[person]=Zoë Ann")).toMatchObject([{ content: "soup?" }]);
  expect((await tandem.cli(["messages", cook.name])).stdout).toBe("");
  expect((await tandem.cli(["messages", cook.name, "--person", "Zoë Ann"])).stdout).toContain("soup?");

  for (const line of [
    "POST /api/channels/assistant/send",
    "POST /api/channels/nobody/send",
    "GET /api/agent-defs",
    "POST /api/people",
  ]) {
    const [method, path] = line.split(" ");
    expect([
      line,
      (await tandem.request(method, path, method === "GET" ? undefined : { text: "hi" }, token)).status,
    ]).toEqual([line, 403]);
  }
  expect(await tandem.cli(["token", "--person", "Zoë Ann", "--scope", "agent:admin"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("for a member can be only"),
  });
});

test.concurrent("a draft that cannot be a person is refused with its cause", async () => {
  const { tandem } = shared;
  await addMember(tandem, "Taken");
  for (const [draft, error] of [
    [{ name: "TAKEN" }, "Someone is already named TAKEN"],
    [{ name: "Tandem" }, "a sender of Tandem's own"],
    [{ name: "../x" }, "letters, digits and spaces"],
    [{ name: "New", agents: ["ghost"] }, 'no agent named "ghost"'],
    [{ name: "New", sharedTags: [{ tag: "#agent/message" }] }, "cannot be shared"],
  ]) {
    expect((await tandem.request("POST", "/api/people", draft)).body.error).toContain(error);
  }
  expect((await tandem.request("PATCH", "/api/people/owner", { role: "member" })).body.error).toContain("first owner");
  expect((await tandem.request("DELETE", "/api/people/owner?data=delete")).body.error).toContain("first owner");
  expect((await tandem.request("DELETE", "/api/people/Taken")).body.error).toContain("must be keep");
  expect(await tandem.cli(["person", "rm", "Taken", "Ann", "--delete", "--yes"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("too many arguments"),
  });
});

test.concurrent("an invitation signs one browser in, and outlasts a chat app's preview and the owner's own click", async () => {
  const { tandem } = shared;
  await addMember(tandem, "Invited");
  const open = (url, headers = {}) => fetch(url, { redirect: "manual", headers });
  const cookieOf = (response) => response.headers.get("set-cookie")?.split(";")[0];
  const owners = cookieOf(await open((await tandem.cli(["open"])).stdout.trim()));
  const url = (await tandem.cli(["person", "link", "invited"])).stdout.trim();

  expect(cookieOf(await open(url, { "user-agent": "TelegramBot (like TwitterBot)" }))).toBeUndefined();
  expect((await open(url, { cookie: owners })).headers.get("location")).toBe("app/?link=other");
  const cookie = cookieOf(await open(url));
  expect(await (await open(`${tandem.url}/api/me`, { cookie })).json()).toMatchObject({
    person: { name: "Invited", role: "member" },
    channels: [{ name: "assistant", canWrite: true }],
  });
  expect((await open(url)).headers.get("location")).toBe("app/?link=used");

  await tandem.api("PATCH", "/api/people/Invited", { role: "owner" });
  expect((await open(`${tandem.url}/api/me`, { cookie })).status).toBe(401);
});

slowTest.concurrent(
  "a shared agent has one workspace for all, and someone else's word does not make it shared",
  async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const member = await addMember(tandem, "Sharer", { agents: [agent.name] });
    await agent.ask("RUN echo milk > list; echo tea > ~/list");
    const look = () => member.ask(agent.name, "RUN cat list ~/list 2>/dev/null; echo end");
    expect(await look()).toBe("result: end");

    const { noteId } = (await tandem.api("GET", "/api/agent-defs")).defs.find(({ name }) => name === agent.name);
    const writer = await tandem.mint("vault:default:write");
    await tandem.api("PATCH", `${NOTES}/${noteId}`, { metadata: { shared: true }, force: true }, writer);
    expect((await tandem.api("GET", `/api/agent-defs/${noteId}`)).def.pending).toEqual(["shared"]);
    await tandem.api("POST", `/api/agent-defs/${noteId}/approve`);
    expect(await look()).toBe("result: milk\ntea\nend");
    expect(await member.texts(agent.name)).not.toContainEqual(expect.stringContaining("echo milk"));

    await member.tool(agent.name, "update-note", { id: "Lawyer", append: "x", force: true });
    await poll(() => member.ask(agent.name, "RUN grep -rl Lawyer ~ $XDG_CACHE_HOME; true")).toContain("mcp-logs");
    expect(await agent.ask("RUN grep -rl Lawyer ~ .; echo end")).toBe("result: end");
  },
);

test.concurrent("notes are shared by tag, for reading or for editing, with a member and the agent that works for them", async () => {
  const { tandem } = shared;
  const agent = await shared.addAgent({ vault: { access: "admin" } });
  const sharedTags = [{ tag: "rules" }, { tag: "shopping", access: "write" }];
  const member = await addMember(tandem, "Reader", { agents: [agent.name], sharedTags });
  await tandem.api("PUT", "/vault/default/api/tags/bedtime", { parent_names: ["rules"] });
  const notes = [
    { path: "Rules", content: "nine", tags: ["bedtime"] },
    { path: "Shopping", content: "milk", tags: ["shopping"] },
    { path: "Diary", content: "the owner's", tags: ["diary"] },
  ];
  await tandem.api("POST", NOTES, { notes });
  expect((await tandem.api("GET", "/api/people/Reader")).reach.warnings).toEqual([]);
  const own = await member.api("POST", NOTES, { path: "Diary", content: "the member's", tags: ["shopping"] });
  expect(own.path).toBe(`People/${member.id}/Diary`);
  expect((await member.api("GET", NOTES)).map(({ preview }) => preview)).toEqual(["nine", "milk", "the member's"]);
  expect((await member.api("GET", `${NOTES}/Diary`)).content).toBe("the member's");

  const change = async (path, patch) =>
    (await member.request("PATCH", `${NOTES}/${path}`, { ...patch, force: true })).status;
  expect(await change("Rules", { content: "ten" })).toBe(403);
  expect(await change("Shopping", { tags: { add: ["rules"] } })).toBe(403);
  expect(await change("Shopping", { path: "Mine" })).toBe(403);
  expect((await member.request("DELETE", `${NOTES}/Shopping`)).status).toBe(403);
  await member.tool(agent.name, "update-note", { id: "Shopping", append: " eggs", force: true });
  expect((await tandem.api("GET", `${NOTES}/Shopping`)).content).toContain("eggs");
  const definition = { content: "x", tags: ["agent/definition"], metadata: { name: "mine" } };
  expect(await member.tool(agent.name, "create-note", definition)).toContain("belong to Tandem");
  expect(await agent.ask('TOOL mcp__tandem__query-notes {"tag": "shopping"}')).not.toContain("the member's");

  await tandem.api("PATCH", "/api/people/Reader", { sharedTags: [] });
  expect(await member.api("GET", NOTES)).toHaveLength(1);
});

test.concurrent("the asker approves, unless the agent names the owner", async () => {
  const { tandem } = shared;
  const agent = await shared.addAgent({ permissions: "ask" });
  const member = await addMember(tandem, "Asker", { agents: [agent.name] });
  const { token: owners } = await tandem.api("POST", "/api/tokens", { person: "owner" });
  const decide = async ({ id }, decision, token) =>
    (await tandem.request("POST", `/api/approvals/${id}`, { decision }, token)).status;
  const forOwner = async () => (await tandem.api("GET", "/api/approvals", undefined, owners)).approvals;

  const first = await member.send(agent.name, "RUN touch one");
  const own = await member.approval();
  expect([await forOwner(), await decide(own, "allow", owners)]).toEqual([[], 404]);
  expect([await decide(own, "always", member.token), await decide(own, "allow", member.token)]).toEqual([403, 200]);
  await tandem.until(first, "answered");

  await agent.change({ approver: "owner" });
  const second = await member.send(agent.name, "RUN touch two");
  await poll(forOwner).toMatchObject([{ person: "Asker", tool: "Bash" }]);
  const [sent] = await forOwner();
  expect(await decide(sent, "allow", member.token)).toBe(404);
  await member.send(agent.name, `/allow ${sent.id}`);
  expect((await member.texts(agent.name)).slice(-3)).toEqual([
    `${agent.name} waits for the owner to allow Bash.`,
    `/allow ${sent.id}`,
    expect.stringContaining("has gone to the owner"),
  ]);
  expect((await tandem.cli(["approval", "list"])).stdout).toMatch(/Asker +Bash/);
  expect(await decide(sent, "deny", owners)).toBe(200);
  expect((await tandem.outcome(second)).replies.at(-1).text).toBe("error: The owner denied this.");
});

test.concurrent("a person's budget binds at the gateway, holds their work alone, and the owner hears of it", async () => {
  const { tandem } = shared;
  // The scripted model reports 100 tokens in and 10 out, so at this price a call costs one cent.
  await tandem.settings({ prices: { cent: { input: 50, output: 500 } } });
  const agent = await shared.addAgent({ model: "cent" });
  const member = await addMember(tandem, "Spender", { agents: [agent.name], dailyBudgetUsd: 0.025 });
  const body = JSON.stringify({
    model: "cent",
    max_tokens: 10,
    messages: [{ role: "user", content: "on their budget" }],
  });
  const id = await member.send(
    agent.name,
    `RUN for n in $(seq 9); do curl -s -o /dev/null $ANTHROPIC_BASE_URL/v1/messages -d '${body}'; done`,
  );
  await tandem.until(id, "held");
  expect(tandem.model.callsFor("on their budget")).toHaveLength(2);
  expect(await agent.ask("hi")).toBe("echo: hi");

  const told = expect.stringContaining("budget of $0.0250 for Spender is spent");
  expect(await member.texts(agent.name)).toContainEqual(told);
  expect((await tandem.messages(agent.name, "person=owner")).map(({ text }) => text)).toContainEqual(told);
  expect((await member.api("GET", "/api/me")).person.spentTodayUsd).toBeCloseTo(0.03);
  expect((await member.api("GET", "/api/usage")).usage).toMatchObject([{ costUsd: expect.closeTo(0.03) }]);
  await tandem.api("PATCH", "/api/people/Spender", { dailyBudgetUsd: null });
  await tandem.until(id, "answered");
});

test.concurrent("an agent delegates for a member only to agents that they may use, and taking one away stops it", async () => {
  const { tandem } = shared;
  const helper = await shared.addAgent();
  const lead = await shared.addAgent({ delegates: [helper.name] });
  const member = await addMember(tandem, "Client", { agents: [lead.name] });
  const delegate = () => member.tool(lead.name, "delegate", { agent: helper.name, text: `RUN ${WAIT}` });
  expect(await delegate()).toContain(`${helper.name} is not shared with Client`);

  await tandem.api("PATCH", "/api/people/Client", { agents: [lead.name, helper.name] });
  await delegate();
  await poll(() => tandem.messages(helper.name)).toMatchObject([{ audience: member.id, state: "running" }]);
  await tandem.api("PATCH", "/api/people/Client", { agents: [lead.name] });
  await poll(() => member.texts(lead.name)).toContainEqual(expect.stringContaining("may no longer use this agent"));
});

test.concurrent("removal ends all that a person has going on, and exports their data before it is deleted", async () => {
  const { tandem } = shared;
  const agent = await shared.addAgent();
  const member = await addMember(tandem, "Leaver", { agents: [agent.name] });
  await agent.ask("the owner's words");
  await member.ask(agent.name, "RUN echo kept-file > mine");
  await member.api("POST", NOTES, { path: "Plans", content: "kept-version" });
  await member.api("PATCH", `${NOTES}/Plans`, { content: "kept-note", force: true });
  await member.api("POST", NOTES, { path: "Old", content: "kept-deletion" });
  await member.api("DELETE", `${NOTES}/Old`);
  const { job } = await member.api("POST", "/api/jobs", {
    id: "daily",
    channel: agent.name,
    message: "kept-job",
    schedule: { cron: "@daily" },
  });
  const stream = await fetch(`${tandem.url}/api/channels/${agent.name}/turn-events`, {
    headers: { authorization: `Bearer ${member.token}` },
  });
  const [running, waiting] = [
    await member.send(agent.name, `RUN ${WAIT}`),
    await member.send(agent.name, "kept-message"),
  ];
  await tandem.until(running, "running");

  await tandem.api("POST", "/api/terminals", { agent: agent.name, mode: "watch", keepSeconds: 600 });
  const remove = (...flags) => tandem.cli(["person", "rm", "Leaver", ...flags]);
  expect(await remove("--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--export FILE, or --delete"),
  });
  expect(await remove("--delete")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Messages that are stopped: 2."),
  });
  expect((await tandem.request("GET", "/api/people/Leaver/export")).status).toBe(409);

  await tandem.api("DELETE", "/api/people/Leaver?data=keep");
  await stream.text();
  expect((await member.request("GET", "/api/me")).status).toBe(401);
  for (const id of [running, waiting]) await tandem.until(id, "stopped");
  expect((await tandem.api("GET", `/api/jobs/${job.id}`)).job).toMatchObject({ enabled: false, nextRuns: [] });
  expect(tandem.model.callsFor("kept-message")).toEqual([]);

  const { folders } = await tandem.api("GET", `/api/agent-folders/${agent.name}`);
  const [theirs, file] = [join(folders[0].path, "people", member.id), join(tandem.home, "leaver.tar.gz")];
  expect(existsSync(theirs)).toBe(true);
  const underAFile = join(tandem.dataDir, "daemon.json", "leaver.tar.gz");
  expect((await remove("--export", underAFile, "--yes")).stderr).toContain("is removed, and their data is kept");
  expect((await tandem.request("POST", "/api/people", { name: "leaver" })).body.error).toContain("Delete their data");
  expect(await remove("--export", file, "--yes")).toMatchObject({ code: 0 });
  const exported = execFileSync("tar", ["-xzOf", file], { encoding: "utf8" });
  for (const words of ["kept-file\n", "kept-note", "kept-version", "kept-deletion", "kept-job", "kept-message"])
    expect(exported).toContain(words);
  expect(exported).not.toContain("the owner's words");

  expect(existsSync(theirs)).toBe(false);
  for (const table of ["threads", "messages", "notes", "jobs"])
    expect([table, await tandem.sql(`select audience from ${table} where audience = ?`, member.id)]).toEqual([
      table,
      [],
    ]);
  expect(await agent.replies()).toEqual(["echo: the owner's words"]);
  const namesake = await addMember(tandem, "Leaver", { agents: [agent.name] });
  expect(await namesake.ask(agent.name, "RUN ls; echo end")).toBe("result: end");
});

test.concurrent("a second owner's shell is in their own folders, and out of the first owner's sight", async () => {
  const { tandem } = shared;
  const agent = await shared.addAgent();
  const second = await addMember(tandem, "Second", { role: "owner" });
  const { token: firsts } = await tandem.api("POST", "/api/tokens", { person: "owner" });
  const { terminal } = await second.api("POST", "/api/terminals", { agent: agent.name, mode: "shell" });
  await poll(async () => (await second.api("GET", `/api/terminals/${terminal.id}`)).terminal.state).toBe("open");
  const { folders } = await tandem.api("GET", `/api/agent-folders/${agent.name}`);
  expect(readdirSync(folders[0].path)).toEqual(["people"]);
  expect((await tandem.api("GET", "/api/terminals", undefined, firsts)).terminals).toEqual([]);
  expect((await tandem.request("DELETE", `/api/terminals/${terminal.id}`, undefined, firsts)).status).toBe(404);
});
