import { expect, test } from "vitest";
import { onTerminal, withPrograms } from "../support/pty.ts";
import { shareTandem, WAIT } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";

const shared = shareTandem();
const [CTRL_C, CTRL_D] = ["\x03", "\x04"];
const pasted = (text) => `\x1b[200~${text}\x1b[201~`;
const chatWith = (agent) => onTerminal(withPrograms(shared.tandem.env), `exec tandem chat ${agent.name}`);
const inbound = async ({ name }) => (await shared.tandem.messages(name)).filter((one) => one.direction === "inbound");

test("a chat streams, takes a paste as one message, asks in place, and stops a turn at Ctrl-C", async () => {
  const agent = await shared.addAgent({ permissions: "ask", mode: "multi-threaded" });
  await using chat = chatWith(agent);
  await chat.at("> ", `${pasted("one\r\ttwo\r")}three\r`);
  await chat.at("echo: one");
  await chat.at("> ", "RUN touch made\r");
  await chat.at("Allow it?", "not there\r");
  await chat.at("says: not there");
  await chat.at("> ", "DRIP 100000 50\r");
  await chat.at("w2 ", "/status\r");
  await chat.at("Running: DRIP", CTRL_C);
  await chat.at("The message is stopped");
  await chat.at("> ", CTRL_D);
  expect(await chat.exited).toBe(0);

  const messages = await inbound(agent);
  expect(messages.map(({ text, state }) => [text, state])).toEqual([
    ["one\n\ttwo\nthree", "answered"],
    ["RUN touch made", "answered"],
    ["DRIP 100000 50", "stopped"],
    ["/status", "answered"],
  ]);
  expect(new Set(messages.map(({ threadId }) => threadId)).size).toBe(1);
  expect(chat.text()).toContain(`--thread ${messages[0].threadId}`);
});

slowTest("what was begun before a request was shown does not answer it", async () => {
  const agent = await shared.addAgent({ permissions: "ask" });
  await using chat = chatWith(agent);
  await chat.at("> ", "SLEEP 1000 RUN touch made\r");
  await expect.poll(() => inbound(agent)).toHaveLength(1);
  chat.type("y");
  const pending = async () => (await shared.tandem.api("GET", "/api/approvals")).approvals;
  await expect.poll(pending).toHaveLength(1);
  chat.type("\r");
  await expect.poll(() => inbound(agent)).toHaveLength(2);
  expect(await pending()).toHaveLength(1);
  await chat.at("Allow it?", "y\r");
  await chat.at("result:");
  await chat.at("echo: y");
});

slowTest(
  "a chat takes answers to questions, shows what others cause in its thread, and outlasts a restart",
  async () => {
    const agent = await shared.addAgent();
    await agent.ask("earlier");
    await using chat = chatWith(agent);
    const options = ["Green", "Black"].map((label) => ({ label, description: label }));
    const questions = [{ question: "Tea?", header: "Tea", multiSelect: false, options }];
    await chat.at("> ", `TOOL AskUserQuestion ${JSON.stringify({ questions })}\r`);
    await chat.at("Your answer: ", "2\r");
    await chat.at('"Tea?"="Black"');
    await chat.at("> ", "FAIL 404\r");
    await chat.at("The message failed");
    await agent.ask("from the web");
    await chat.at("echo: from the web", `RUN ${WAIT}\r`);
    await chat.at("→ Bash");
    await agent.release();
    await chat.at("result:");
    await chat.at("> ", "two\\\rlines\r");
    await chat.at("echo: two\nlines");
    await shared.tandem.restart();
    await chat.at("> ", "again\r");
    await chat.at("echo: again");
    await chat.at("> ", "/exit\r");
    expect(await chat.exited).toBe(0);
    const { reason } = (await inbound(agent)).find(({ state }) => state === "failed");
    const timesShown = (words) => chat.text().split(words).length - 1;
    expect(["earlier", "asks:", reason, "echo: from"].map(timesShown)).toEqual([0, 1, 1, 1]);
  },
);

slowTest("from a pipe each line is a message of one thread, until one gets no reply", async () => {
  const { name } = await shared.addAgent({ mode: "multi-threaded" });
  expect(await shared.tandem.cli(["chat", name], "one\r\n\r\nHISTORY\r\nFAIL 404\r\nnever")).toMatchObject({
    code: 1,
    stdout: 'echo: one\nhistory: ["one"]\n',
  });
  expect(await shared.tandem.cli(["chat", "nobody"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nobody"),
  });
});

slowTest("ask on a terminal takes a refusal with its reason", async () => {
  const { name } = await shared.addAgent({ permissions: "ask" });
  await using ask = onTerminal(withPrograms(shared.tandem.env), `exec tandem ask ${name} RUN touch made`);
  await ask.at("say why", "\x1b[A\r");
  await ask.at("Why not?", "not there\r");
  await ask.at("says: not there");
  expect(await ask.exited).toBe(0);
});
