import {
  existsSync,
  globSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { mkdtempDisposable, open } from "node:fs/promises";
import { join } from "node:path";
import { entries } from "tar";
import { expect, test } from "vitest";
import { clockOf, DAY, FAKE_CLOCK, MINUTE } from "./support/clock.ts";
import { poll } from "./support/poll.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { addBot } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

const namesIn = (file) => Array.fromAsync(entries(readFileSync(file)), ({ path }) => path);

slowTest(
  "backups are made daily, damage is noticed and displaces none, and a start without a sound database names the latest",
  async () => {
    await using tandem = await startTandem({ database: "sqlite", ...FAKE_CLOCK });
    const clock = clockOf(tandem);
    const [folder, database] = [join(tandem.dataDir, "backups"), join(tandem.dataDir, "tandem.db")];
    const numbers = () => readdirSync(folder).map((name) => name.split("-")[1]);
    await tandem.settings({ keepBackups: 2 });
    await tandem.api("POST", "/vault/default/api/notes", { content: "Kept", tags: ["mine"] });
    expect(existsSync(folder)).toBe(false);
    for (const [ms, kept] of [
      [11 * MINUTE, ["1"]],
      [DAY, ["1", "2"]],
      [DAY, ["2", "3"]],
    ]) {
      await clock.pass(ms);
      await poll(numbers).toEqual(kept);
    }
    const [{ file: latest }] = (await tandem.api("GET", "/api/backups")).backups;
    expect(latest).toContain("daily-3-");
    expect((await namesIn(latest)).filter((name) => /^(backups|tandem\.db|secret)/.test(name))).toEqual([
      "tandem.db",
      "secret.key",
    ]);

    // The daemon seldom reads this table, and goes on as if all were well.
    const [{ rootpage }] = tandem.sql("select rootpage from sqlite_schema where name = 'approvals'");
    tandem.sql("pragma wal_checkpoint(truncate)");
    {
      await using file = await open(database, "r+");
      await file.write(Buffer.alloc(4096, 0xff), 0, 4096, (rootpage - 1) * 4096);
    }
    await clock.pass(DAY);
    await poll(() => tandem.request("GET", "/health", undefined, null)).toMatchObject({
      status: 503,
      body: { code: "database_damaged" },
    });
    await poll(tandem.output).toContain("the daily backup failed");
    expect(numbers()).toEqual(["2", "3"]);
    expect(await tandem.cli(["doctor"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/is damaged.*tandem restore \S+daily-3-/s),
    });
    expect((await tandem.request("GET", "/api/backup")).status).toBe(503);

    await tandem.stop();
    const refusal = (fault) => new RegExp(`tandem.db is ${fault}.*tandem restore ${latest}`);
    await expect(tandem.start()).rejects.toThrow(refusal("damaged"));
    truncateSync(database);
    await expect(tandem.start()).rejects.toThrow(refusal("empty"));
    expect(statSync(database).size).toBe(0);
    rmSync(database);
    await expect(tandem.start()).rejects.toThrow(refusal("missing"));
    expect((await tandem.cli(["token", "list"])).stderr).toMatch(refusal("missing"));
    expect((await tandem.cli(["backup"])).stderr).toMatch(refusal("missing"));

    expect(await tandem.cli(["restore", latest])).toMatchObject({ code: 0, stderr: "" });
    await tandem.start();
    expect(await tandem.notes("tag=mine")).toMatchObject([{ content: "Kept" }]);
    rmSync(database);
    expect((await tandem.request("GET", "/health")).status).toBe(503);

    // What is written after the file has been deleted under the daemon comes back too.
    await tandem.api("POST", "/vault/default/api/notes", { content: "Later", tags: ["mine"] });
    await tandem.stop();
    const [, rescued] = /tandem restore (\S+rescued-\w+\.db)/.exec((await tandem.cli(["doctor"])).stdout);
    expect(await tandem.cli(["restore", rescued])).toMatchObject({ code: 0, stderr: "" });
    await tandem.start();
    expect(await tandem.notes("search=later")).toMatchObject([{ content: "Later" }]);
  },
);

slowTest("backups in a folder that is a link are hidden from agents, have the key, and can be restored", async () => {
  await using tandem = await startTandem({ database: "sqlite", ...FAKE_CLOCK });
  await using otherDisk = await mkdtempDisposable("/dev/shm/tandem-");
  const [site, backups] = [otherDisk.path, join(otherDisk.path, "backups")];
  mkdirSync(backups);
  writeFileSync(join(backups, "earlier"), "");
  await tandem.define({ name: "coder", mounts: [{ hostPath: site, mountPath: "/site", mode: "rw" }] });
  const look = "RUN ln -sf /usr/bin/env link; find /site";
  expect(await tandem.ask("coder", look)).toContain("/site/backups/earlier");

  symlinkSync(backups, join(tandem.dataDir, "backups"));
  await clockOf(tandem).pass(11 * MINUTE);
  const made = () => globSync(join(backups, "daily-1-*"));
  await poll(made).toHaveLength(1);
  expect(await namesIn(made()[0])).toContain("secret.key");
  expect(await tandem.cli(["backup"])).toMatchObject({ code: 0, stderr: "" });
  expect(await tandem.ask("coder", look)).toBe("result: /site\n/site/backups");

  await tandem.stop();
  expect(await tandem.cli(["restore", made()[0]])).toMatchObject({ code: 0, stderr: "" });
  await tandem.start();
  expect(await tandem.ask("coder", "RUN readlink link")).toBe("result: /usr/bin/env");
});

test("a node notices a PostgreSQL database that has been emptied, and refuses to start on it", async () => {
  await using tandem = await startTandem({ database: "postgres" });
  tandem.sql("drop schema public cascade");
  tandem.sql("create schema public");
  await poll(() => tandem.request("GET", "/health", undefined, null)).toMatchObject({ status: 503 });
  expect(await tandem.cli(["doctor"])).toMatchObject({ code: 1, stdout: expect.stringContaining("tandem restore") });
  await tandem.stop();
  await expect(tandem.start()).rejects.toThrow(/is empty.*tandem restore/);
});

slowTest(
  "what needs a secret waits while its key is away, and goes on once a backup's passphrase has brought that back",
  async () => {
    using telegram = await startTelegram();
    await using tandem = await startTandem({ database: "sqlite" });
    const { name, owner, status, settled } = await addBot({ tandem, telegram });
    const otherMcps = [{ name: "tickets", url: `${tandem.model.url}/mcp` }];
    const agents = [await tandem.define({ name: "payer" }), await tandem.define({ name: "caller", otherMcps })];
    await tandem.api("POST", "/api/credentials/claude/payer", { token: "sk-ant-api03-its-own" });
    await tandem.api("POST", "/api/credentials/mcp", { channel: "caller", name: "tickets", token: "for-tickets" });
    await settled();
    await tandem.stop();
    const [file, keyFile] = [join(tandem.home, "copy.tar.gz"), join(tandem.dataDir, "secret.key")];
    const key = readFileSync(keyFile, "utf8");
    expect((await tandem.cli(["backup", "--passphrase", file], "short")).stderr).toContain("12");
    expect((await tandem.cli(["backup", "--passphrase", file], "a long passphrase\n")).stdout).toContain(
      "under your passphrase",
    );
    expect(await namesIn(file)).not.toContain("secret.key");

    writeFileSync(keyFile, "");
    expect((await tandem.cli(["backup", "--passphrase"], "a long passphrase\n")).stderr).toContain(
      "There is no key in",
    );
    await tandem.start();
    expect(readdirSync(tandem.dataDir)).toContainEqual(expect.stringMatching(/^secret\.key\.damaged-/));
    expect(tandem.output()).toContain("The key of 3 stored secrets is missing");
    for (const [agent, secret] of [
      ["payer", "model credential payer"],
      ["caller", "MCP server tickets"],
    ]) {
      const id = await tandem.send(agent, "hello");
      await tandem.until(id, "held");
      expect((await tandem.timeline(id)).message.reason).toContain(`${secret} cannot be read`);
    }
    expect(tandem.model.calls).toEqual([]);
    expect(await status()).toContain(`fail: The token of the channel ${name} cannot be read`);
    const { findings } = await tandem.api("GET", "/api/doctor");
    expect(findings.filter(({ check }) => check === "secret")).toHaveLength(3);

    // Neither renaming, even twice, nor archiving can seal a secret again while its key is away.
    const [payer, caller] = agents.map(({ noteId }) => noteId);
    for (const name of ["buyer", "spender"])
      await tandem.api("PATCH", `/api/agent-defs/${payer}`, { metadata: { name } });
    await tandem.api("DELETE", `/vault/default/api/notes/${caller}`);
    await tandem.define({ name: "caller" });
    await tandem.stop();
    writeFileSync(keyFile, key);
    await tandem.start();
    expect((await tandem.api("GET", "/api/credentials/unreadable")).secrets).toEqual([]);
    await poll(() => tandem.replies("spender")).toContain("echo: hello");
    expect(tandem.model.calls.at(-1).headers["x-api-key"]).toBe("sk-ant-api03-its-own");

    await tandem.stop();
    owner.write("sent meanwhile");
    writeFileSync(keyFile, "ab".repeat(32));
    expect(await tandem.cli(["restore", file], "a long passphrase\n")).toMatchObject({ code: 0, stderr: "" });
    expect(readFileSync(keyFile, "utf8")).toBe(key);
    await tandem.start();
    // The chat is also alerted to the two holds above, if they went unread for long enough.
    const isAlert = (text) => /^Messages to \S+ are held\./.test(text);
    await poll(() => owner.texts().filter((text) => !isAlert(text))).toEqual(["echo: sent meanwhile"]);
  },
);
