import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { poll } from "../support/poll.ts";
import { withPrograms } from "../support/pty.ts";
import { scratchFolder } from "../support/scratch.ts";
import { shareTandem, WAIT } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";
import { spawnTandem, startTandem } from "../support/tandem.ts";

const shared = shareTandem();
const NOT_SENT = "stdin is not sent";

/** Its stdin stays open, and is never written to. */
async function sh(script) {
  const { env, home } = shared.tandem;
  const child = spawn("sh", ["-c", script], { env: withPrograms(env), cwd: home });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return { stdout, stderr, code };
}

/** Another machine, with a home of its own. */
function elsewhere(variables) {
  const home = scratchFolder();
  const env = {
    PATH: process.env.PATH,
    HOME: home.path,
    TZ: "Asia/Tokyo",
    TANDEM_URL: shared.tandem.url,
    ...variables,
  };
  return {
    home: home.path,
    env,
    cli: (words, input) => spawnTandem(env, words, { input }).ended,
    [Symbol.dispose]: () => home[Symbol.dispose](),
  };
}

describe("ask", () => {
  test("adds piped input to the text, and leaves a loop's input to the loop", async () => {
    const { name } = await shared.addAgent();
    expect(await sh(`echo log | tandem ask ${name} 'summarise:' -`)).toEqual({
      code: 0,
      stdout: "echo: summarise:\n\nlog\n",
      stderr: "",
    });
    const loop = await sh(`printf 'a\\nb\\n' | while read -r line; do tandem ask ${name} "$line"; done`);
    expect(loop.stdout).toBe("echo: a\necho: b\n");
    expect(loop.stderr).toContain(NOT_SENT);
  });

  slowTest("never waits for stdin, and warns only where input may be meant", async () => {
    const { name } = await shared.addAgent();
    const ask = `tandem ask ${name} --no-wait hi`;
    for (const [script, warns] of [
      [ask, false],
      [`${ask} </dev/null`, false],
      [`true | ${ask}`, false],
      [`echo a >list; while read -r _; do ${ask}; done <list`, false],
      [`${ask} <list`, true],
      [`mkfifo open; ${ask} <>open`, true],
    ]) {
      const { code, stderr } = await sh(script);
      expect([script, code, stderr.includes(NOT_SENT)]).toEqual([script, 0, warns]);
    }
    await sh(`(sleep 2; echo late) | ${ask} --file -`);
    expect((await shared.tandem.messages(name)).flatMap(({ files = [] }) => files)).toMatchObject([{ size: 5 }]);
    expect(await sh(`yes | tandem ask ${name} -`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--file -"),
    });
  });

  test("gives JSON, leaves at once or after a time, and warns of an idle subject", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const asked = await tandem.cli(["ask", agent.name, "--json", "--subject", "tea", "hi"]);
    expect(JSON.parse(asked.stdout)).toMatchObject({ direction: "outbound", text: "echo: hi" });
    expect(asked).toMatchObject({ code: 0, stderr: expect.stringContaining("--subject has no effect") });

    const left = await tandem.cli(["ask", agent.name, "--no-wait", `RUN ${WAIT}`]);
    const late = await tandem.cli(["ask", agent.name, "--timeout", "2", "--json", "next"]);
    expect([left.code, late.code]).toEqual([0, 4]);
    await agent.release();
    await tandem.until(left.stdout.trim(), "answered");
    await tandem.until(JSON.parse(late.stdout).id, "answered");
  });

  test("exits 1 on a hold, which status then reports with 4", async () => {
    const { tandem } = shared;
    const { name } = await shared.addAgent({ dailyBudgetUsd: 0, mode: "multi-threaded" });
    const asked = await tandem.cli(["ask", name, "--json", "--subject", "tea", "hi"]);
    expect(asked).toMatchObject({ code: 1, stderr: expect.not.stringContaining("--subject") });
    expect(JSON.parse(asked.stdout)).toMatchObject({ direction: "inbound", state: "held" });
    expect(await tandem.cli(["status"])).toMatchObject({
      code: 4,
      stdout: expect.stringMatching(`Held +1 in ${name}`),
    });
  });

  slowTest("exits 2 on a wrong command line, and sends nothing", async () => {
    const { name } = await shared.addAgent();
    for (const words of [[], ["hi", "--timeout", "soon"], ["hi", "--json", "--final"], ["--file", "-", "-"]])
      expect([words, (await shared.tandem.cli(["ask", name, ...words])).code]).toEqual([words, 2]);
    expect(await shared.tandem.messages(name)).toEqual([]);
  });
});

describe("TANDEM_URL", () => {
  test("points commands at another machine, in this one's time zone, and touches no state here", async () => {
    const { name } = await shared.addAgent();
    using here = elsewhere({ TANDEM_TOKEN: await shared.tandem.mint("agent:admin") });
    expect(await here.cli(["ask", name, "hi"])).toMatchObject({ code: 0, stdout: "echo: hi\n" });
    expect((await here.cli(["logs"])).stdout).toMatch(new RegExp(`GMT\\+9 +info +turn ended +agent=${name}`));
    expect((await here.cli(["token", "list"])).stdout).toMatch(/agent:admin .* GMT\+9/);
    expect(await here.cli([])).toMatchObject({ code: 2, stderr: expect.stringContaining("only on the machine") });
    expect(readdirSync(here.home)).toEqual([]);
  });

  test("never gets the token of this machine's daemon", async () => {
    const { env, model } = shared.tandem;
    expect(await spawnTandem({ ...env, TANDEM_URL: model.url }, ["status"]).ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("needs TANDEM_TOKEN"),
    });
  });

  slowTest("is obeyed or refused by each command that otherwise opens the state folder", async () => {
    const { tandem } = shared;
    using here = elsewhere({ TANDEM_TOKEN: await tandem.mint("agent:admin") });
    for (const line of [
      ...["serve", "worker", "move", "restore x", "secret forget-all --yes", "--demo status"],
      ...["service install", "service status", "service uninstall", "vault add notes --folder notes"],
    ])
      expect([line, (await here.cli(line.split(" "))).code]).toEqual([line, 2]);

    const token = (await here.cli(["token", "--scope", "agent:read", "--ttl", "1h"])).stdout.trim();
    expect((await tandem.request("GET", "/api/holds", undefined, token)).status).toBe(200);
    expect((await tandem.request("GET", "/api/logs", undefined, token)).status).toBe(403);
    expect(await here.cli(["login", "--name", "far"], "sk-ant-api03-made-up")).toMatchObject({ code: 0 });
    expect((await tandem.api("GET", "/api/credentials/claude")).channels).toContain("far");
    expect((await here.cli(["client", "--json"])).stdout).toBe("[]\n");
    expect((await here.cli(["open"])).stdout).toContain(`${tandem.url}/sign-in?code=`);
    expect((await here.cli(["doctor"])).stdout).toContain(tandem.url);
    expect(readdirSync(here.home)).toEqual([]);

    await using copy = await startTandem({ database: "sqlite", start: false });
    const file = join(here.home, "far.tar.gz");
    expect(await here.cli(["backup", "--passphrase", file], "a long passphrase")).toMatchObject({ code: 0 });
    expect(await copy.cli(["restore", file], "a long passphrase")).toMatchObject({ code: 0, stderr: "" });

    using limited = elsewhere({ TANDEM_TOKEN: token });
    expect((await limited.cli(["status"])).stdout).toContain("is running at");
    using wrong = elsewhere({ TANDEM_TOKEN: "wrong" });
    expect(await wrong.cli(["status"])).toMatchObject({ code: 1, stdout: "" });
    using gone = elsewhere({ TANDEM_URL: `${tandem.model.url}/nothing`, TANDEM_TOKEN: "any" });
    expect(await gone.cli(["doctor"])).toMatchObject({ code: 3, stdout: "" });
    expect(readdirSync(gone.home)).toEqual([]);
  });

  slowTest("and TANDEM_TOKEN stay out of a service", async () => {
    await using tandem = await startTandem({ start: false, env: { TANDEM_TOKEN: "mine" } });
    await tandem.cli(["service", "install", "--no-start"]);
    const kept = readFileSync(join(tandem.dataDir, "service.env"), "utf8");
    expect([kept.includes("TANDEM_API_KEY"), kept.includes("TANDEM_TOKEN")]).toEqual([true, false]);
  });
});

test("logs and status say why a start failed, and its repeats are logged once", async () => {
  await using tandem = await startTandem({ start: false, database: "sqlite" });
  mkdirSync(tandem.dataDir, { recursive: true });
  for (const _ of [1, 2]) await spawnTandem({ ...tandem.env, PORT: "abc" }, ["serve"]).ended;
  expect((await tandem.cli(["logs"])).stdout).toMatch(/^.* error +Tandem cannot run: "PORT" must .*\n$/);
  expect(await tandem.cli(["status"])).toMatchObject({ code: 3, stderr: expect.stringContaining('"PORT" must') });
});

slowTest("logs follows across a crash, and reads the log of a daemon that is stopped", async () => {
  await using tandem = await startTandem({ env: { TANDEM_LOG: "silent" } });
  const following = spawnTandem(tandem.env, ["logs", "--follow", "--json"]);
  using _ = { [Symbol.dispose]: () => following.child.kill() };
  const messages = () => following.output.stdout.match(/(?<="message":")[^"]+(?=","details)/g);
  await poll(messages).toContain("Tandem has started");
  await tandem.restart("SIGKILL");
  await tandem.stop();
  await poll(() => messages().filter((one) => one.startsWith("Tandem"))).toEqual([
    "Tandem has started",
    "Tandem has started",
    "Tandem is stopping",
  ]);
  expect((await tandem.cli(["logs"])).stdout).toContain("Tandem is stopping");
  expect(await tandem.cli(["status"])).toMatchObject({ code: 3 });
});
