import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, readdirSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { clockOf, DAY, FAKE_CLOCK, MINUTE } from "../support/clock.ts";
import { scratchFolder } from "../support/scratch.ts";
import { slowTest } from "../support/slow-test.ts";
import { startTandem } from "../support/tandem.ts";
import { isRoot } from "../support/users.ts";

/** A small file system, in a mount namespace that lasts until it is disposed of. */
async function smallDisk(megabytes = 24, inodes = 100_000) {
  const folder = scratchFolder();
  const script = `mount -t tmpfs -o size=${megabytes}m,nr_inodes=${inodes} tmpfs "$0" && echo mounted && exec cat`;
  const holder = spawn("unshare", [...(isRoot ? [] : ["--map-root-user"]), "--mount", "sh", "-c", script, folder.path]);
  await once(holder.stdout, "data");
  const filler = `/proc/${holder.pid}/root${folder.path}/filler`;
  return {
    path: folder.path,
    enter: ["nsenter", `--target=${holder.pid}`, "--mount", ...(isRoot ? [] : ["--user", "--preserve-credentials"])],
    fromOutside: `/proc/${holder.pid}/root${folder.path}`,
    fill: () => expect(() => appendFileSync(filler, Buffer.alloc(25 * 2 ** 20))).toThrow("ENOSPC"),
    free: () => rmSync(filler),
    [Symbol.dispose]() {
      holder.kill();
      folder[Symbol.dispose]();
    },
  };
}

slowTest(
  "a daily backup that would fill the disk is of the database alone, says so, and displaces no whole one",
  async () => {
    using disk = await smallDisk(76);
    const env = { PARACHUTE_AGENT_STATE_DIR: disk.path };
    await using tandem = await startTandem({ database: "sqlite", within: disk.enter, env, ...FAKE_CLOCK });
    const clock = clockOf(tandem);
    const made = () => tandem.output().split("the daily backup is made").length - 1;
    await tandem.settings({ keepBackups: 1 });
    await clock.pass(11 * MINUTE);
    await expect.poll(made).toBe(1);
    appendFileSync(`${disk.fromOutside}/tandem/large`, randomBytes(14 * 2 ** 20));
    await clock.pass(DAY);
    await expect.poll(made).toBe(2);
    const { findings } = await tandem.api("GET", "/api/backups");
    expect(findings.at(-1)).toMatchObject({ status: "warn", detail: expect.stringContaining("no room") });
    expect(readdirSync(`${disk.fromOutside}/tandem/backups`).join(" ")).toMatch(
      /^daily-1-\w+\.tar\.gz daily-2-\w+\.db$/,
    );
  },
);

test("a full disk refuses new messages, and those that were accepted are answered once there is room", async () => {
  using disk = await smallDisk();
  await using tandem = await startTandem({
    database: "sqlite",
    start: false,
    within: disk.enter,
    env: { PARACHUTE_AGENT_STATE_DIR: disk.path },
  });
  const accepted = [];

  /** Fills the disk in mid-turn, and sends until what room SQLite had put by is used up. */
  async function fillDuring(text) {
    const resume = tandem.model.pause(text);
    accepted.push({ text, id: await tandem.send("assistant", text) });
    accepted.push({ text: `after ${text}`, id: await tandem.send("assistant", `after ${text}`) });
    await expect.poll(() => tandem.model.callsFor(text)).toHaveLength(1);
    disk.fill();
    const big = { text: "x".repeat(1e6), files: [{ name: "big", base64: "A".repeat(8e6) }] };
    const refused = await tandem.request("POST", "/api/channels/assistant/send", big);
    expect(refused).toMatchObject({ status: 507, body: { code: "disk_full" } });
    resume();
  }
  async function expectAllAnswered() {
    for (const { id } of accepted) await tandem.until(id, "answered");
    expect(await tandem.replies("assistant")).toEqual(accepted.map(({ text }) => `echo: ${text}`));
  }

  disk.fill();
  await expect(tandem.start()).rejects.toThrow(/tandem: The disk is full/);
  disk.free();
  await tandem.start();

  await fillDuring("one");
  await tandem.stop("SIGKILL");
  disk.free();
  await tandem.start();
  await expectAllAnswered();

  await fillDuring("two");
  expect(await tandem.replies("assistant")).toHaveLength(2);
  disk.free();
  await expectAllAnswered();
});

slowTest(
  "a command that fills the disk in a way that no folder's size shows is ended, and work waits for room",
  async () => {
    using disk = await smallDisk(200, 2000);
    const env = { PARACHUTE_AGENT_STATE_DIR: disk.path };
    await using tandem = await startTandem({ database: "sqlite", within: disk.enter, env });
    const reasonOf = async (text) => (await tandem.outcome(await tandem.send("assistant", text))).message.reason;
    const deleted = "exec 3>gone; rm gone; head -c 200M /dev/zero >&3; sleep 600";
    expect(await reasonOf(`RUN ${deleted}`)).toMatch(/under 10 MB of the disk free/);
    expect(await reasonOf("RUN mkdir many; touch many/{1..2000}; sleep 600")).toMatch(/hardly any inodes/);

    const id = await tandem.send("assistant", "hello");
    await tandem.until(id, "held");
    expect((await tandem.timeline(id)).message.reason).toMatch(/no inodes left/);
    const { workspace } = (await tandem.api("GET", "/api/agents")).agents[0];
    rmSync(`${workspace.replace(disk.path, disk.fromOutside)}/many`, { recursive: true });
    await tandem.until(id, "answered");
  },
);
