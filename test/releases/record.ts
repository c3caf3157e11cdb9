import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { VERSION } from "../../src/daemon/config.ts";
import { signIn, startMcpServer } from "../support/mcp-server.ts";
import { startTandem } from "../support/tandem.ts";

// Writes this release's folder: a state folder with something of each kind, what the API says of it, and openapi.json.
// Build first, with `npm start -- --version`.

const folder = join(import.meta.dirname, VERSION);
if (existsSync(folder))
  throw new Error(`${VERSION} is recorded, and a release's record never changes. Raise the version.`);

await using tandem = await startTandem({ database: "sqlite" });
const { api } = tandem;
async function sendUntil(state, channel, message) {
  const id = await tandem.send(channel, message);
  while ((await tandem.state(id)) !== state) await sleep(50);
  await sleep(200);
  return id;
}

// The record must not change with the day on which it is opened.
await tandem.settings({
  keepEventsDays: null,
  keepSessionsDays: null,
  keepVersionsDays: null,
  dailyBudgetUsd: 7,
  prices: { own: { input: 1, output: 2 } },
});
const token = await tandem.mint("agent:admin");
await api("POST", "/api/people", { name: "member", agents: ["assistant"], dailyBudgetUsd: 2 });
const member = await api("POST", "/api/tokens", { person: "member" });
await tandem.sql("update tokens set expires_at = '2999-01-01T00:00:00.000Z' where kind = 'bearer'");
await tandem.define({ name: "keeper", systemPrompt: "Keep things.", network: "restricted", egress: ["example.com"] });
await tandem.define({ name: "desk", backend: "attached" });
await api("POST", "/api/credentials/env", { channel: "keeper", name: "WORD", value: "a stored secret" });
await api("POST", "/api/channels", { name: "team", transport: "vault", config: { agent: "keeper" } });
await api("POST", "/api/jobs", {
  id: "far-off",
  channel: "keeper",
  message: "Wake up",
  schedule: { at: "2099-01-01T00:00:00Z" },
});
await api("POST", "/vault/default/api/notes", {
  path: "Ideas/Zeugma",
  content: "Ünïcode 😀",
  tags: ["idea"],
  metadata: { rank: 1 },
});
const files = [{ name: "hello.txt", base64: btoa("attached") }];
const answered = await sendUntil("answered", "keeper", { text: "RUN echo remembered | tee kept.txt", files });
await sendUntil("failed", "team", "FAIL 404");
await sendUntil("queued", "desk", "For whoever attaches");

const NOTES = "/vault/default/api/notes";
const edited = await api("POST", NOTES, { path: "Plans/Trip", content: "By train, as in [[Ideas/Zeugma]]" });
await api("PATCH", `${NOTES}/${edited.id}`, { content: "By boat, as in [[Ideas/Zeugma]]", force: true });
await api("DELETE", `${NOTES}/${(await api("POST", NOTES, { path: "Plans/Dropped", content: "In the trash" })).id}`);

const memorised = { text: "RUN echo 'Likes tea' > ~/.claude-memory/MEMORY.md", newThread: true };
const { threadId } = (await api("GET", `/api/messages/${await sendUntil("answered", "assistant", memorised)}`)).message;
await api("PATCH", `/api/threads/${threadId}`, { title: "Put away", archived: true });
const { id: ofMember } = await api("POST", "/api/channels/assistant/send", { text: "In private" }, member.token);
while ((await tandem.state(ofMember)) !== "answered") await sleep(50);

{
  using tracker = await startMcpServer();
  await tandem.define({ name: "careful", permissions: "ask", otherMcps: [{ name: "tracker", url: tracker.url }] });
  await signIn(tandem, "careful", "tracker");
  await api("POST", "/api/credentials/env", {
    channel: "careful",
    name: "KEY",
    value: "for one host alone",
    hosts: ["example.com"],
  });
  const asking = await tandem.send("careful", "RUN mkdir made");
  const pending = async () => (await api("GET", "/api/approvals")).approvals[0];
  while (!(await pending())) await sleep(50);
  await api("POST", `/api/approvals/${(await pending()).id}`, { decision: "always" });
  while ((await tandem.state(asking)) !== "answered") await sleep(50);
}

tandem.env.TANDEM_API_KEY = undefined;
await tandem.restart();
const heldId = await sendUntil("held", "keeper", "Held for want of a key");

const [{ files: stored }] = await tandem.messages("keeper");
const paths = [
  ...["keeper", "team", "desk", "careful"].map((channel) => `/api/channels/${channel}/messages`),
  ...["/api/agent-defs", "/api/channels", "/api/jobs", "/api/threads", "/api/credentials/env"],
  ...["/api/agents/careful/allowed-tools", "/api/channels/assistant/memory/file?name=MEMORY.md"],
  ...["/api/people/member", `/api/messages/${ofMember}`, `${NOTES}/${edited.id}/versions`, "/vault/default/api/trash"],
  ...[`/api/messages/${answered}`, `/api/files/${stored[0].id}`],
  ...["tag=agent/message", "search=unicode"].map((query) => `/vault/default/api/notes?include_content=true&${query}`),
];
const answers = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await api("GET", path)])));
delete answers["/api/people/member"].person.spentTodayUsd;
answers["/api/mcp-servers"] = { servers: (await api("GET", "/api/mcp-servers")).servers };
answers["/api/settings"] = { settings: (await api("GET", "/api/settings")).settings };

mkdirSync(folder);
const write = (name, value) => writeFileSync(join(folder, name), `${JSON.stringify(value, null, 1)}\n`);
write("answers.json", { token, heldId, answers });
write("openapi.json", await api("GET", "/openapi.json"));
console.log((await tandem.cli(["backup", join(folder, "state.tar.gz")])).stdout);
