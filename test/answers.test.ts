import { describe, expect, test } from "vitest";
import { advance } from "../src/core/live-answer.ts";
import { answer, bash, say } from "../src/demo/moves.ts";
import { OVERLOADED, textSoFar } from "./support/answers.ts";
import { poll } from "./support/poll.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { spawnTandem } from "./support/tandem.ts";

const shared = shareTandem();
const TRAIN = "STEPS THINK Which train? | SAY Take the 07:42. | RUN echo saved | SAY Saved.";
const hangsAfter = (...texts) =>
  answer(
    texts.map((text) => ({ text })),
    { cut: { at: "last-block", by: "silence" } },
  );
const sendMessage = (text) => `TOOL mcp__tandem__send-message ${JSON.stringify({ text })}`;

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

  slowTest("stays when it is stopped after its channel has gone to attached clients", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    agent.play(hangsAfter("Chapter one. It"));
    const events = await tandem.watch(agent.name);
    const id = await agent.send("go");
    await poll(() => textSoFar(events)).toBe("Chapter one. It");
    await agent.change({ backend: "attached" });
    await agent.ask("/stop");
    expect(await tandem.outcome(id)).toMatchObject({
      message: { state: "stopped" },
      replies: [{ text: "Chapter one. It", partial: true }],
    });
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
