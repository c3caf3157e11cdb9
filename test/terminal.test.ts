import { readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { API_KEY } from "./support/model.ts";
import { descendantsOf, survivorsOf } from "./support/processes.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { connect } from "./support/terminal.ts";

const SHELL = "/terminal/scout?mode=shell";

describe.each(["bubblewrap", "sandbox-runtime"])("a shell under %s", (backend) => {
  test("is a real terminal with the agent's reach and no more, and dies with the daemon", async () => {
    await using tandem = await startTandem({ agents: [{ name: "scout" }], env: { TANDEM_SANDBOX: backend } });
    const canary = join(tandem.home, "private.txt");
    writeFileSync(canary, "not for agents");
    await tandem.api("POST", "/api/credentials/env", { channel: "scout", name: "MY_TOKEN", value: "s3cret" });
    await tandem.ask("scout", "RUN echo by a turn > made.txt; echo at home > ~/kept.txt");

    using shell = await connect(tandem, `${SHELL}&cols=101&rows=31`);
    expect(await shell.run("cat made.txt ~/kept.txt; echo $MY_TOKEN é")).toBe("by a turn\nat home\ns3cret é");
    expect(await shell.run(`cat ${canary} ${tandem.dataDir}/daemon.json 2>/dev/null | wc -c`)).toBe("0");
    expect(await shell.run("env")).not.toContain(API_KEY);
    // The one pty is the sandbox's own, and the shell has nothing else open.
    expect(await shell.run("tty; echo /dev/pts/*; ls /proc/$$/fd | xargs")).toBe(
      "/dev/pts/0\n/dev/pts/0 /dev/pts/ptmx\n0 1 2 255",
    );
    expect(await shell.run("stty size")).toBe("31 101");
    shell.control({ type: "resize", cols: 300, rows: 20 });
    expect(await shell.run("stty size")).toBe("20 300");

    const call = JSON.stringify({ model: "claude-x", max_tokens: 9, messages: [{ role: "user", content: "hi" }] });
    expect(await shell.run(`curl -sS $ANTHROPIC_BASE_URL/v1/messages -d '${call}'`)).toContain("echo: hi");
    expect(tandem.sql("select agent from spend where model = 'claude-x'")).toEqual([{ agent: "scout" }]);

    shell.type("(echo sleeping $((1+1)); exec sleep 600)\r");
    await shell.shows("sleeping 2");
    shell.type("\x03");
    await shell.shows("^C");
    await shell.run("(setsid nohup sleep 601 &>/dev/null &)");
    const started = () => descendantsOf(tandem.pid);
    await expect.poll(() => started().map(({ command }) => command)).toContain("sleep 601");
    const processes = started();
    await tandem.stop("SIGKILL");
    await expect.poll(() => survivorsOf(processes)).toEqual([]);
  });
});

describe("terminals", () => {
  let tandem: Awaited<ReturnType<typeof startTandem>>;
  const listed = async () => (await tandem.api("GET", "/api/terminals")).terminals;
  const refusal = (path, headers) => connect(tandem, path, headers).catch((error) => error);

  beforeAll(async () => {
    tandem = await startTandem({ agents: [{ name: "scout" }] });
    return () => tandem[Symbol.asyncDispose]();
  });
  afterEach(async () => {
    await Promise.all((await listed()).map(({ id }) => tandem.request("DELETE", `/api/terminals/${id}`)));
  });
  afterAll(() => expect(tandem.output()).not.toContain('"level":50'));

  test("only the owner gets one, from Tandem's own pages", async () => {
    const bearer = { authorization: `Bearer ${tandem.token}` };
    const lesser = await tandem.mint("agent:read agent:send agent:write");
    expect(await refusal(SHELL, {})).toMatchObject({ status: 401 });
    expect(await refusal("/terminal/nobody?token=wrong%0A%E2%82%AC", {})).toMatchObject({ status: 401 });
    expect(await refusal(`${SHELL}&token=${lesser}`, {})).toMatchObject({ status: 403, code: "insufficient_scope" });
    expect(await refusal(SHELL, { ...bearer, origin: "http://other.test" })).toMatchObject({
      code: "forbidden_origin",
    });
    expect(await refusal(SHELL, { ...bearer, host: "other.test" })).toMatchObject({ code: "forbidden_host" });
    expect((await tandem.request("POST", "/api/terminals", { agent: "scout" }, lesser)).status).toBe(403);
    expect(await listed()).toEqual([]);
  });

  test("bad input is refused with its cause, and the terminal goes on", async () => {
    expect(await refusal("/terminal/nobody")).toMatchObject({ status: 404, code: "unknown_agent" });
    expect((await refusal("/terminal/scout?mode=root")).error).toContain('"mode" must be one of');
    expect((await refusal(`${SHELL}&cols=0`)).error).toContain('"cols"');
    expect((await refusal("/terminal/scout?id=gone")).error).toContain("has ended");
    expect((await refusal("/terminal/assistant?mode=take-over")).error).toContain("no thread yet");
    using shell = await connect(tandem, SHELL);
    shell.control({ type: "resize", cols: -1, rows: 1e9 });
    shell.socket.send("echo as text $((2+3))\r");
    await shell.shows("as text 5");
    expect(shell.errors()).toEqual([expect.stringContaining('"cols" must be at least 1')]);
    shell.type("exit 7\r");
    expect(await shell.ended()).toBe("The shell has ended with status 7.");
  });

  test("a request that offers another upgrade is served as usual", async () => {
    const headers = { connection: "upgrade", upgrade: "h2c" };
    const response = await new Promise((resolve) => get(`${tandem.url}/health`, { headers }, resolve));
    expect(response.resume().statusCode).toBe(200);
  });

  test("a viewer is cut off when its token is revoked", async () => {
    const { id, token } = await tandem.api("POST", "/api/tokens", { scope: "agent:admin" });
    using shell = await connect(tandem, `/agent${SHELL}&token=${token}`, {});
    expect(await shell.run("echo in")).toBe("in");
    await tandem.api("DELETE", `/api/tokens/${id}`);
    expect(await shell.closed).toBe(1008);
    expect(shell.errors()).toEqual([expect.stringContaining("no longer valid")]);
  });

  test("a viewer that comes back gets the same shell and the end of its output", async () => {
    using first = await connect(tandem, SHELL);
    await first.run(String.raw`kept=yes; printf '\e[?1h'; seq 60000`);
    first.socket.terminate();
    using second = await connect(tandem, `/terminal/scout?id=${first.info().id}`);
    expect(second.raw).toContain("\x1b[?1h");
    expect(second.text()).toMatch(/^\d{5}\r\n.*\n60000\r\n/s);
    expect(second.raw.length).toBeLessThan(257 * 1024);
    expect(await second.run("echo $kept")).toBe("yes");
  });

  slowTest("a viewer that falls behind holds the program back, and misses nothing", async () => {
    using shell = await connect(tandem, SHELL);
    await shell.run("true");
    shell.control({ type: "flow", paused: true });
    shell.type("seq 200000\r");
    const seq = () => descendantsOf(tandem.pid).find(({ command }) => command === "seq 200000");
    await expect.poll(seq).toBeDefined();
    const written = () => readFileSync(`/proc/${seq().pid}/io`, "utf8");
    const seen = [];
    await expect.poll(() => seen.push(written()) > 8 && seen.at(-1) === seen.at(-8)).toBe(true);
    // One read of the pipe may have been on its way.
    expect(shell.raw.length).toBeLessThan(128 * 1024);
    shell.control({ type: "flow", paused: false });
    await expect.poll(() => shell.raw.slice(-200)).toContain("199999\r\n200000\r\n");
    expect(shell.text().match(/^\d+$/gm)).toHaveLength(200_000);
  });

  slowTest("keys that the program does not read are refused past a limit", async () => {
    using shell = await connect(tandem, SHELL);
    shell.type("stty raw -echo; echo deaf $((1+1)); sleep 600\r");
    await shell.shows("deaf 2");
    for (let sent = 0; sent < 5; sent++) shell.type("x".repeat(1_000_000));
    await expect.poll(shell.errors).toContainEqual(expect.stringContaining("not reading"));
  });

  slowTest("one ends by itself after its last viewer has left, and there is a cap", async () => {
    using shell = await connect(tandem, `${SHELL}&keepSeconds=2`);
    await shell.run("(sleep 602 &)");
    const inside = descendantsOf(tandem.pid).filter(({ command }) =>
      /^(sleep 602|bash --norc --noprofile)$/.test(command),
    );
    for (let more = 0; more < 7; more++) await tandem.api("POST", "/api/terminals", { agent: "scout", mode: "shell" });
    expect(await refusal(SHELL)).toMatchObject({ status: 429, code: "limit_reached" });
    shell.socket.close();
    await expect.poll(listed).toHaveLength(7);
    expect(inside).not.toEqual([]);
    expect(survivorsOf(inside)).toEqual([]);
  });

  slowTest("one ends when its agent is changed or removed", async () => {
    const { noteId } = await tandem.define({ name: "brief" });
    using before = await connect(tandem, "/terminal/brief?mode=shell");
    await before.reaches("open");
    await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { systemPrompt: "Changed." });
    expect(await before.ended()).toContain("The agent was changed");
    using after = await connect(tandem, "/terminal/brief?mode=shell");
    await after.reaches("open");
    await tandem.api("DELETE", `/api/agent-defs/${noteId}`);
    expect(await after.ended()).toBe("The agent was removed.");
  });

  slowTest("a watcher sees what the turn has done and goes on to do, harmlessly, and cannot type", async () => {
    const release = Promise.withResolvers();
    tandem.model.direct = (call) => (call.afterTool ? release.promise : undefined);
    const id = await tandem.send("scout", String.raw`RUN printf 'got %d\a\rover' 42`);
    await expect
      .poll(async () => (await tandem.timeline(id)).timeline.map(({ kind }) => kind))
      .toContain("tool_result");
    using watcher = await connect(tandem, "/terminal/scout");
    await watcher.shows("→ Bash");
    await watcher.shows("got 42");
    release.resolve(undefined);
    await watcher.shows("result: got 42");
    await tandem.ask("scout", "SAY \x1b]52;c;eA==\x07\x1b[2J\x9b\u202edone");
    await watcher.shows("␛]52;c;eA==␇␛[2J\ufffd\ufffddone\n[answered]");
    expect(watcher.raw.match(/\p{Cc}(?<![\r\n])(?!\[\d+m)/gu)).toBeNull();
    watcher.type("x");
    await expect.poll(watcher.errors).toEqual([expect.stringContaining("only watches")]);
  });
});
