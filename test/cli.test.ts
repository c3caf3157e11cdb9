import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { say } from "../src/demo/moves.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { spawnTandem, startTandem } from "./support/tandem.ts";

const nextTandem = reuseTandem();
const oneLine = (words, code = 1) => ({
  code,
  stdout: "",
  stderr: expect.stringMatching(new RegExp(`^tandem: [^\\n]*${words}[^\\n]*\\n$`)),
});

test("the demo runs the real CLI against its own model, says so, and keeps apart", async () => {
  await using tandem = await startTandem({ args: ["--demo"] });
  const asked = await tandem.cli(["ask", "--demo", "assistant", "RUN uname -n"]);
  expect(asked).toMatchObject({
    code: 0,
    stdout: "result: sandbox\n",
    stderr: expect.stringMatching(/demo.*→ Bash uname -n\n/s),
  });
  const tour = await tandem.cli(["ask", "--demo", "assistant", "hello"]);
  expect(tour.stdout).toMatch(/^Hello! .*\n\nI am on Linux, in \/tandem\/workspace\. .*\n\nWhat to try next:/);
  await tandem.idle();
  expect((await tandem.notes("tag=agent/message/outbound")).map(({ content }) => `${content}\n`)).toContain(
    tour.stdout,
  );
  expect(tandem.output()).toContain("This is the demo");
  expect(tandem.model.calls).toEqual([]);
  expect(await tandem.cli(["ask", "assistant", "hi"])).toMatchObject(oneLine("not running.*--demo", 3));
  for (const file of ["daemon.json", "secret.key", "tandem.db"])
    expect(statSync(join(tandem.dataDir, file)).mode & 0o777).toBe(0o600);
});

slowTest("ask reads stdin, prints the reply as it comes, and exits 0 only on a reply", async () => {
  const tandem = await nextTandem();
  expect(await tandem.cli(["ask", "assistant", "-"], "two\nlines")).toMatchObject({
    code: 0,
    stdout: "echo: two\nlines\n",
  });
  expect(await tandem.cli(["ask", "assistant", "FAIL 404"])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("The message failed: "),
  });
  expect(await tandem.cli(["ask", "assistant", "- buy milk"])).toMatchObject({ code: 0, stdout: "echo: - buy milk\n" });
  expect(await tandem.cli(["ask", "--jsno", "assistant", "hi"])).toMatchObject(oneLine("no option --jsno", 2));
  expect(await tandem.cli(["ask", "assistant", "hi", "--subjct", "x"])).toMatchObject(oneLine("no option --subjct", 2));
  expect(await tandem.cli(["ask", "nobody", "hi"])).toMatchObject(oneLine("nobody"));

  const dripping = spawnTandem(tandem.env, ["ask", "assistant", "DRIP 100000 50"]);
  await expect.poll(() => dripping.output.stdout).toContain("w0 w1");
  await tandem.api("POST", "/api/channels/assistant/stop");
  expect(await dripping.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("stopped") });
});

slowTest("ask outlasts a crash of the daemon", async () => {
  const tandem = await nextTandem();
  tandem.model.direct = () => say("cut off", { wordGapMs: 600_000 });
  const asked = spawnTandem(tandem.env, ["ask", "assistant", "hi"]);
  await expect.poll(() => asked.output.stdout).toBe("cut");
  tandem.model.direct = undefined;
  await tandem.restart("SIGKILL");
  expect(await asked.ended).toMatchObject({ code: 0, stdout: "cut\necho: hi\n" });
});

slowTest("a second daemon, a taken port and a bad variable each get one clear message", async () => {
  const tandem = await nextTandem();
  const serve = (env) => spawnTandem({ ...tandem.env, ...env }, []).ended;
  expect(await serve({})).toMatchObject(oneLine(`already running.*process ${tandem.pid}`));
  expect(await serve({ PARACHUTE_HOME: join(tandem.home, "other"), PORT: new URL(tandem.url).port })).toMatchObject(
    oneLine("is taken"),
  );
  expect(await serve({ TANDEM_SANDBOX: "off" })).toMatchObject(oneLine('"TANDEM_SANDBOX" must be one of'));
  expect(await tandem.cli(["agent", "add"])).toMatchObject(oneLine("See `tandem agent add --help`", 2));
  expect(await tandem.cli(["agnet"])).toMatchObject(oneLine('no command "agnet". Did you mean `tandem agent`', 2));
  expect(await tandem.cli(["ls"])).toMatchObject(oneLine('no command "ls". `tandem --help` lists them', 2));
  expect((await tandem.cli(["doctor"])).stdout).toMatch(/✓ sandbox .*✓ claude .*✓ credential .*✓ database .*✓ port /s);
});

slowTest("token, login and doctor work while the daemon is stopped, and a newer database is refused", async () => {
  await using tandem = await startTandem({ database: "sqlite", start: false, env: { TANDEM_API_KEY: undefined } });
  expect(await tandem.cli(["doctor"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/✗ credential.*\n.*Fix: Run `tandem login`/),
  });
  const { stdout } = await tandem.cli(["token", "--scope", "agent:read agent:send", "--ttl", "1h"]);
  expect(stdout).toMatch(/^\S+\n$/);
  await tandem.cli(["login"], "sk-ant-api03-made-up");
  await tandem.start();
  await tandem.api("POST", "/api/channels/assistant/send", { text: "hi" }, stdout.trim());
  await expect.poll(() => tandem.replies("assistant")).toEqual(["echo: hi"]);

  await tandem.stop();
  tandem.sql("insert into migrations values (999, '')");
  expect(await tandem.cli([])).toMatchObject(oneLine("newer Tandem"));
});
