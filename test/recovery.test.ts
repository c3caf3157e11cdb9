import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { say } from "../src/demo/moves.ts";
import { API_KEY } from "./support/model.ts";
import { claudesBelow } from "./support/processes.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { scratchFolder } from "./support/scratch.ts";
import { slowRows, slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

const nextTandem = reuseTandem();
const sessionOf = (tandem) => tandem.sql("select session_id from threads")[0].session_id;

describe("work is held", () => {
  test("without a credential, until one is stored, encrypted", async () => {
    await using tandem = await startTandem({
      database: "sqlite",
      env: { TANDEM_API_KEY: undefined, ANTHROPIC_API_KEY: "sk-ant-stray" },
    });
    expect(tandem.output()).toContain("tandem login");
    const asked = await tandem.cli(["ask", "assistant", "one"]);
    expect(asked).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("tandem login") });
    expect(await tandem.state(await tandem.send("assistant", "two"))).toBe("held");
    expect((await tandem.api("GET", "/api/holds")).holds).toMatchObject([{ channel: "assistant", messages: 2 }]);

    const key = "sk-ant-api03-made-up-and-stored";
    expect(await tandem.cli(["login"], `${key}\r\n`)).toMatchObject({ code: 0 });
    await tandem.idle();
    expect(await tandem.replies("assistant")).toEqual(["echo: one", "echo: two"]);
    expect(await tandem.notices("assistant")).toHaveLength(1);
    expect(tandem.model.calls.map(({ headers }) => headers["x-api-key"])).toEqual([key, key]);
    for (const file of ["tandem.db", "tandem.db-wal"])
      expect(readFileSync(join(tandem.dataDir, file)).includes(key)).toBe(false);
    expect(tandem.output()).not.toContain(key);
  });

  test("on a dead credential, job and message alike, with one notice and the session kept", async () => {
    await using tandem = await startTandem();
    await tandem.ask("assistant", "before");
    const session = sessionOf(tandem);
    tandem.model.direct = ({ headers }) =>
      headers["x-api-key"] === API_KEY ? { kind: "fail", status: 401 } : undefined;
    await tandem.api("POST", "/api/jobs", {
      id: "due",
      channel: "assistant",
      message: "job",
      schedule: { at: new Date().toISOString() },
    });
    await expect.poll(() => tandem.textsFrom("runner:due", "assistant")).toEqual(["job"]);
    await tandem.until(await tandem.send("assistant", "person"), "held");
    expect(await tandem.notices("assistant")).toEqual([expect.stringContaining("tandem login")]);

    await tandem.api("POST", "/api/credentials/claude", { token: "sk-ant-oat01-made-up-replacement" });
    await tandem.idle();
    expect(await tandem.replies("assistant")).toEqual(["echo: before", "echo: person", "echo: job"]);
    expect(await tandem.notices("assistant")).toHaveLength(1);
    expect(sessionOf(tandem)).toBe(session);
    expect(tandem.model.calls.at(-1)).toMatchObject({
      texts: ["before", "person", "job"],
      headers: {
        authorization: "Bearer sk-ant-oat01-made-up-replacement",
        "anthropic-beta": expect.stringContaining("oauth"),
      },
    });
  });

  test("on a usage limit, for every agent on that credential, with one notice a chat that has the time", async () => {
    const tandem = await nextTandem({ agents: [{ name: "other" }] });
    tandem.model.direct = () => ({ kind: "fail", status: 429, retryAfter: "7200" });
    await tandem.until(await tandem.send("assistant", "m1"), "held");
    const calls = tandem.model.calls.length;
    for (const [channel, text] of [
      ["assistant", "m2"],
      ["assistant", "m3"],
      ["other", "m4"],
      ["other", "m5"],
    ]) {
      await tandem.until(await tandem.send(channel, text), "held");
    }
    const [{ until }] = tandem.sql("select until from holds");
    expect(Date.parse(until) - Date.now()).toBeGreaterThan(7000_000);
    for (const channel of ["assistant", "other"]) {
      expect(await tandem.notices(channel)).toEqual([expect.stringContaining(`${until.slice(11, 16)} UTC`)]);
    }

    await tandem.restart();
    await tandem.until(await tandem.send("other", "/status"), "answered");
    expect(tandem.model.calls).toHaveLength(calls);

    // Two hours pass.
    await tandem.stop();
    const soon = new Date(Date.now() + 2000).toISOString();
    tandem.sql("update holds set until = ?", soon);
    tandem.sql("update work set due_at = ? where due_at = ?", soon, until);
    tandem.model.direct = undefined;
    await tandem.start();
    await tandem.idle();
    expect([...(await tandem.replies("assistant")), ...(await tandem.replies("other"))]).toEqual(
      [1, 2, 3, 4, 5].map((n) => `echo: m${n}`),
    );
    expect(await tandem.notices("assistant")).toHaveLength(1);
  });

  slowTest("while the sandbox cannot start, which start-up and doctor explain, and goes on by itself", async () => {
    using bin = scratchFolder();
    const bwrap = join(bin.path, "bwrap");
    writeFileSync(
      bwrap,
      "#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2\nexit 1\n",
      { mode: 0o755 },
    );
    await using tandem = await startTandem({ env: { PATH: `${bin.path}:${process.env.PATH}` } });
    await expect.poll(tandem.output).toContain("/etc/apparmor.d/bwrap");
    const id = await tandem.send("assistant", "hi");
    await tandem.until(id, "held");
    expect((await tandem.timeline(id)).message.reason).toContain("AppArmor");
    expect(await tandem.cli(["doctor"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/✗ sandbox .*AppArmor/),
    });
    expect(tandem.model.callsFor("hi")).toEqual([]);

    rmSync(bwrap);
    await tandem.until(id, "answered");
    expect(await tandem.notices("assistant")).toHaveLength(1);
  });
});

describe("a passing fault", () => {
  test("is retried with the message itself when nothing had been done", async () => {
    const tandem = await nextTandem();
    expect(await tandem.ask("assistant", "FAIL 529 4")).toBe("recovered");
    expect(tandem.model.calls.at(-1).texts).toEqual(["FAIL 529 4"]);
    expect(await tandem.notices("assistant")).toEqual([]);
  });

  test("is retried with a nudge when a tool has run, so that it does not run again", async () => {
    const tandem = await nextTandem();
    tandem.model.direct = ({ afterTool, text }) =>
      afterTool && text.startsWith("RUN") ? { kind: "fail", status: 529 } : undefined;
    expect(await tandem.ask("assistant", "RUN echo once >> log")).toContain("Go on from where you were");
    tandem.model.direct = undefined;
    expect(await tandem.ask("assistant", "RUN cat log")).toBe("result: once");
  });

  test("that is the CLI's own death is retried from the checkpoint", async () => {
    const tandem = await nextTandem();
    await tandem.ask("assistant", "one");
    tandem.model.pause("two");
    await tandem.send("assistant", "two");
    await expect.poll(() => tandem.model.calls.length).toBe(2);
    tandem.model.direct = undefined;
    process.kill(claudesBelow(tandem.pid)[0].pid, "SIGKILL");
    expect(await tandem.ask("assistant", "HISTORY")).toBe('history: ["one","two"]');
  });
});

describe("a session", () => {
  test("whose checkpoint is lost rolls over once, with a recap and a notice", async () => {
    const tandem = await nextTandem();
    await tandem.ask("assistant", "my code word is heron");
    const lost = sessionOf(tandem);
    await tandem.stop();
    tandem.sql("delete from checkpoints");
    await tandem.start();

    expect(await tandem.ask("assistant", "hi")).toBe("echo: hi");
    expect(tandem.model.callsFor("hi")).toMatchObject([{ texts: [expect.stringContaining("heron"), "hi"] }]);
    expect(await tandem.notices("assistant")).toEqual([expect.stringContaining("new session")]);
    expect(sessionOf(tandem)).not.toBe(lost);
  });

  test("whose transcript an agent swaps for a link is not followed there, and rolls over", async () => {
    using outside = scratchFolder();
    const canary = join(outside.path, "canary.jsonl");
    writeFileSync(canary, '{"parentUuid":null,"secret":"CANARY"}\n');
    const tandem = await nextTandem();
    await tandem.ask("assistant", "my code word is heron");
    await tandem.ask("assistant", `RUN ln -sf ${canary} $CLAUDE_CONFIG_DIR/projects/thread/*.jsonl`);
    expect(
      tandem
        .sql("select bytes from checkpoints")
        .map(({ bytes }) => `${bytes}`)
        .join(),
    ).not.toContain("CANARY");
    expect(await tandem.ask("assistant", "HISTORY")).toContain("heron");
    expect(readFileSync(canary, "utf8")).toBe('{"parentUuid":null,"secret":"CANARY"}\n');
  });

  test.each(
    slowRows([
      ["overfull", "prompt is too long: 250000 tokens > 200000 maximum"],
      ["poisoned", "messages.1.content.0: unexpected block"],
    ]),
  )("that is %s rolls over with a bounded recap, but not for a message that is itself at fault", async (_, message) => {
    const tandem = await nextTandem();
    await tandem.ask("assistant", `start ${"x".repeat(100_000)} OLD-HISTORY`);
    tandem.model.direct = ({ json }) =>
      /OLD-HISTORY|AT-FAULT/.test(json) ? { kind: "fail", status: 400, message } : undefined;
    expect(await tandem.ask("assistant", "hi")).toBe("echo: hi");
    const [recap] = tandem.model.calls.at(-1).texts;
    expect(recap).toContain("start xxx");
    expect(recap.length).toBeLessThan(13_000);

    const session = sessionOf(tandem);
    const failed = await tandem.outcome(await tandem.send("assistant", "AT-FAULT"));
    expect(failed).toMatchObject({
      message: { state: "failed", reason: expect.stringMatching(/too large|rejected/) },
      replies: [{ sender: "tandem" }],
    });
    expect(await tandem.ask("assistant", "still there")).toBe("echo: still there");
    expect(sessionOf(tandem)).toBe(session);
    expect((await tandem.replies("assistant")).slice(1)).toEqual(["echo: hi", "echo: still there"]);
  });
});

describe("an interruption", () => {
  slowTest("after the last word of an answer is not taken for an answer, and the turn goes on", async () => {
    await using tandem = await startTandem({ env: { TANDEM_DRAIN_SECONDS: "0" } });
    const events = await tandem.watch("assistant");
    tandem.model.direct = () => say("All of it.", { cut: { at: "message_stop", by: "silence" } });
    const id = await tandem.send("assistant", "hi");
    await expect.poll(() => events.at(-1)).toMatchObject({ kind: "text" });
    tandem.model.direct = undefined;
    await tandem.restart();
    expect(await tandem.outcome(id)).toMatchObject({ message: { state: "answered" }, replies: [{ text: "echo: hi" }] });
  });

  test.each(slowRows(["bubblewrap", "sandbox-runtime"]))(
    "under %s leaves large tool output to be read, and a lost subagent to be started again",
    async (backend) => {
      await using tandem = await startTandem({ env: { TANDEM_SANDBOX: backend } });
      const [, path] = /saved to: (\S+)/.exec(await tandem.ask("assistant", "RUN seq 1 100000"));
      const id = await tandem.send("assistant", "STEPS AGENT SLEEP 600000 | SAY I will report back.");
      await expect.poll(async () => (await tandem.timeline(id)).replies).toHaveLength(1);
      tandem.model.direct = ({ text }) => (text.includes("Go on from where") ? say("It is 42.") : undefined);
      await tandem.restart("SIGKILL");
      expect((await tandem.outcome(id)).replies).toMatchObject([
        { text: "I will report back." },
        { text: "It is 42." },
      ]);
      expect(await tandem.notices("assistant")).toEqual([expect.stringContaining("ended any subagents")]);
      expect(await tandem.ask("assistant", `RUN tail -1 ${path}`)).toBe("result: 100000");
    },
  );
});
