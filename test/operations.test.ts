import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { create, entries, WriteEntry } from "tar";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { API_KEY } from "./support/model.ts";
import { slowTest } from "./support/slow-test.ts";
import { spawnTandem, startTandem } from "./support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem({ database: "sqlite", env: { TANDEM_LOG: "info" } });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const namesIn = (archive) => Array.fromAsync(entries(archive), ({ path }) => path);

describe("a backup", () => {
  let file: string;
  let cutShort: string;

  test("is made in mid-turn, and says that it holds the secret key", async () => {
    await tandem.define({ name: "keeper" });
    await tandem.api("POST", "/api/credentials/env", { name: "WORD", value: "a stored secret" });
    writeFileSync(join(tandem.home, "private"), "the owner's own");
    const files = [{ name: "a.txt", base64: btoa("attached") }];
    const make = `mkdir -p a/empty; echo 'echo kept' > a/run; chmod +x a/run; ln -s /usr/bin/env b; ln -s ${tandem.home} c; mkfifo d`;
    await tandem.ask("keeper", { text: `RUN ${make}`, files });
    const resume = tandem.model.pause("in mid-turn");
    cutShort = await tandem.send("keeper", "in mid-turn");
    await tandem.until(cutShort, "running");
    file = join(tandem.home, "copy.tar.gz");
    const { stdout } = await tandem.cli(["backup", file]);
    expect(stdout).toMatch(/It holds the secret key.*\nKeep it out of every folder/);
    resume();
  });

  test("brings back messages, files, secrets, sessions and workspaces elsewhere", async () => {
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect((await namesIn(readFileSync(file))).filter((name) => /private|daemon\.json/.test(name))).toEqual([]);

    await using other = await startTandem({ database: "sqlite", agents: [{ name: "former" }] });
    expect((await other.cli(["restore", file])).stderr).toMatch(/already running.*Stop it before you restore/);
    await other.stop();
    const ledger = join(other.dataDir, "writable-folders.json");
    writeFileSync(ledger, '["/granted/since"]');
    const { stdout, stderr } = await other.cli(["restore", file]);
    expect(stderr).toBe("");
    expect(JSON.parse(readFileSync(ledger, "utf8"))).toEqual(["/granted/since"]);
    expect(readdirSync(/is now in (\S+)\. /.exec(stdout)[1])).toContain("tandem.db");

    await other.start();
    expect((await other.outcome(cutShort)).replies).toMatchObject([{ text: "echo: in mid-turn" }]);
    expect(await other.ask("keeper", "HISTORY")).toContain("mkfifo");
    expect(await other.ask("keeper", "RUN a/run; ls a; readlink b; echo $WORD")).toBe(
      "result: kept\nempty\nrun\n/usr/bin/env\na stored secret",
    );
    const [{ files }] = await other.messages("keeper");
    expect(await other.api("GET", `/api/files/${files[0].id}`)).toBe("attached");
  });

  slowTest("has no secret key when it is asked to leave it out, or comes over HTTP", async () => {
    const made = JSON.parse((await tandem.cli(["backup", "--no-key", "--json"])).stdout);
    expect(made).toMatchObject({ hasSecretKey: false, skipped: [], file: expect.stringContaining(tandem.dataDir) });
    const { body } = await fetch(`${tandem.url}/api/backup`, { headers: { authorization: `Bearer ${tandem.token}` } });
    for (const names of [await namesIn(readFileSync(made.file)), await namesIn(body)]) {
      expect(names).toContain("tandem.db");
      expect(names).not.toContain("secret.key");
    }
  });

  test("is refused where an agent could read it, even by way of a link, and if forced has no secret key", async () => {
    const [site, link] = ["site", "link"].map((name) => join(tandem.home, name));
    mkdirSync(site);
    symlinkSync(site, link);
    await tandem.define({ name: "coder", workspace: site });
    expect(await tandem.cli(["backup", `${link}/new/`])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Nothing was written.*: coder\. .*--force/),
    });
    const remote = { ...tandem.env, TANDEM_URL: tandem.url, TANDEM_TOKEN: tandem.token };
    expect((await spawnTandem(remote, ["backup", site]).ended).stderr).toContain("Nothing was written");
    await tandem.cli(["person", "add", "Ada"]);
    const { stderr } = await tandem.cli(["person", "rm", "Ada", "--export", `${site}/ada.tar.gz`, "--yes"]);
    expect(stderr).toContain("Nothing was written");
    expect(readdirSync(site)).toEqual([]);
    const { stdout } = await tandem.cli(["backup", "--json", "--force", `${link}/new/`]);
    expect(await namesIn(readFileSync(JSON.parse(stdout).file))).not.toContain("secret.key");
  });

  slowTest("says where `backups` leads, if that is not there", async () => {
    await using other = await startTandem({ database: "sqlite", start: false });
    await other.cli(["restore", file]);
    rmSync(join(other.dataDir, "backups"), { recursive: true });
    symlinkSync("/no/such/disk", join(other.dataDir, "backups"));
    expect((await other.cli(["backup"])).stderr).toContain("is a link to /no/such/disk, which is not there. Mount");
  });

  slowTest("names a part of the data folder that is a link, and can still be restored", async () => {
    await using other = await startTandem({ database: "sqlite", start: false });
    await other.cli(["restore", file]);
    for (const name of ["agents", "secret.key"]) {
      renameSync(join(other.dataDir, name), join(other.home, name));
      symlinkSync(join(other.home, name), join(other.dataDir, name));
    }
    const made = JSON.parse((await other.cli(["backup", "--json"])).stdout);
    expect(made).toMatchObject({ hasSecretKey: false, skipped: ["agents"] });
    expect(await other.cli(["restore", made.file])).toMatchObject({ code: 0, stderr: "" });
  });

  slowTest("changes nothing if it is cut off, or has a link that leads out", async () => {
    await using other = await startTandem({ database: "sqlite", start: false });
    const [short, crafted] = [join(other.home, "short.tar.gz"), join(other.home, "crafted.tar")];
    writeFileSync(short, readFileSync(file).subarray(0, -200));
    const link = (path, linkpath) => new WriteEntry({ path, linkpath, type: "SymbolicLink" });
    await create({ file: crafted }, [
      entries(readFileSync(file)),
      link("agents/out", other.home),
      link("agents/out/planted", "/"),
    ]);
    for (const bad of [short, crafted]) {
      expect(await other.cli(["restore", bad])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("Nothing has changed"),
      });
    }
    expect(readdirSync(other.home)).not.toContain("planted");
    expect(readdirSync(other.dataDir, { recursive: true }).sort()).toEqual(["backups", "daemon.lock"]);
  });
});

slowTest("old timelines and sessions are removed, and the conversation goes on from a recap", async () => {
  await tandem.define({ name: "elder", mode: "multi-threaded" });
  const [old, recent] = [await tandem.send("elder", "long ago"), await tandem.send("elder", "today")];
  const { threadId } = (await tandem.outcome(old)).message;
  await tandem.idle();
  // What is dated before the latest pass, though written after it, is taken for the work of a wrong clock.
  await tandem.settings({});
  await expect
    .poll(() => tandem.sql("select due_at from work where lane = 'retention:daily'")[0].due_at)
    .not.toMatch(/^1970/);
  const then = new Date(Date.now() - 100 * 24 * 3600_000).toISOString();
  await tandem.sql("update events set at = ? where message_id = ?", then, old);
  await tandem.sql("update threads set last_turn_at = ? where id = ?", then, threadId);
  const withSessions =
    "select distinct thread_id from checkpoints join threads on id = thread_id where channel = 'elder'";

  await tandem.settings({ keepEventsDays: 99 });
  await expect.poll(async () => (await tandem.timeline(old)).timeline).toHaveLength(1);
  expect(await tandem.sql(withSessions)).toHaveLength(2);
  await tandem.settings({ keepSessionsDays: 99 });
  await expect
    .poll(() => tandem.sql(withSessions))
    .toEqual([{ thread_id: (await tandem.timeline(recent)).message.threadId }]);
  expect((await tandem.timeline(recent)).timeline.length).toBeGreaterThan(2);

  expect(await tandem.ask("elder", { threadId, text: "HISTORY" })).toMatch(/last messages.*long ago/);
  expect(await tandem.notices("elder")).toEqual([expect.stringContaining("after a long silence")]);
});

slowTest("the metrics count turns, spend and what waits, and the log has neither secrets nor text", async () => {
  await tandem.define({ name: "counted" });
  await tandem.define({ name: "stuck", credentialRef: "missing" });
  await tandem.ask("counted", "RUN echo confidential $WORD");
  await tandem.outcome(await tandem.send("counted", "FAIL 400\nconfidential"));
  await tandem.until(await tandem.send("stuck", "confidential"), "held");

  const lines = (await tandem.api("GET", "/metrics")).split("\n");
  expect(lines).toContain('tandem_turns_total{agent="counted",outcome="answered"} 1');
  expect(lines).toContain('tandem_open_messages{state="held"} 1');
  expect(lines).toContainEqual(expect.stringMatching(/^tandem_spend_today_usd\{agent="counted"\} 0\.\d+/));

  const { stderr } = await tandem.stop();
  const log = stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(log).toContainEqual(expect.objectContaining({ msg: "turn ended", agent: "counted" }));
  for (const secret of ["confidential", "a stored secret", API_KEY, tandem.token]) expect(stderr).not.toContain(secret);
});
