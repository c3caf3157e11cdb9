import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { say } from "../src/demo/moves.ts";
import { claudesBelow, descendantsOf } from "./support/processes.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";

const nextTandem = reuseTandem();
const isRunning = (tandem, command) => descendantsOf(tandem.pid).some((process) => process.command === command);
const threadsOf = async (tandem, channel) => (await tandem.api("GET", `/api/threads?channel=${channel}`)).threads;

describe("threads", () => {
  test("of a multi-threaded agent are fresh unless named by a subject or a reply, and run side by side", async () => {
    const tandem = await nextTandem({ agents: [{ name: "desk", mode: "multi-threaded" }] });
    const resume = tandem.model.pause("slow");
    const slow = await tandem.send("desk", { text: "slow", subject: "a/b" });
    const { replies } = await tandem.outcome(await tandem.send("desk", "loose"));
    expect(await tandem.state(slow)).toBe("running");
    resume();

    expect(await tandem.ask("desk", { text: "HISTORY", subject: "a/b" })).toBe('history: ["slow"]');
    expect(await tandem.ask("desk", { text: "HISTORY", subject: "a-b" })).toBe("history: []");
    expect(await tandem.ask("desk", { text: "HISTORY", inReplyTo: replies[0].id })).toBe('history: ["loose"]');
    expect(await tandem.ask("desk", "HISTORY")).toBe("history: []");
    expect(await tandem.messages("desk", "subject=a%2Fb")).toHaveLength(4);
    await tandem.idle();
    const paths = (await tandem.notes("tag=agent/thread")).map((note) => note.path);
    expect(paths).toHaveLength(4);
    expect(paths).toContain("Threads/desk/desk--a-b");
  });

  test("can be renamed, reset and deleted, which clears their notes, files and checkpoint", async () => {
    const tandem = await nextTandem();
    await tandem.ask("assistant", { text: "one", files: [{ name: "a.txt", base64: btoa("a") }] });
    const [{ id }] = await threadsOf(tandem, "assistant");
    expect(await tandem.cli(["thread", "rename", id, "Trip", "plans"])).toMatchObject({ code: 0 });
    expect(await threadsOf(tandem, "assistant")).toMatchObject([{ title: "Trip plans", turnCount: 1 }]);
    await tandem.api("POST", `/api/threads/${id}/reset`);
    expect(await tandem.ask("assistant", "HISTORY")).toBe("history: []");

    await tandem.send("assistant", "RUN sleep 613");
    await tandem.send("assistant", "never");
    await expect.poll(() => isRunning(tandem, "sleep 613")).toBe(true);
    await tandem.api("DELETE", `/api/threads/${id}`);
    await expect.poll(() => claudesBelow(tandem.pid)).toEqual([]);
    await tandem.idle();
    expect(await tandem.messages("assistant")).toEqual([]);
    expect(await tandem.notes("tag=agent/message,agent/thread&tag_match=any")).toEqual([]);
    expect(tandem.sql("select thread_id from checkpoints")).toEqual([]);
    expect(readdirSync(join(tandem.dataDir, "inbox"))).toEqual([]);
    expect(await tandem.ask("assistant", "HISTORY")).toBe("history: []");
  });

  test("that are reset during a turn forget that turn too", async () => {
    const tandem = await nextTandem();
    const resume = tandem.model.pause("one");
    await tandem.until(await tandem.send("assistant", "one"), "running");
    await tandem.api("POST", "/api/agents/assistant/restart");
    resume();
    expect(await tandem.ask("assistant", "HISTORY")).toBe("history: []");
  });
});

describe("control", () => {
  test("/stop kills the running command, and the thread goes on and remembers", async () => {
    const tandem = await nextTandem();
    expect(await tandem.ask("assistant", "/stop")).toBe("Nothing is running.");
    expect(await tandem.api("POST", "/api/channels/assistant/stop")).toEqual({ ok: true, stopped: [] });

    const command = "RUN trap '' TERM INT; setsid sleep 614 & sleep 615";
    const id = await tandem.send("assistant", command);
    const next = await tandem.send("assistant", "HISTORY");
    await expect.poll(() => isRunning(tandem, "sleep 615")).toBe(true);
    expect(await tandem.ask("assistant", "/status")).toMatch(/Running: RUN trap.*\n- Waiting: 1/);
    expect(await tandem.ask("assistant", " /STOP\n")).toBe("Stopped.");

    expect((await tandem.outcome(id)).message.state).toBe("stopped");
    expect([isRunning(tandem, "sleep 614"), isRunning(tandem, "sleep 615")]).toEqual([false, false]);
    expect((await tandem.outcome(next)).replies[0].text).toContain("sleep 615");
  });

  test("/stop also ends background tasks, and work that was handed to another agent", async () => {
    const tandem = await nextTandem({ agents: [{ name: "boss", delegates: "assistant" }] });
    await tandem.ask("boss", 'TOOL Bash {"command":"sleep 616","run_in_background":true}');
    const id = await tandem.send("boss", 'TOOL mcp__tandem__delegate {"agent":"assistant","text":"RUN sleep 617"}');
    const task = (await tandem.outcome(id)).timeline.find(({ kind }) => kind === "handed_on");
    const running = () => [isRunning(tandem, "sleep 616"), isRunning(tandem, "sleep 617")];
    await expect.poll(running).toEqual([true, true]);
    expect(await tandem.ask("boss", "/status")).toContain("Background work");

    expect(await tandem.ask("boss", "/stop")).toBe("Stopped.");
    await expect.poll(running).toEqual([false, false]);
    await tandem.idle();
    expect(await tandem.state(task.id)).toBe("stopped");
    expect((await tandem.messages("boss")).at(-1).text).toBe("Stopped.");
  });

  test("a command works from a note too", async () => {
    const tandem = await nextTandem();
    tandem.model.pause("slow");
    const id = await tandem.send("assistant", "slow");
    await expect.poll(() => tandem.model.calls.length).toBe(1);
    await tandem.api("POST", "/vault/default/api/notes", {
      content: "/stop",
      tags: ["agent/message/inbound"],
      metadata: { agent: "assistant" },
    });
    await tandem.until(id, "stopped");
  });

  slowTest("/steer joins a running tool call, follows a final text, and is a plain message otherwise", async () => {
    const tandem = await nextTandem();
    expect(await tandem.ask("assistant", "/steer alone")).toBe("echo: alone");

    const wait = "until [ -e go ]; do sleep 0.05; done";
    const first = await tandem.send("assistant", `RUN ${wait}; echo went`);
    await expect.poll(() => isRunning(tandem, "sleep 0.05")).toBe(true);
    const steer = await tandem.send("assistant", "/steer turn left");
    await tandem.until(steer, "running");
    const { agents } = await tandem.api("GET", "/api/agents");
    writeFileSync(join(agents[0].workspace, "go"), "");
    expect((await tandem.outcome(first)).replies).toMatchObject([{ text: "result: went" }]);
    expect(await tandem.outcome(steer)).toMatchObject({
      message: { state: "answered", reason: `It steered message ${first}.` },
      replies: [],
    });
    expect(tandem.model.calls.at(-1).json).toContain("turn left");

    const resume = tandem.model.pause("final");
    await tandem.send("assistant", "final");
    await expect.poll(() => tandem.model.callsFor("final").length).toBe(1);
    await tandem.until(await tandem.send("assistant", "/steer too late"), "running");
    resume();
    await tandem.idle();
    expect((await tandem.replies("assistant")).slice(-2)).toEqual(["echo: final", "echo: too late"]);
  });

  slowTest(
    "a cancelled /steer is taken back, or said to have been read, and the turn that it joined goes on",
    async () => {
      const tandem = await nextTandem();
      const { agents } = await tandem.api("GET", "/api/agents");
      const cancel = (id) => tandem.api("POST", `/api/messages/${id}/cancel`).then(() => tandem.until(id, "stopped"));
      const first = await tandem.send("assistant", "RUN until [ -e go ]; do sleep 0.05; done; echo went");
      await expect.poll(() => isRunning(tandem, "sleep 0.05")).toBe(true);
      const unread = await tandem.send("assistant", "/steer turn left");
      await tandem.until(unread, "running");
      await cancel(unread);
      expect((await tandem.timeline(unread)).message.why).toMatchObject({ code: "cancelled" });

      const read = await tandem.send("assistant", "/steer turn right");
      await tandem.until(read, "running");
      const answer = Promise.withResolvers();
      tandem.model.direct = () => answer.promise;
      writeFileSync(join(agents[0].workspace, "go"), "");
      await expect.poll(() => tandem.model.calls.at(-1).json).toContain("turn right");
      await cancel(read);
      answer.resolve();

      const { replies, timeline } = await tandem.outcome(first);
      expect(replies).toMatchObject([{ text: "result: went" }]);
      expect(timeline.filter(({ attempt }) => attempt)).toHaveLength(1);
      await tandem.idle();
      expect(tandem.model.calls.at(-1).json).not.toContain("turn left");
      expect(await tandem.notices("assistant")).toEqual([expect.stringContaining("already read")]);
      expect([await tandem.state(unread), await tandem.state(read)]).toEqual(["stopped", "stopped"]);
    },
  );

  slowTest(
    "a /steer that Claude has not read keeps its text when the turn ends, and can be cancelled in a turn of its own",
    async () => {
      const tandem = await nextTandem();
      const cancel = (id) => tandem.api("POST", `/api/messages/${id}/cancel`).then(() => tandem.until(id, "stopped"));
      const first = await tandem.send("assistant", "RUN sleep 601");
      await expect.poll(() => isRunning(tandem, "sleep 601")).toBe(true);
      const text = `${"long ".repeat(60)}END`;
      const unread = await tandem.send("assistant", `/steer ${text}`);
      await tandem.until(unread, "running");
      await cancel(first);
      expect((await tandem.outcome(unread)).replies).toMatchObject([{ text: `echo: ${text}` }]);

      const resume = tandem.model.pause("final");
      const final = await tandem.send("assistant", "final");
      await expect.poll(() => tandem.model.callsFor("final").length).toBe(1);
      const late = await tandem.send("assistant", "/steer RUN sleep 602");
      await tandem.until(late, "running");
      resume();
      await expect.poll(() => isRunning(tandem, "sleep 602")).toBe(true);
      await cancel(late);
      await expect.poll(() => isRunning(tandem, "sleep 602")).toBe(false);
      const { replies, timeline } = await tandem.outcome(final);
      expect(replies).toMatchObject([{ text: "echo: final" }]);
      expect(timeline.filter(({ attempt }) => attempt)).toHaveLength(1);
    },
  );

  slowTest("a /steer that is stopped with its turn does not join the next turn", async () => {
    const tandem = await nextTandem();
    const id = await tandem.send("assistant", "RUN sleep 616");
    const next = await tandem.send("assistant", "RUN sleep 0.3; echo next");
    await expect.poll(() => isRunning(tandem, "sleep 616")).toBe(true);
    const steer = await tandem.send("assistant", "/steer and then delete it");
    await tandem.until(steer, "running");
    expect(await tandem.ask("assistant", "/stop")).toBe("Stopped.");

    await tandem.idle();
    expect(await Array.fromAsync([id, steer, next], tandem.state)).toEqual(["stopped", "stopped", "answered"]);
    const { timeline } = await tandem.timeline(steer);
    expect(timeline.filter(({ state }) => state === "running")).toHaveLength(1);
  });

  slowTest("a thread is no longer working once its message is cancelled between two attempts", async () => {
    const tandem = await nextTandem();
    const statuses = async () => [
      (await threadsOf(tandem, "assistant"))[0].status,
      (await tandem.notes("tag=agent/thread"))[0]?.metadata.status,
    ];
    tandem.model.direct = () => ({ kind: "fail", status: 529 });
    const id = await tandem.send("assistant", "hi");
    await expect.poll(async () => (await tandem.timeline(id)).message.why?.code).toBe("server-error");
    await expect.poll(statuses).toEqual(["working", "working"]);
    await tandem.api("POST", `/api/messages/${id}/cancel`);
    await expect.poll(statuses).toEqual(["ok", "ok"]);
  });

  slowTest("/compact keeps a checkpoint that resumes, /new forgets, and /help lists", async () => {
    const tandem = await nextTandem();
    expect(await tandem.ask("assistant", "/compact")).toContain("no session");
    for (const text of ["one", "two", "three"]) await tandem.ask("assistant", text);
    tandem.model.direct = ({ text }) => (text.includes("summary") ? say("THE-SUMMARY") : undefined);
    expect(await tandem.ask("assistant", "/compact")).toBe("The session has been compacted.");
    tandem.model.direct = undefined;
    await tandem.restart("SIGKILL");
    const history = await tandem.ask("assistant", "HISTORY");
    expect(history).toContain("THE-SUMMARY");
    expect(history).not.toContain('"one"');

    expect(await tandem.ask("assistant", "/new idea")).toBe("echo: /new idea");
    expect(await tandem.ask("assistant", "/new")).toContain("new session");
    expect(await tandem.ask("assistant", "HISTORY")).toBe("history: []");
    expect(await tandem.ask("assistant", "/help")).toContain("/steer TEXT");
  });

  slowTest("a queued message can be cancelled, and a failed one retried", async () => {
    const tandem = await nextTandem();
    const resume = tandem.model.pause("first");
    await tandem.send("assistant", "first");
    const cancelled = await tandem.send("assistant", "second");
    await tandem.api("POST", `/api/messages/${cancelled}/cancel`);
    resume();
    await tandem.idle();
    expect(await tandem.state(cancelled)).toBe("stopped");
    expect(await tandem.request("POST", `/api/messages/${cancelled}/cancel`)).toMatchObject({ status: 409 });

    tandem.model.direct = () => ({ kind: "fail", status: 404 });
    const failed = await tandem.send("assistant", "third");
    await tandem.until(failed, "failed");
    tandem.model.direct = undefined;
    expect(await tandem.cli(["retry", failed])).toMatchObject({ code: 0 });
    await tandem.idle();
    expect(await tandem.replies("assistant")).toEqual(["echo: first", "echo: third"]);

    const { stdout } = await tandem.cli(["where", failed]);
    expect(stdout).toMatch(
      /accepted\n.*queued\n[\s\S]*attempt 1\n[\s\S]*failed: [\s\S]*attempt 2\n[\s\S]*delivered to vault:default\n[\s\S]*Cost: \$0\.0006/,
    );
  });
});
