import { afterAll, beforeEach, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { keysOf } from "../support/keys.ts";
import { slowTest } from "../support/slow-test.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeEach(async () => {
  web ??= await startWeb();
});
afterAll(() => web?.[Symbol.asyncDispose]());

const defOf = async (noteId) => (await web.tandem.api("GET", `/api/agent-defs/${noteId}`)).def;

/** Edits a note as someone who is not the owner. */
async function meddle(noteId, metadata) {
  const token = await web.tandem.mint("vault:default:write");
  await web.tandem.api("PATCH", `/vault/default/api/notes/${noteId}`, { metadata, force: true }, token);
}

async function save(page) {
  await page.getByRole("button", { name: "Save changes" }).click();
  await page.getByText("Saved.").waitFor();
}

test("an agent is made from a template, scheduled, stopped and deleted by keyboard", async () => {
  const { tandem } = web;
  await using page = await web.open("/agents");
  const keys = keysOf(page);
  await page.getByText("Ready").waitFor();
  await checkPage(page, "agents");
  await keys.press(page.getByRole("link", { name: "New agent" }));
  await keys.press(page.getByRole("radio", { name: /Helper/ }), "ArrowRight");
  await keys.type("Name", "assistant");
  await keys.button("Create agent");
  await page.getByText("There is already an agent named assistant.").waitFor();
  await checkPage(page, "agent-new", { expected: /409/ });
  await keys.type("Name", "scout");
  await page.keyboard.press("Enter");
  await page.getByText("It can read and write the notes tagged research.").waitFor();

  await keys.button("Add a schedule");
  await keys.type("Message", "SLEEP 600000");
  await keys.press(page.getByLabel("Repeat"), "ArrowDown");
  await page.getByText("At 09:00, Monday through Friday (UTC)").waitFor();
  await keys.confirm("Save");
  await keys.button("Pause");
  await page.getByText("Paused").waitFor();
  await keys.button("Edit");
  await keys.type("Time zone", "Mars/Olympus");
  await page.getByText("not a time zone").waitFor();
  await keys.type("Time zone", "Asia/Tokyo");
  await keys.confirm("Save");
  expect((await tandem.api("GET", "/api/jobs")).jobs).toMatchObject([
    { channel: "scout", enabled: false, schedule: { cron: "0 9 * * 1-5", tz: "Asia/Tokyo" } },
  ]);
  await keys.button("Run now");
  await keys.button("Stop scout");
  await keys.confirm("Stop");
  await tandem.until((await tandem.messages("scout"))[0].id, "stopped");

  await keys.button("Delete agent");
  await page.getByRole("dialog").getByText("Schedules that are deleted").waitFor();
  await checkPage(page, "agent-delete", { expected: /40[09]/ });
  // The answer is held back for longer than the page takes between two polls.
  const notFound = [];
  page.on("response", (response) => response.status() === 404 && notFound.push(response.url()));
  await page.route("**/api/agent-defs/*", async (route) => {
    if (route.request().method() !== "DELETE") return route.continue();
    const response = await route.fetch();
    await page.waitForTimeout(3500);
    await route.fulfill({ response });
  });
  await keys.confirm("Delete");
  await page.getByRole("region", { name: "Removed agents" }).getByText("scout").waitFor();
  expect(notFound).toEqual([]);
  expect((await tandem.api("GET", "/api/agents")).agents).toMatchObject([{ name: "assistant" }]);
  expect((await tandem.api("GET", "/api/jobs")).jobs).toEqual([]);

  await keys.button("Show folders");
  await keys.button("Delete files");
  await keys.confirm("Delete");
  await page.getByText("No agent has one yet.").waitFor();
});

slowTest("an open chat leads on after a rename, and what a vanished agent had can be deleted", async () => {
  const { tandem } = web;
  const { noteId } = await tandem.define({ name: "desk", backend: "attached" });
  await tandem.api("POST", "/api/credentials/env", { channel: "desk", name: "WORD", value: "hush" });
  await tandem.api("POST", "/api/jobs", {
    id: "leap",
    channel: "desk",
    message: "x",
    schedule: { cron: "0 9 29 2 *" },
  });
  await tandem.send("desk", "A letter");
  await using page = await web.open("/chat/desk");
  const keys = keysOf(page);
  await page.getByText("A letter").waitFor();
  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { name: "office" } });
  await page.getByRole("link", { name: "Go on with office" }).click();
  await page.getByPlaceholder("Message office").waitFor();
  await page.getByText("A letter").waitFor();

  await tandem.api("POST", "/api/channels", { name: "lobby", config: { agent: "office" } });
  await tandem.api("DELETE", `/vault/default/api/notes/${noteId}`);
  await page.goto(`${tandem.url}/app/chat/desk`);
  await page.getByText("This agent was renamed, and then removed.").waitFor();
  expect(await page.getByRole("alert").allTextContents()).toEqual([]);
  await page.getByRole("link", { name: "Read its messages" }).click();
  await page.getByText("A letter").waitFor();
  await page.goto(`${tandem.url}/app/`);
  await page.getByRole("region", { name: "Channels" }).getByText("No agent").waitFor();
  await page.getByRole("button", { name: "Assign an agent" }).click();
  await page.getByRole("dialog", { name: /lobby/ }).waitFor();
  await tandem.api("DELETE", "/api/channels/lobby");

  await page.goto(`${tandem.url}/app/agents`);
  await keys.button("Delete", page.getByRole("region", { name: "Schedules that no agent answers" }));
  await keys.confirm("Delete");
  expect((await tandem.api("GET", "/api/jobs")).jobs).toEqual([]);
  await keys.button("Delete for good");
  await page.getByText("Secrets that are deleted: WORD.").waitFor();
  await keys.confirm("Delete");
  expect((await tandem.api("GET", "/api/credentials/env")).channels).toEqual({});
});

test("every field can be set, and secrets stored", async () => {
  const { tandem } = web;
  await tandem.api("POST", "/api/credentials/claude/work", { token: "made-up" });
  const { noteId } = await tandem.define({ name: "blank" });
  await using page = await web.open(`/agents/${noteId}`);
  const field = (label) => page.getByLabel(label, { exact: true });
  const click = (name) => page.getByRole("button", { name, exact: true }).click();
  await field("Name").fill("full");
  for (const fold of await page.locator("form summary").all()) await fold.click();
  for (const name of ["Add a folder", "Add a remote server", "Add a channel"]) await click(name);
  const typed = {
    ...{
      Model: "haiku",
      Instructions: "Be brief.",
      "Working folder": "/usr/share",
      Folder: "/usr/lib",
      "Appears at": "/lib2",
    },
    ...{
      "Folders with programs": "/usr/bin",
      "Allowed hosts": "example.com\n\n*.example.org:443",
      "Server’s name": "docs",
    },
    ...{
      Address: "https://docs.example/mcp",
      "Only notes with these tags": "todo",
      "Forbidden tools": "Bash(git push:*)",
    },
    ...{ Fallback: "sonnet", "Context size in tokens": "300k" },
    "Daily budget in dollars": "lots",
  };
  for (const [label, text] of Object.entries(typed)) await field(label).fill(text);
  const chosen = {
    ...{
      "Files it can read": "full",
      Network: "restricted",
      Notes: "read",
      "Which notes": "all",
      Channel: "assistant",
      "Before it uses a tool": "ask",
    },
    ...{
      Threads: "multi-threaded",
      "How the instructions apply": "replace",
      Credential: "work",
      "A reply holds": "final",
      "Who runs it": "attached",
      "Who approves": "owner",
    },
  };
  for (const [label, value] of Object.entries(chosen)) await field(label).selectOption(value);
  for (const name of ["assistant", /^Offer all/, "WebFetch", /shared secrets/, "One memory for all"])
    await page.getByRole("checkbox", { name }).click();
  await click("Save changes");
  await page.getByRole("alert").getByText("“Daily budget in dollars” must be an amount").waitFor();
  await field("Daily budget in dollars").fill("2.50");
  await page.getByLabel("Always ask before").fill("Bash(npm publish:*)");
  await page.getByLabel("Effort").selectOption("high");
  await save(page);

  expect((await defOf(noteId)).spec).toEqual({
    ...{ name: "full", model: "haiku", systemPrompt: "Be brief.", systemPromptMode: "replace", backend: "attached" },
    ...{ fallbackModel: "sonnet", contextTokens: 300_000, replies: "final", sharedSecrets: false },
    ...{ skills: [], subagents: [], commands: [], plugins: [] },
    checkout: "in-place",
    // In a cluster, an agent with host folders is pinned to the node that has them.
    worker: tandem.database && (await tandem.api("GET", "/api/nodes")).nodes[0].name,
    ...{
      mode: "multi-threaded",
      workspace: "/usr/share",
      filesystem: "full",
      path: ["/usr/bin"],
      network: "restricted",
    },
    ...{ credentialRef: "work", delegates: ["assistant"], permissions: "ask", dailyBudgetUsd: 2.5 },
    ...{ approver: "owner", shared: true },
    definedIn: "default",
    mounts: [{ hostPath: "/usr/lib", mountPath: "/lib2", mode: "ro" }],
    egress: [{ host: "example.com" }, { host: "*.example.org", port: 443 }],
    vault: { name: "default", access: "read", notes: "all", tags: ["todo"] },
    channels: [{ name: "assistant", access: "write" }],
    otherMcps: [{ name: "docs", url: "https://docs.example/mcp" }],
    tools: expect.toSatisfy((tools) => tools.includes("Bash") && !tools.includes("WebFetch")),
    disallowedTools: ["Bash(git push:*)"],
    ...{ askBefore: ["Bash(npm publish:*)"], effort: "high" },
  });

  await click("Add a variable");
  await field("Variable").fill("GITHUB_TOKEN");
  await field("Value").fill("hush, hush");
  expect(await field("Hosts").inputValue()).toBe("github.com, api.github.com, uploads.github.com");
  await field("Hosts").fill("github.com,");
  await field("Only for this repository").fill("acme/site");
  await field("Push only a thread’s own branch").check();
  await checkPage(page, "agent-secret", { expected: /400/ });
  await keysOf(page).confirm("Store");
  await page.getByText("It works on github.com, for git and acme/site alone, and pushes only").waitFor();
  // A new value keeps the limits.
  await click("Replace GITHUB_TOKEN");
  await field("Value").fill("hush again");
  await click("Store");
  await page.getByRole("dialog", { name: "Replace GITHUB_TOKEN?" }).getByRole("button", { name: "Replace" }).click();
  await expect.poll(() => page.getByRole("dialog").count()).toBe(0);
  expect((await tandem.api("GET", "/api/credentials/env")).withHosts).toEqual([
    { name: "GITHUB_TOKEN", channel: "full", hosts: ["github.com"], repository: "acme/site", ownBranch: true },
  ]);
  await click("Add a token for docs");
  await field("Token").fill("hush");
  await keysOf(page).confirm("Store");
  expect((await tandem.api("GET", "/api/credentials/env")).channels).toEqual({ full: ["GITHUB_TOKEN"] });
  expect((await tandem.api("GET", "/api/credentials/mcp")).channels).toEqual({ full: ["docs"] });
  await checkPage(page, "agent-full", { expected: /400/ });
});

test("only Approve grants what someone else asked for, and only as it was shown", async () => {
  const { tandem } = web;
  const { noteId } = await tandem.define({ name: "walled", network: "restricted", permissions: "ask" });
  const id = await tandem.send("walled", `RUN curl -s --noproxy '' ${tandem.model.url}`);
  await expect.poll(async () => (await tandem.api("GET", "/api/approvals")).approvals).toHaveLength(1);
  const [approval] = (await tandem.api("GET", "/api/approvals")).approvals;
  await tandem.api("POST", `/api/approvals/${approval.id}`, { decision: "always" });
  await tandem.outcome(id);
  await meddle(noteId, { filesystem: "full", egress: "other.example" });

  await using page = await web.open(`/agents/${noteId}`);
  const keys = keysOf(page);
  const target = new URL(tandem.model.url).host;
  await page.getByRole("button", { name: `Allow ${target}` }).waitFor();
  await checkPage(page, "agent-pending");

  await page.getByText("Network and MCP servers").click();
  expect(await page.getByLabel("Allowed hosts").inputValue()).toBe("");
  await page.getByLabel("Allowed hosts").fill("mine.example");
  await save(page);
  await page.getByRole("button", { name: `Allow ${target}` }).click();
  await page.getByText(`it reaches only mine.example and ${target}`).waitFor();
  expect(await defOf(noteId)).toMatchObject({ pending: ["filesystem"], spec: { filesystem: "workspace" } });

  expect(await page.getByRole("button", { name: "Approve" }).count()).toBe(0);
  await keys.button("Show the new one");
  await keys.button("Approve");
  await page.getByText("read all files on this machine").waitFor();
  await keys.button(`Ask again for ${approval.always[0]}`);
  await expect.poll(() => tandem.api("GET", "/api/agents/walled/allowed-tools")).toEqual({ tools: [] });
});

test("an invalid note is mended without granting what else it asks for", async () => {
  const { noteId } = await web.tandem.define({ name: "typo" });
  await meddle(noteId, { netwrok: "restricted", filesystem: "full" });
  await using page = await web.open(`/agents/${noteId}`);
  await page.getByRole("alert").getByText('Did you mean "network"?').waitFor();
  await page.getByLabel("“netwrok”, as the note has it").fill("");
  await save(page);
  expect(await defOf(noteId)).toMatchObject({ pending: ["filesystem"] });
  await page.getByRole("button", { name: "Decline" }).click();
  await keysOf(page).confirm("Decline");
  expect(await defOf(noteId)).toMatchObject({ status: "enabled", spec: { filesystem: "workspace" } });
});
