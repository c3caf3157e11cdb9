import { appendFileSync, existsSync, globSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { originalOf } from "./support/original.ts";
import { startRemoteVault } from "./support/remote-vault/server.ts";
import { writeFiles } from "./support/scratch.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { OWNER } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

const TOKEN = "sk-ant-oat01-made-up-for-the-tests";

/** An import's remarks, as `{"agent scout": "added: …"}`. */
async function importInto(tandem, options = {}) {
  const { remarks } = await tandem.api("POST", "/api/import/original", { trust: true, ...options });
  return Object.fromEntries(remarks.map(({ what, outcome, detail }) => [what, `${outcome}: ${detail}`]));
}
const defsOf = async (tandem) =>
  Object.fromEntries((await tandem.api("GET", "/api/agent-defs")).defs.map((def) => [def.name, def]));

test("a bot, its agent and its conversation go on after one command, which can be tried first and repeated", async () => {
  using telegram = await startTelegram();
  const bot = telegram.addBot();
  await using tandem = await startTandem({
    start: false,
    env: { TANDEM_API_KEY: undefined, TANDEM_TELEGRAM_URL: telegram.url, PARACHUTE_HUB_ORIGIN: telegram.url },
  });
  const original = originalOf(tandem);
  await original.converse("scout", "The code word is plum.");
  original.write({
    "channels.json": {
      channels: [
        { name: "scout", transport: "telegram", config: { token: bot.token } },
        { name: "scratch", transport: "http-ui" },
      ],
    },
    "access.json": { dmPolicy: "allowlist", allowFrom: [String(OWNER.id)] },
    "credentials.json": {
      claude: { default: TOKEN },
      env: { default: { A: "all", B: "all" }, channels: { scout: { B: "own" } } },
    },
    "sessions/scout/spec.json": {
      name: "scout",
      backend: "programmatic",
      channels: ["scout"],
      systemPrompt: "Be brisk.",
    },
    "sessions/scout/.mcp.json": "{}",
    "sessions/scout/plan.txt": "my plan",
    "sessions/retired/spec.json": { name: "retired", backend: "programmatic", channels: ["gone"] },
  });
  original.write({
    "../services.json": { services: [{ name: "parachute-vault", port: 1, paths: ["/vault/a", "/vault/default"] }] },
  });
  const files = original.snapshot();
  await tandem.start();
  const { services } = JSON.parse(readFileSync(join(original.folder, "../services.json"), "utf8"));
  expect(services[1]).toMatchObject({ name: "tandem", port: Number(new URL(tandem.url).port) });
  expect((await tandem.api("GET", "/api/vaults")).vaults).toEqual(["default", "a"]);
  await expect.poll(tandem.output).toContain(`Parachute Agent has left its state in ${original.folder}.`);

  const dry = await tandem.cli(["import", "--dry-run"]);
  expect(dry).toMatchObject({ code: 0, stdout: expect.stringContaining("9 added, 1 skipped. This was a dry run") });
  expect(Object.keys(await defsOf(tandem))).toEqual(["assistant"]);
  expect(await tandem.api("GET", "/api/credentials/claude")).toMatchObject({ defaultSet: false });
  expect(bot.calls).toEqual([]);

  const unconfirmed = await tandem.cli(["import"]);
  expect(unconfirmed).toMatchObject({ code: 1, stderr: expect.stringContaining("Nothing was imported") });
  for (const { stderr } of [dry, unconfirmed])
    expect(stderr).toMatch(/The agent scout\n.*\n.*gets your shared secrets/s);
  expect((await tandem.request("POST", "/api/import/original", {})).status).toBe(409);
  expect(Object.keys(await defsOf(tandem))).toEqual(["assistant"]);

  const real = await tandem.cli(["import", "--trust"]);
  expect(real.stdout).toBe(dry.stdout.replace(/ This was a dry run.*/, ""));
  expect(real.stdout).toContain("channel scout: It is called scout-telegram now");
  expect(real.stdout + real.stderr + tandem.output()).not.toContain(TOKEN);

  const chat = bot.privately(OWNER);
  chat.write("HISTORY");
  await expect.poll(() => chat.texts().join()).toContain("The code word is plum.");
  expect(tandem.model.calls.at(-1).json).toContain("Be brisk.");
  expect(tandem.model.calls.at(-1).headers.authorization).toBe(`Bearer ${TOKEN}`);
  expect(await tandem.ask("scout", "RUN echo $A $B $(ls -A) $(cat plan.txt)")).toBe("result: all own plan.txt my plan");

  await tandem.api("DELETE", "/api/channels/scratch");
  const again = await tandem.api("POST", "/api/import/original");
  expect(again.counts).toMatchObject({ unchanged: 9, added: 0 });
  expect((await tandem.api("GET", "/api/channels")).channels.map(({ name }) => name)).not.toContain("scratch");
  expect(original.snapshot()).toEqual(files);
  expect(files.length).toBeGreaterThan(12);
});

slowTest(
  "the agents of a vault go on with their sessions and history, and get no more reach than they last ran with",
  async () => {
    await using vault = await startRemoteVault({ name: "default" });
    await using tandem = await startTandem();
    const original = originalOf(tandem);
    const thread = (agent, metadata, content = "", leaf = agent) =>
      vault.store.create({
        path: `Threads/${agent}/${leaf}`,
        content,
        tags: ["agent/thread"],
        metadata: { agent, ...metadata },
      });
    const reply = ({ id, metadata: { agent } }, content) =>
      vault.store.create({
        content,
        tags: ["agent/message/outbound", "agent/message"],
        metadata: { agent, in_reply_to: id },
      });
    const tags = ["agent/message", "agent/message/inbound"];
    const workspace = join(tandem.home, "site");
    mkdirSync(workspace);

    const session = await original.converse("assistant", "The code word is fig.");
    await original.converse("assistant", "A later session that was reset.");
    const { id } = vault.define({ name: "assistant", workspace, wants: "env:github, mcp:github" }, "Be kind.");
    const note = thread(
      "assistant",
      { session, turn_count: "7", model: "opus", roles: '["Roles/Editor"]' },
      "Sign with a wave.",
    );
    reply(vault.write("assistant", "An old question", { tags }), "An old answer");
    vault.write("assistant", "Never answered", { tags });
    vault.define({ name: "grasping", filesystem: "full" });
    thread("loner", { model: "haiku", loadout: "Notes/Style" });
    const job = { jobId: "leap", agent: "loner", cron: "0 9 29 2 *" };
    vault.store.create({ content: "Report", tags: ["agent/job"], metadata: job });
    vault.store.create({ content: "Report", tags: ["agent/job"], metadata: { ...job, agent: "assistant" } });
    thread("asleep", { agent_status: "disabled" });
    vault.define({ name: "desk", mode: "multi-threaded" });
    thread("desk", { session: await original.converse("desk--Order-42", "It is blue.") }, "", "desk--Order-42");
    vault.write("desk", "About the order", { tags, metadata: { subject: "Order 42" } });
    thread("inbox", { turn_count: "3" }, "", "clerk");
    const spec = { backend: "programmatic", vault: { name: "default" } };
    original.write({
      "agent-vaults.json": { vaults: [{ vault: "default", vaultUrl: vault.url, token: "admin-token" }] },
      "channels.json": {
        channels: ["inbox", "twin"].map((name) => ({ name, transport: "vault", config: { vault: "default" } })),
      },
      "sessions/clerk/spec.json": { ...spec, name: "clerk", channels: ["inbox"] },
      "sessions/twin/spec.json": { ...spec, name: "twin", channels: ["twin"] },
      "credentials.json": { env: { channels: { assistant: { OWN: "1" } } } },
      "sessions/assistant/spec.json": {
        ...spec,
        name: "assistant",
        channels: ["assistant"],
        workspace,
        definition: id,
      },
    });

    const dry = await importInto(tandem, { dryRun: true });
    expect(await tandem.request("POST", "/api/import/original", {})).toMatchObject({
      status: 409,
      body: { error: expect.stringMatching(/the agent assistant, .*the job assistant-leap, the job leap/) },
    });
    expect(vault.requests.filter((line) => !line.startsWith("GET"))).toEqual([]);
    expect(await importInto(tandem)).toEqual(dry);
    expect(dry["agent assistant"]).toContain(`As before, it works in ${workspace}.`);
    expect(dry["agent grasping"]).toContain("more than it last ran with (filesystem)");

    const defs = await defsOf(tandem);
    expect(Object.keys(defs)).toEqual(["assistant", "clerk", "desk", "grasping", "loner", "twin"]);
    expect([defs.clerk.vault, defs.twin.vault]).toEqual(["default", "remote-default"]);
    expect((await tandem.api("GET", "/api/channels")).channels).toContainEqual(
      expect.objectContaining({ name: "inbox", vault: "remote-default", agent: "clerk" }),
    );
    expect((await tandem.api("GET", "/api/jobs")).jobs).toMatchObject([
      { id: "assistant-leap", channel: "assistant" },
      { id: "leap", channel: "loner" },
    ]);
    expect(existsSync(join(original.folder, "../services.json"))).toBe(false);
    expect(defs.assistant).toMatchObject({ status: "enabled", model: "opus", wants: ["env:github", "mcp:github"] });
    expect(defs.assistant.warnings.join()).toMatch(
      /"wants" is ignored: env:github, mcp:github.*"roles" is ignored: Roles\/Editor/,
    );
    expect(defs.grasping).toMatchObject({ status: "pending", pending: ["filesystem"] });
    expect(defs.loner).toMatchObject({
      status: "enabled",
      model: "haiku",
      warnings: [expect.stringContaining("Notes/Style")],
    });

    vault.write("assistant", "HISTORY", { tags });
    await expect.poll(() => vault.replies("assistant")).toEqual(["An old answer", expect.stringContaining("fig")]);
    expect(tandem.model.calls.at(-1).json).toMatch(/Be kind.*Sign with a wave/);
    expect((await tandem.messages("assistant")).map(({ text }) => text).slice(0, 3)).toEqual([
      "An old question",
      "An old answer",
      "HISTORY",
    ]);
    await expect.poll(() => vault.store.need(note.id).metadata).toMatchObject({ session, turn_count: "8" });
    expect(await tandem.ask("desk", { text: "HISTORY", subject: "Order 42" })).toContain("It is blue.");
    expect(tandem.model.callsFor("Never answered")).toEqual([]);
    expect(Object.values(await importInto(tandem)).filter((said) => !said.startsWith("unchanged"))).toEqual([]);
  },
);

slowTest(
  "what is broken is named and left, the rest comes, and a second import adds what has been mended",
  async () => {
    await using vault = await startRemoteVault();
    // The hub is down, and its file is broken.
    await using tandem = await startTandem({ start: false, env: { PARACHUTE_HUB_ORIGIN: vault.url } });
    writeFiles(tandem.home, { ".parachute/services.json": '{"services": [' });
    await tandem.start();
    await expect.poll(tandem.output).toMatch(/has left \S+services.json as it is/);
    await tandem.define({ name: "mine" });
    expect((await tandem.request("POST", "/api/import/original")).body.error).toContain("has left no state");
    const original = originalOf(tandem);
    const spec = (name, more) => ({ name, backend: "programmatic", channels: [name], ...more });
    const { id } = vault.define({ name: "far" });
    await original.converse("far", "The code word is pear.");
    await original.converse("homeless", "The code word is lime.");
    const [transcript] = globSync(join(original.folder, "sessions/far/home/.claude/projects/*/*.jsonl"));
    appendFileSync(transcript, '{"type":"user","mess');
    original.write({
      "agent-vaults.json": `\ufeff${JSON.stringify({ vaults: [{ vault: "notes", token: "admin-token" }] })}\r\n`,
      ".env": `PARACHUTE_VAULT_URL=${vault.url}\n`,
      "credentials.json": `{"claude": {"default": "${TOKEN}`,
      "channels.json": {
        channels: [
          { name: "fax", transport: "fax" },
          ...["sly", "mine", "homeless"].map((name) => ({ name, transport: "http-ui" })),
        ],
      },
      "sessions/far/spec.json": spec("far", { definition: id }),
      "sessions/mine/spec.json": spec("mine", { filesystem: "full" }),
      "sessions/homeless/spec.json": spec("homeless", { workspace: join(tandem.home, "missing") }),
      "sessions/sly/spec.json": spec("sly"),
      "sessions/sly/home/.claude/projects/p/other.txt": "",
    });
    writeFiles(tandem.home, { "private.jsonl": '{"parentUuid":null,"private":"words"}\n' });
    const link = join(original.folder, `sessions/sly/home/.claude/projects/p/${crypto.randomUUID()}.jsonl`);
    symlinkSync(join(tandem.home, "private.jsonl"), link);
    const files = original.snapshot();

    vault.fault = () => "fail";
    const first = await importInto(tandem);
    expect(first).toMatchObject({
      [join(original.folder, "credentials.json")]: expect.stringMatching(/^failed: It is not valid JSON/),
      [join(original.folder, "channels.json, entry 1")]: expect.stringContaining("must be vault, telegram or http-ui"),
      "agents in the vault notes": expect.stringMatching(/^failed/),
      "conversation of far in far": expect.stringContaining(`The last line of ${transcript} is cut off`),
      "agent mine": expect.stringMatching(/^kept/),
      "agent homeless": expect.stringMatching(/^failed: .*missing/),
      "channel homeless": expect.stringContaining("It needs the agent homeless"),
      "agent sly": expect.stringMatching(/^added/),
    });
    expect(Object.keys(first).join()).not.toContain("conversation of sly");
    expect(JSON.stringify(first)).not.toContain(TOKEN);
    expect(original.snapshot()).toEqual(files);
    expect(await tandem.ask("sly", "Hello")).toBe("echo: Hello");

    vault.fault = undefined;
    original.write({ "credentials.json": { env: { channels: { mine: { KEY: "of the old one" } } } } });
    mkdirSync(join(tandem.home, "missing"));
    expect(await importInto(tandem)).toMatchObject({
      "agent homeless": expect.stringMatching(/^added/),
      "channel homeless": expect.stringMatching(/^added/),
      "secret KEY of mine": expect.stringMatching(/^kept/),
      "agent far": expect.stringMatching(/^added/),
    });
    expect(await tandem.ask("far", "HISTORY")).toContain("pear");
    expect(await tandem.ask("homeless", "HISTORY")).toContain("lime");
    expect((await importInto(tandem, { overwrite: true }))["agent mine"]).toBe(
      "replaced: Its spec becomes a definition. As before, it reads the whole host.",
    );
  },
);
