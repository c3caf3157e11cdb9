import { describe, expect, test } from "vitest";
import { callTool, say } from "../src/demo/moves.ts";
import { OVERLOADED, textSoFar } from "./support/answers.ts";
import { poll } from "./support/poll.ts";
import { shareTandem, WAIT } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { spawnTandem } from "./support/tandem.ts";

const shared = shareTandem();

describe.concurrent("background work", () => {
  const RESEARCH = `STEPS AGENT RUN ${WAIT}; echo FOUND | SAY I will report back. | STOP end_turn | SAY It is 42.`;
  const inBackground = (command) => `TOOL Bash ${JSON.stringify({ command, run_in_background: true })}`;
  const isAboutTask = ({ body }) =>
    JSON.stringify(body.messages.findLast(({ role }) => role === "user")).includes("task-notification");

  test("keeps `ask` waiting for the subagent, while the person can go on talking", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const asked = spawnTandem(tandem.env, ["ask", agent.name, RESEARCH]);
    await poll(agent.replies).toEqual(["I will report back."]);
    expect(await agent.ask("How is it going?")).toBe("echo: How is it going?");
    expect((await tandem.messages(agent.name))[0].state).toBe("running");

    agent.direct = (call) => (isAboutTask(call) ? say("It is 42.") : undefined);
    await agent.release();
    expect(await asked.ended).toMatchObject({ code: 0, stdout: "I will report back.\nIt is 42.\n" });
    const { replies } = await tandem.timeline((await tandem.messages(agent.name))[0].id);
    expect(replies.map(({ text }) => text)).toEqual(["I will report back.", "It is 42."]);
    expect(await agent.notices()).toEqual([]);
  });

  slowTest("goes on when a message that comes meanwhile asks a question, or is refused", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const first = await agent.send(RESEARCH);
    await poll(agent.replies).toHaveLength(1);
    const options = ["Tea", "Coffee"].map((label) => ({ label, description: "" }));
    const questions = [{ question: "Which?", header: "Drink", multiSelect: false, options }];
    const second = await agent.send(`TOOL AskUserQuestion ${JSON.stringify({ questions })}`);
    await poll(async () => (await tandem.api("GET", "/api/approvals")).approvals).toMatchObject([
      { messageId: second },
    ]);
    await agent.send("2");
    expect((await tandem.outcome(second)).replies[0].text).toContain("Coffee");

    agent.direct = ({ text }) => {
      if (text === "forbidden") return say("", { stop: "refusal" });
      return text.includes("Go on from where") ? say("It is 42.") : undefined;
    };
    expect((await agent.outcome("forbidden")).message.state).toBe("failed");
    expect(await tandem.outcome(first)).toMatchObject({
      message: { state: "answered" },
      replies: [{}, { text: "It is 42." }],
    });
    expect((await agent.notices()).filter((text) => text.includes("ended any subagents"))).toHaveLength(1);
  });

  slowTest("that ends with a cancelled message is begun again, and the person is told", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const first = await agent.send(RESEARCH);
    await poll(agent.replies).toHaveLength(1);
    const second = await agent.send("SLEEP 600000");
    await tandem.until(second, "running");
    agent.direct = ({ text }) => (text.includes("start again those") ? say("It is 42.") : undefined);
    await tandem.cli(["cancel", second]);
    expect((await tandem.outcome(first)).replies.at(-1).text).toBe("It is 42.");
    await tandem.until(second, "stopped");
    expect(await agent.notices()).toEqual([expect.stringContaining("ended any subagents")]);
  });

  slowTest("outlives a fault in a message that comes meanwhile, which has its own tools and cost", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const first = await agent.send(`AGENT RUN ${WAIT}; echo FOUND`);
    await poll(() => agent.calls.length).toBe(3);
    await poll(agent.replies).toEqual(["I will report back."]);
    const post = callTool("mcp__tandem__send-message", { text: "It is 4." });
    agent.direct = ({ json, afterTool }) =>
      json.includes('begins \\"2+2?\\" broke off') ? (afterTool ? say("It is 4.") : post) : OVERLOADED;
    expect(await agent.outcome("2+2?")).toMatchObject({
      message: { usage: { inputTokens: 200 } },
      replies: [{ text: "It is 4." }],
    });

    agent.direct = undefined;
    await agent.release();
    await tandem.until(first, "answered");
    expect(await agent.replies()).toEqual(["I will report back.", "It is 4.", "subagent: result: FOUND"]);
  });

  test("lets the person go on talking after an earlier message's command has ended", async () => {
    const agent = await shared.addAgent();
    await agent.ask(`STEPS ${inBackground(WAIT)} | SAY Started.`);
    await agent.send("AGENT SLEEP 600000");
    await poll(agent.replies).toHaveLength(2);
    await agent.release();
    await poll(() => agent.calls.some(isAboutTask)).toBe(true);
    expect(await agent.ask("Still there?")).toBe("echo: Still there?");
    await agent.ask("/stop");
  });

  slowTest("keeps a paused answer apart from the message that waits behind it", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const first = await agent.send(RESEARCH);
    await poll(agent.replies).toHaveLength(1);
    const paused = Promise.withResolvers();
    const exitReason = ({ body }) => JSON.stringify(body.messages.findLast(({ role }) => role === "user"));
    agent.direct = (call) => {
      if (exitReason(call).includes("broke off")) return say("It is 4.");
      return call.text === "2+2?" ? paused.promise : undefined;
    };
    const second = await agent.send("2+2?");
    await poll(() => agent.calls.some(({ text }) => text === "2+2?")).toBe(true);
    const third = await agent.send("/steer RUN echo three");
    await tandem.until(third, "running");
    paused.resolve(say("Counting.", { stop: "pause_turn" }));
    expect((await tandem.outcome(second)).replies).toMatchObject([{ text: "Counting.\n\nIt is 4." }]);
    expect((await tandem.outcome(third)).replies).toMatchObject([{ text: "result: three" }]);
    await agent.ask("/stop");
    await tandem.until(first, "stopped");
  });

  slowTest("of two messages ends each with its own subagent", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const first = await agent.send(`AGENT RUN ${WAIT}; echo FOUND`);
    await poll(agent.replies).toHaveLength(1);
    const second = await agent.send("AGENT SLEEP 600000");
    await poll(agent.replies).toHaveLength(2);
    await agent.release();
    expect((await tandem.outcome(first)).replies.at(-1).text).toBe("subagent: result: FOUND");
    expect(await tandem.state(second)).toBe("running");
    await agent.ask("/stop");
    await tandem.until(second, "stopped");
    expect(await tandem.state(first)).toBe("answered");
    expect(await agent.ask("next")).toBe("echo: next");
  });

  slowTest("that Claude reports in the answer to another message says so, and `ask` prints that answer", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const asked = spawnTandem(tandem.env, ["ask", agent.name, `AGENT RUN ${WAIT}; echo FOUND`]);
    await poll(agent.replies).toHaveLength(1);
    const [{ id: first }] = await tandem.messages(agent.name);
    const transcript = "$CLAUDE_CONFIG_DIR/projects/thread/*.jsonl";
    const second = await agent.outcome(
      `RUN mkdir go; until grep -q 'task-''notification' ${transcript}; do sleep 0.05; done`,
    );
    expect(agent.calls.at(-1).json).toContain("<result>result: FOUND");
    expect((await tandem.outcome(first)).message.reason).toContain(`in the reply to message ${second.message.id}`);
    expect(await asked.ended).toMatchObject({ code: 0, stdout: `I will report back.\n${second.replies[0].text}\n` });
    expect(await agent.replies()).toHaveLength(2);
  });

  slowTest("belongs to a steering message that came too late to join", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const steered = Promise.withResolvers();
    agent.play(() => steered.promise);
    const first = await agent.send("hi");
    await poll(() => agent.calls.length).toBe(1);
    const late = await agent.send(`/steer ${RESEARCH}`);
    await tandem.until(late, "running");
    steered.resolve();
    await poll(agent.replies).toEqual(["echo: hi", "I will report back."]);
    await agent.release();
    expect((await tandem.outcome(late)).replies.at(-1).text).toBe("It is 42.");
    expect(await tandem.outcome(first)).toMatchObject({
      message: { state: "answered" },
      replies: [{ text: "echo: hi" }],
    });
    expect(await agent.notices()).toEqual([]);
  });

  slowTest("is answered whole, and without the subagent's own words, when the subagent is the quicker", async () => {
    const agent = await shared.addAgent();
    const done = Promise.withResolvers();
    const events = await shared.tandem.watch(agent.name);
    agent.direct = async ({ text, afterTool }) => {
      if (text === "SAY FOUND") return void done.resolve();
      if (afterTool) await done.promise;
    };
    const { replies } = await agent.outcome(
      "STEPS AGENT SAY FOUND | SAY I will report back. | STOP end_turn | SAY It is 42.",
    );
    expect(replies.map(({ text }) => text).join("\n\n")).toBe("I will report back.\n\nIt is 42.");
    expect(JSON.stringify([replies, textSoFar(events)])).not.toContain('"FOUND');
  });

  slowTest("gives a job and a callback the final answer, also after a 529 on the turn that follows", async () => {
    const { tandem } = shared;
    const worker = await shared.addAgent();
    const boss = await shared.addAgent({ delegates: worker.name });
    let failures = 0;
    worker.direct = (call) => {
      if (call.text.includes("Go on from where")) return say(call.json.includes("FOUND") ? "It is 42." : "Lost.");
      return isAboutTask(call) && ++failures ? OVERLOADED : undefined;
    };
    boss.play(callTool("mcp__tandem__delegate", { agent: worker.name, text: RESEARCH }));
    await boss.ask("go");
    await poll(() => worker.calls.length).toBeGreaterThan(2);
    await worker.release();
    await poll(() => tandem.textsFrom(`callback:${worker.name}`, boss.name)).toEqual([
      `[callback] ${worker.name} answered:\n\nI will report back.\n\nIt is 42.`,
    ]);
    expect(failures).toBeGreaterThan(0);

    const nightly = await shared.addAgent();
    const job = { id: nightly.name, channel: nightly.name, message: RESEARCH, schedule: { at: new Date() } };
    const status = async () => (await tandem.api("GET", "/api/jobs")).jobs.find(({ id }) => id === job.id).lastStatus;
    await tandem.api("POST", "/api/jobs", job);
    await poll(() => nightly.calls.length).toBe(3);
    expect(await status()).not.toBe("ok");
    await nightly.release();
    await poll(status).toBe("ok");
    expect(await nightly.replies()).toEqual(["I will report back.\n\nIt is 42."]);
  });

  slowTest("that has finished is not said to be ended when the report on it is tried again", async () => {
    const agent = await shared.addAgent();
    const id = await agent.send(RESEARCH);
    await poll(agent.replies).toHaveLength(1);
    agent.direct = (call) =>
      call.text.includes("Go on from where") ? say("It is 42.") : isAboutTask(call) ? OVERLOADED : undefined;
    await agent.release();
    expect((await shared.tandem.outcome(id)).replies.at(-1).text).toBe("It is 42.");
    expect(await agent.notices()).toEqual([]);
  });

  slowTest("ends with /stop, and fails visibly if the turn that follows cannot be had", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const stopped = await agent.send(RESEARCH);
    await poll(agent.replies).toHaveLength(1);
    await agent.ask("/stop");
    await tandem.until(stopped, "stopped");

    await agent.ask("/new");
    const failed = await agent.send(RESEARCH);
    await poll(agent.replies).toHaveLength(2);
    agent.direct = (call) => (isAboutTask(call) ? { kind: "fail", status: 404 } : undefined);
    await agent.release();
    expect((await tandem.outcome(failed)).replies).toMatchObject([
      { text: "I will report back." },
      { sender: "tandem", text: expect.stringContaining("tandem retry") },
    ]);
  });

  slowTest(
    "that is a command holds up no answer, and what Claude says about it comes whole, also after a 529",
    async () => {
      const agent = await shared.addAgent();
      const steps = `STEPS ${inBackground(WAIT)} | SAY Started. | STOP end_turn | SAY It ended. | RUN true | SAY All well.`;
      expect(await agent.ask(steps)).toBe("Started.");
      await agent.release();
      await poll(agent.replies).toEqual(["Started.", "It ended.\n\nAll well."]);

      const other = await shared.addAgent();
      await other.ask(steps);
      other.direct = (call) => {
        if (call.text.includes("cut off")) return say(call.json.includes("task-notification") ? "All well." : "Lost.");
        return call.afterTool ? OVERLOADED : undefined;
      };
      await other.release();
      await poll(other.replies).toEqual(["Started.", "It ended.\n\nAll well."]);
      expect(await other.notices()).toEqual([]);
    },
  );

  slowTest("that is a subagent's dev server holds up no answer either", async () => {
    const agent = await shared.addAgent();
    const { replies } = await agent.outcome(
      `STEPS AGENT ${inBackground(WAIT)} | SAY Starting. | STOP end_turn | SAY It is up.`,
    );
    expect(replies.at(-1).finalText).toMatch(/It is up\.|Starting\./);
    expect(await agent.ask("/status")).toContain("Background work");
  });
});
