import * as fc from "fast-check";
import { expect, test } from "vitest";
import { startRemoteVault, VERSIONS } from "../support/remote-vault/server.ts";
import { SOAK } from "../support/soak.ts";
import { startTandem } from "../support/tandem.ts";

const ROUNDS = SOAK ? 15 : 2;

test.each(SOAK ? VERSIONS : ["old"])(
  "each reply is one note in the %s vault, though it fails at random and Tandem is killed",
  async (version) => {
    await using vault = await startRemoteVault({ version });
    await using tandem = await startTandem({ env: { PARACHUTE_AGENT_DEF_POLL_MS: "50" } });
    vault.define({ name: "scout" });
    vault.write("scout", "history");
    await tandem.api("POST", "/api/agent-vaults", vault.draft());

    const dice = await fc.sample(fc.noBias(fc.nat(99)), { seed: VERSIONS.indexOf(version) + 1, numRuns: 997 });
    const befallen = [];
    let fuse = Infinity;
    vault.fault = (line) => {
      const roll = dice[vault.requests.length % dice.length];
      const isWrite = !line.startsWith("GET");
      // The daemon dies in the middle of a write: the vault makes it, and nobody hears so.
      if (isWrite && --fuse === 0) process.kill(tandem.pid, "SIGKILL");
      const fault = roll < 4 ? "fail" : roll < 8 ? "drop" : roll < (isWrite ? 40 : 12) ? "lose" : undefined;
      befallen.push(`${fault} ${line}`);
      return fault;
    };

    const texts = [];
    const text = (how) => texts[texts.push(`${how} ${texts.length}`) - 1];
    const scan = { name: "scan.pdf", base64: Buffer.from("%PDF").toString("base64") };
    for (let round = 0; round < ROUNDS; round++) {
      await tandem.send("scout", { text: text("sent"), files: [scan] });
      fuse = 1 + (dice[round] % 4);
      vault.write("scout", text("written"));
      await expect.poll(tandem.hasEnded).toBe(true);
      vault.write("scout", text("written while down"));
      await tandem.start();
      if (SOAK)
        await expect.poll(() => vault.replies("scout").length, { timeout: 600_000 }).toBeGreaterThan(texts.length - 6);
    }
    await expect.poll(() => vault.replies("scout").length).toBeGreaterThanOrEqual(texts.length);
    await tandem.idle();

    const inbound = vault.tagged("agent/message/inbound").slice(1);
    const answers = vault
      .tagged("agent/message/outbound")
      .map(({ content, metadata }) => [metadata.in_reply_to, content]);
    expect(inbound.map(({ content }) => content).sort()).toEqual(texts.toSorted());
    expect(answers.sort()).toEqual(inbound.map(({ id, content }) => [id, `echo: ${content}`]).sort());
    expect(await tandem.replies("scout")).toHaveLength(texts.length);
    expect(inbound.map(({ id }) => vault.store.attachmentsOf(id).length)).toEqual(
      inbound.map(({ content }) => Number(content.startsWith("sent"))),
    );
    expect(vault.tagged("agent/thread").map(({ metadata }) => metadata)).toMatchObject([
      { status: "ok", turn_count: `${texts.length}` },
    ]);
    expect(befallen.filter((line) => /^lose (POST|PATCH) \/notes/.test(line)).length).toBeGreaterThan(0);
  },
);
