import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { VERSION } from "../../src/daemon/config.ts";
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
  dailyBudgetUsd: 7,
  prices: { own: { input: 1, output: 2 } },
});
const token = await tandem.mint("agent:admin");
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

tandem.env.TANDEM_API_KEY = undefined;
await tandem.restart();
const heldId = await sendUntil("held", "keeper", "Held for want of a key");

const [{ files: stored }] = await tandem.messages("keeper");
const paths = [
  ...["keeper", "team", "desk"].map((channel) => `/api/channels/${channel}/messages`),
  ...["/api/agent-defs", "/api/channels", "/api/jobs", "/api/threads", "/api/credentials/env"],
  ...[`/api/messages/${answered}`, `/api/files/${stored[0].id}`],
  ...["tag=agent/message", "search=unicode"].map((query) => `/vault/default/api/notes?include_content=true&${query}`),
];
const answers = Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await api("GET", path)])));
answers["/api/settings"] = { settings: (await api("GET", "/api/settings")).settings };

mkdirSync(folder);
const write = (name, value) => writeFileSync(join(folder, name), `${JSON.stringify(value, null, 1)}\n`);
write("answers.json", { token, heldId, answers });
write("openapi.json", await api("GET", "/openapi.json"));
console.log((await tandem.cli(["backup", join(folder, "state.tar.gz")])).stdout);
