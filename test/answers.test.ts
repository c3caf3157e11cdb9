import { describe, expect, test } from "vitest";
import { answer, bash, callTool, say } from "../src/demo/moves.ts";
import { wholeText } from "../src/model/answer.ts";
import { advance } from "../src/model/live-answer.ts";
import { poll } from "./support/poll.ts";
import { shareTandem, WAIT } from "./support/shared-tandem.ts";
import { spawnTandem } from "./support/tandem.ts";

const shared = shareTandem();
const TRAIN = "STEPS THINK Which train? | SAY Take the 07:42. | RUN echo saved | SAY Saved.";
const OVERLOADED = { kind: "fail", status: 529, headers: { "x-should-retry": "false" } };
const hangsAfter = (...texts) =>
  answer(
    texts.map((text) => ({ text })),
    { cut: { at: "last-block", by: "silence" } },
  );
const sendMessage = (text) => `TOOL mcp__tandem__send-message ${JSON.stringify({ text })}`;
const textSoFar = (events) => wholeText(events.reduce(advance, []));

describe.concurrent("a reply", () => {
  test("holds all that Claude said and none of its thinking, in the API, the live events, the note and the shell", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const events = await tandem.watch(agent.name);
    const { replies, timeline } = await agent.outcome(TRAIN);
    const call = timeline.find(({ kind }) => kind === "tool");
    expect(replies).toMatchObject([{ text: "Take the 07:42.\n\nSaved.", finalText: "Saved." }]);
    expect(replies[0].parts).toEqual([
      { kind: "text", text: "Take the 07:42." },
      { kind: "tool", id: call.id, tool: "Bash", input: expect.stringContaining("echo saved"), ok: true },
      { kind: "text", text: "Saved." },
    ]);
    await poll(() => events.at(-1)).toMatchObject({ kind: "done", reply: replies[0].text });
    expect(events.reduce(advance, [])).toEqual(replies[0].parts);
    await poll(() => tandem.notes(`tag=agent/message/outbound&meta[channel]=${agent.name}`)).toMatchObject([
      { content: replies[0].text },
    ]);

    expect(await tandem.cli(["ask", agent.name, TRAIN])).toMatchObject({ code: 0, stdout: `${replies[0].text}\n` });
    expect(await tandem.cli(["ask", "--final", agent.name, TRAIN])).toMatchObject({ code: 0, stdout: "Saved.\n" });
  });

  test("is the last part alone with `replies: final`, and the rest is in the timeline", async () => {
    const agent = await shared.addAgent({ replies: "final" });
    const { replies, timeline } = await agent.outcome(TRAIN);
    expect(replies).toMatchObject([{ text: "Saved.", parts: [{ kind: "tool" }, { text: "Saved." }] }]);
    expect(timeline).toContainEqual(expect.objectContaining({ kind: "unsent", text: "Take the 07:42." }));
    expect(await shared.tandem.cli(["ask", agent.name, TRAIN])).toMatchObject({ stdout: "Saved.\n" });
    expect(await agent.ask("STEPS SAY Take the 08:10. | RUN true")).toBe("Take the 08:10.");
  });

  test("is what came before a tool call when nothing comes after, and a notice when nothing came at all", async () => {
    const agent = await shared.addAgent();
    expect(await agent.ask("STEPS SAY Take the 07:42. | RUN true")).toBe("Take the 07:42.");
    expect(await agent.outcome("STEPS RUN true")).toMatchObject({
      message: { state: "answered", reason: "The agent had nothing to say." },
      replies: [{ sender: "tandem", text: `${agent.name} has finished, and wrote no answer.` }],
    });
  });

  test("joins what follows a limit, a pause or a broken stream", async () => {
    const agent = await shared.addAgent();
    for (const cut of ["STOP max_tokens", "STOP model_context_window_exceeded", "CUT"]) {
      const { replies } = await agent.outcome(`STEPS SAY Chapter one. It left | ${cut} | SAY and came home.`);
      const whole = "Chapter one. It left and came home.";
      expect(replies, cut).toMatchObject([{ text: whole, finalText: whole }]);
    }
    expect(await agent.ask("STEPS SAY Looking. | STOP pause_turn | SAY Found.")).toBe("Looking.\n\nFound.");
    expect(await agent.ask("STEPS SAY I will look. | CUT | SAY I will look. It is 4.")).toBe("I will look. It is 4.");
    expect(await agent.ask("STEPS SAY One. | STOP stop_sequence | SAY never")).toBe("One.");
  });

  test("has no words twice when a stream breaks inside a block, nor do the live events or the shell", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const events = await tandem.watch(agent.name);
    agent.play(say("It le", { cut: { at: "last-block", by: "drop" } }), say("It left."));
    expect(await tandem.cli(["ask", agent.name, "one"])).toMatchObject({
      stdout: expect.stringMatching(/^It le\n?ft\.\n$/),
    });
    expect(textSoFar(events)).toBe("It left.");

    // After an error in a stream's first block, the CLI fetches the answer in one piece.
    agent.play(say("Half", { cut: { at: "last-block", by: OVERLOADED } }), say("Whole."));
    expect(await agent.ask("two")).toBe("Whole.");
    await poll(() => textSoFar(events)).toBe("Whole.");
  });

  test("keeps what an earlier attempt said before its tool call", async () => {
    const agent = await shared.addAgent();
    let hasFailed = false;
    agent.direct = ({ text, afterTool }) => {
      if (text === "go" && !afterTool) return answer([{ text: "Take the 07:42." }, bash("true")]);
      hasFailed ||= text === "go";
      return text === "go" ? OVERLOADED : say("Saved.");
    };
    expect(await agent.ask("go")).toBe("Take the 07:42.\n\nSaved.");
    expect(hasFailed).toBe(true);
  });

  test("does not repeat what the agent has posted, and two posts of one text are two", async () => {
    const agent = await shared.addAgent();
    const { replies } = await agent.outcome(`STEPS ${sendMessage("It is 4.")} | SAY It is 4.`);
    expect(replies).toMatchObject([{ text: "It is 4." }]);
    await agent.ask(`STEPS ${sendMessage("Ping")} | ${sendMessage("Ping")} | SAY Done.`);
    await agent.ask("STEPS SAY Same. | RUN true | SAY Same.");
    expect(await agent.replies()).toEqual(["It is 4.", "Ping", "Ping", "Done.", "Same."]);
  });
});

describe.concurrent("an unfinished answer", () => {
  test("reaches whoever opens the chat, and stays when it is stopped", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    agent.play(answer([{ text: "Let me look." }, bash("true")]), hangsAfter("Chapter one. It"));
    const early = await tandem.watch(agent.name);
    const id = await agent.send("go");
    const soFar = "Let me look.\n\nChapter one. It";
    await poll(() => textSoFar(early)).toBe(soFar);
    const late = await tandem.watch(agent.name);
    await poll(() => textSoFar(late)).toBe(soFar);

    await agent.ask("/stop");
    expect(await tandem.outcome(id)).toMatchObject({
      message: { state: "stopped" },
      replies: [{ text: soFar, partial: true, sender: "session" }],
    });
    await poll(() => tandem.notes(`meta[in_reply_to]=${id}`)).toMatchObject([
      { content: soFar, metadata: { partial: "true" } },
    ]);
    await agent.ask("go on");
    expect(agent.calls.at(-1).json).toContain("Chapter one. It");
  });

  test("is printed once by a shell that is stopped, and is no answer even when all its words have come", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    agent.play(say("All of it.", { cut: { at: "message_stop", by: "silence" } }));
    const asked = spawnTandem(tandem.env, ["ask", agent.name, "go"]);
    await poll(() => asked.output.stdout).toBe("All of it.");
    await tandem.api("POST", `/api/channels/${agent.name}/stop`);
    expect(await asked.ended).toMatchObject({ code: 1, stdout: "All of it.\n" });
    expect(await tandem.messages(agent.name)).toMatchObject([{ state: "stopped" }, { partial: true }]);
  });

  test("stays when the model keeps reaching its limit on length", async () => {
    const agent = await shared.addAgent();
    agent.direct = () => say(`part ${agent.calls.length},`, { stop: "max_tokens" });
    expect(await agent.outcome("go")).toMatchObject({
      message: { state: "failed", reason: expect.stringContaining("limit on length") },
      replies: [{ text: "part 1, part 2, part 3, part 4,", partial: true }, { sender: "tandem" }],
    });
  });
});

describe.concurrent("silence", () => {
  test.each(["Nothing new. NO_REPLY", "**NO_REPLY**", "NO_REPLY."])("follows a job that ends in %j", async (text) => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const message = `STEPS SAY Checking. | RUN true | SAY ${text}`;
    await tandem.api("POST", "/api/jobs", {
      id: agent.name,
      channel: agent.name,
      message,
      schedule: { at: new Date() },
    });
    await poll(() => tandem.messages(agent.name)).toMatchObject([{ state: "answered" }]);
    const { timeline } = await tandem.timeline((await tandem.messages(agent.name))[0].id);
    expect(timeline).toContainEqual(expect.objectContaining({ kind: "unsent", text: `Checking.\n\n${text}` }));
  });

  test("holds after a subagent or a second attempt too", async () => {
    const agent = await shared.addAgent();
    const text = "STEPS AGENT SLEEP 300 | SAY I will report back. | STOP end_turn | SAY Nothing new. NO_REPLY";
    await agent.outcome({ text, automated: true });
    agent.direct = ({ text, afterTool }) =>
      text.includes("Go on from") ? say("NO_REPLY") : afterTool ? OVERLOADED : undefined;
    await agent.outcome({ text: "STEPS SAY Checking. | RUN true", automated: true });
    expect(await agent.replies()).toEqual([]);
  });

  test("is for what no person wrote: an automated send, note or shell command", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    expect(await agent.outcome({ text: "SAY NO_REPLY", automated: true })).toMatchObject({
      message: { state: "answered", sender: "automation" },
      replies: [],
    });
    expect(agent.calls[0].json).toContain("No person wrote this");
    const note = await tandem.api("POST", "/vault/default/api/notes", {
      content: "SAY NO_REPLY",
      tags: ["agent/message/inbound"],
      metadata: { agent: agent.name, automated: true },
    });
    expect((await tandem.outcome(note.id)).replies).toEqual([]);
    expect(await tandem.cli(["ask", "--automated", "--final", agent.name, "SAY NO_REPLY"])).toMatchObject({
      code: 0,
      stdout: "",
    });
    expect(await agent.ask({ text: "/stop", automated: true })).toBe("echo: /stop");
    expect(await agent.ask("SAY NO_REPLY")).toBe("NO_REPLY");
  });
});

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

  test("goes on when a message that comes meanwhile asks a question, or is refused", async () => {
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
  });

  test("outlives a fault in a message that comes meanwhile, which has its own tools and cost", async () => {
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

  test("keeps a paused answer apart from the message that waits behind it", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const first = await agent.send(RESEARCH);
    await poll(agent.replies).toHaveLength(1);
    const paused = Promise.withResolvers();
    const lastWords = ({ body }) => JSON.stringify(body.messages.findLast(({ role }) => role === "user"));
    agent.direct = (call) => {
      if (lastWords(call).includes("broke off")) return say("It is 4.");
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

  test("of two messages ends each with its own subagent", async () => {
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

  test("that Claude reports in the answer to another message says so", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const first = await agent.send(`AGENT RUN ${WAIT}; echo FOUND`);
    await poll(agent.replies).toHaveLength(1);
    const transcript = "$CLAUDE_CONFIG_DIR/projects/thread/*.jsonl";
    const second = await agent.outcome(
      `RUN mkdir go; until grep -q 'task-''notification' ${transcript}; do sleep 0.05; done`,
    );
    expect(agent.calls.at(-1).json).toContain("<result>result: FOUND");
    expect((await tandem.outcome(first)).message.reason).toContain(`in the reply to message ${second.message.id}`);
  });

  test("belongs to a steering message that came too late to join", async () => {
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

  test("is answered whole, and without the subagent's own words, when the subagent is the quicker", async () => {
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

  test("gives a job and a callback the final answer, also after a 529 on the turn that follows", async () => {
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

  test("ends with /stop, and fails visibly if the turn that follows cannot be had", async () => {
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

  test("that is a command holds up no answer, and what Claude says about it comes whole, also after a 529", async () => {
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
  });

  test("that is a subagent's dev server holds up no answer either", async () => {
    const agent = await shared.addAgent();
    const { replies } = await agent.outcome(
      `STEPS AGENT ${inBackground(WAIT)} | SAY Starting. | STOP end_turn | SAY It is up.`,
    );
    expect(replies.at(-1).finalText).toMatch(/It is up\.|Starting\./);
    expect(await agent.ask("/status")).toContain("Background work");
  });
});
