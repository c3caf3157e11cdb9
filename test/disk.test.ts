import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { globSync, mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { answer, bash, say } from "../src/demo/moves.ts";
import { clockOf, DAY, FAKE_CLOCK } from "./support/clock.ts";
import { inTurn } from "./support/model.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { connect } from "./support/terminal.ts";

const MIB = 2 ** 20;
const FULL = { usage: { input_tokens: 190_000 } };
const bytesIn = (tandem, table) => Number(tandem.sql(`select sum(length(bytes)) as bytes from ${table}`)[0].bytes);
const isStored = (tandem, words) =>
  tandem.sql("select bytes from checkpoints").some(({ bytes }) => bytes.includes(words));

test("a file is stored once, its copy and old logs are cleared, and its space comes back with its thread", async () => {
  await using tandem = await startTandem({ database: "sqlite", ...FAKE_CLOCK });
  await tandem.settings({ keepBackups: 0 });
  const clock = clockOf(tandem);
  const found = (pattern) => globSync(pattern, { cwd: tandem.dataDir });
  const LOGS = "agents/*/home/.cache/claude-cli-nodejs/*/*/*.jsonl";
  const files = [{ name: "big.bin", base64: randomBytes(6 * MIB).toString("base64") }];
  const sum = "RUN md5sum /tandem/inbox/*/big.bin";
  const first = await tandem.ask("assistant", { text: sum, files });
  expect(first).toMatch(/^result: [\da-f]{32} /);
  await tandem.idle();
  expect(bytesIn(tandem, "blobs")).toBe(6 * MIB);

  await expect.poll(() => found(LOGS)).not.toEqual([]);
  await tandem.restart();
  const [log] = found(LOGS);
  const owners = join(tandem.home, "own/2001-01-01T00-00-00-000Z.jsonl");
  mkdirSync(dirname(owners));
  writeFileSync(owners, "");
  symlinkSync(dirname(owners), join(tandem.dataDir, log, "../../link"));
  await clock.pass(2 * DAY);
  await expect.poll(() => [...found("inbox/*/*"), ...found(log)]).toEqual([]);
  expect(statSync(owners).isFile()).toBe(true);
  expect(await tandem.ask("assistant", sum)).toBe(first);

  const [{ id }] = (await tandem.api("GET", "/api/threads")).threads;
  await tandem.api("DELETE", `/api/threads/${id}`);
  await tandem.idle();
  expect(bytesIn(tandem, "blobs")).toBe(0);
  await clock.pass(DAY);
  await expect.poll(() => statSync(join(tandem.dataDir, "tandem.db")).size).toBeLessThan(3 * MIB);
});

/** The second answer fills the context, so Claude compacts in mid-turn, and keeps its last call beside the summary. */
async function compactInMidTurn(tandem) {
  await tandem.ask("assistant", `The wombat is in the shed. ${"Filler. ".repeat(50_000)}`);
  const before = bytesIn(tandem, "checkpoints");
  const fill = inTurn([answer([bash("echo kept-$((6*7))")], FULL)]);
  tandem.model.direct = (call) => fill(call) ?? (call.text?.startsWith("CRITICAL") ? say("THE-SUMMARY") : undefined);
  await tandem.ask("assistant", "go on");
  expect([bytesIn(tandem, "checkpoints") < before / 3, isStored(tandem, "Filler.")]).toEqual([true, false]);
}

test("a compaction shrinks the checkpoint, from which the same context resumes, and recall finds the rest", async () => {
  await using tandem = await startTandem();
  await compactInMidTurn(tandem);
  await tandem.ask("assistant", "warm");
  const context = () =>
    JSON.stringify(
      tandem.model.calls
        .at(-1)
        .body.messages.map(({ role, content }) => [
          role,
          typeof content === "string"
            ? content
            : content.map((block) => block.text ?? block.content ?? block.input).join(),
        ]),
    );
  const warm = context();
  expect(warm).toMatch(/THE-SUMMARY.*kept-42/);
  await tandem.restart("SIGKILL");
  await tandem.ask("assistant", "cold");
  expect(context().slice(0, warm.length - 1)).toBe(warm.slice(0, -1));
  expect(await tandem.tool("assistant", "recall", { question: "wombat" })).toContain("in the shed");
});

slowTest("a compacted session can be taken over, and compacted there", async () => {
  await using tandem = await startTandem();
  await compactInMidTurn(tandem);
  using claude = await connect(tandem, "/terminal/assistant?mode=take-over");
  await claude.say("by hand", "echo: by hand");
  expect(tandem.model.calls.at(-1).json).toMatch(/THE-SUMMARY.*kept-42/);
  await claude.say("again", "echo: again");
  tandem.model.direct = ({ text }) => (text.includes("summary") ? say("SECOND-SUMMARY") : undefined);
  await claude.say("/compact", "ompacted");
  await expect.poll(() => isStored(tandem, "THE-SUMMARY")).toBe(false);
  tandem.model.direct = undefined;
  await claude.say("afterwards", "echo: afterwards");
  await tandem.api("DELETE", `/api/terminals/${claude.info().id}`);
  expect(await tandem.ask("assistant", "HISTORY")).toMatch(/SECOND-SUMMARY.*afterwards/);
});

slowTest("while the state folder is read-only messages wait with the reason, and nothing said is lost", async () => {
  await using tandem = await startTandem({
    agents: [{ name: "scout", mode: "multi-threaded" }],
    user: "an ordinary user",
  });
  using restore = new DisposableStack();
  await tandem.ask("scout", { subject: "warm", text: "one" });
  const resume = tandem.model.pause("under way");
  const underWay = await tandem.send("scout", { subject: "busy", text: "under way" });
  await expect.poll(() => tandem.model.callsFor("under way")).toHaveLength(1);
  execFileSync("chmod", ["-R", "a-w", tandem.dataDir]);
  restore.defer(() => execFileSync("chmod", ["-R", "u+w", tandem.dataDir]));
  resume();
  await tandem.until(underWay, "answered");
  const ids = await Array.fromAsync(["warm", "cold", "busy"], (subject) =>
    tandem.send("scout", { subject, text: "HISTORY" }),
  );
  for (const id of ids) await tandem.until(id, "held");
  expect((await tandem.timeline(ids[0])).message.reason).toContain("state folder cannot be written");
  expect((await tandem.api("GET", "/api/doctor")).findings).toContainEqual(
    expect.objectContaining({ check: "state", status: "fail" }),
  );

  restore.dispose();
  await tandem.api("POST", "/api/holds/retry");
  const replies = await Array.fromAsync(ids, async (id) => (await tandem.outcome(id)).replies.at(-1).text);
  expect(replies).toEqual(['history: ["one"]', "history: []", expect.stringContaining("history: ")]);
  expect(tandem.model.calls.filter(({ json }) => json.includes("echo: under way"))).toHaveLength(1);
});
