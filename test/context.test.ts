import { describe, expect, test } from "vitest";
import { callTool, say } from "../src/demo/moves.ts";
import { poll } from "./support/poll.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";

const shared = shareTandem({ env: { TZ: "Pacific/Auckland" } });
const lastSent = (agent) => JSON.stringify(agent.calls.at(-1).body.messages.findLast(({ role }) => role === "user"));

describe.concurrent("a session's size", () => {
  /** Has the session grow to `tokens`, sends one more message, and says whether that compacted it. */
  async function isCompactedAt(agent, tokens) {
    await agent.ask("one");
    agent.play(say("two", { usage: { input_tokens: 1000, cache_read_input_tokens: tokens - 1000 } }));
    await agent.ask("two");
    const status = await agent.ask("/status");
    await agent.ask("three");
    return { status, isCompacted: lastSent(agent).includes("three") && agent.calls.length > 3 };
  }

  test("is kept under 200,000 tokens, and shown", async () => {
    const agent = await shared.addAgent();
    const { status, isCompacted } = await isCompactedAt(agent, 190_000);
    expect(status).toContain("Context: 190,000 of 200,000 tokens (95%)");
    expect(isCompacted).toBe(true);
    const { threads } = await shared.tandem.api("GET", `/api/threads?channel=${agent.name}`);
    expect(threads[0].context).toEqual({ tokens: 100, limit: 200_000 });
    expect((await agent.replies()).at(-1)).toBe("echo: three");
    await agent.ask("/new");
    expect(await agent.ask("/status")).toContain("Context: 0 of");
  });

  slowTest("follows `contextTokens`", async () => {
    expect(await isCompactedAt(await shared.addAgent({ contextTokens: "400k" }), 300_000)).toMatchObject({
      status: expect.stringContaining("300,000 of 400,000"),
      isCompacted: false,
    });
    expect((await isCompactedAt(await shared.addAgent({ contextTokens: 100_000 }), 90_000)).isCompacted).toBe(true);
  });
});

describe.concurrent("the model knows", () => {
  test("what a job and another agent posted to the chat, with their files, and is told once", async () => {
    const { tandem } = shared;
    const chat = await shared.addAgent();
    const scout = await shared.addAgent({ channels: chat.name });
    const message = "SAY Three flats: Alder Road, Birch Lane, Cedar Close.";
    const job = { id: scout.name, channel: scout.name, deliverTo: chat.name, message, schedule: { at: new Date() } };
    await tandem.api("POST", "/api/jobs", job);
    await poll(chat.replies).toHaveLength(1);
    const file = JSON.stringify({ path: "plan.txt", caption: "The floor plan", channel: chat.name });
    await scout.ask(`STEPS RUN echo two rooms > plan.txt | TOOL mcp__tandem__send-file ${file} | SAY Sent.`);

    await chat.ask("More on the second one");
    expect(lastSent(chat)).toMatch(
      new RegExp(`the agent ${scout.name}.*Birch Lane.*floor plan.*More on the second one`),
    );
    expect(await chat.ask(`RUN cat ${/\/tandem\/inbox\/\w+\/plan\.txt/.exec(lastSent(chat))}`)).toBe(
      "result: two rooms",
    );
    expect(agentSaw(chat, "Birch Lane")).toBe(1);
    expect(lastSent(scout)).not.toContain("The chat also shows");
  });

  slowTest("what its own job posted, in the next thread that a person starts", async () => {
    const agent = await shared.addAgent({ mode: "multi-threaded" });
    const job = { id: agent.name, channel: agent.name, message: "SAY Cars: Audi, Opel.", schedule: { at: new Date() } };
    await shared.tandem.api("POST", "/api/jobs", job);
    await poll(agent.replies).toHaveLength(1);
    await agent.ask("More on the second car");
    expect(agentSaw(agent, "Opel")).toBe(1);
    await agent.ask("Something else");
    expect([agentSaw(agent, "Opel"), agentSaw(agent, "second car")]).toEqual([0, 0]);
  });

  const agentSaw = (agent, words) => agent.calls.at(-1).json.split(words).length - 1;

  test("of a message that failed, and of one that the person replies to", async () => {
    const agent = await shared.addAgent();
    const { replies } = await agent.outcome("SAY The first answer.");
    agent.direct = () => ({ kind: "fail", status: 404 });
    await agent.outcome("Book the table");
    agent.direct = undefined;
    await agent.ask({ text: "Try again", inReplyTo: replies[0].id });
    expect(lastSent(agent)).toMatch(
      /replies to one that says: .*The first answer.*which failed.*Book the table.*Try again/,
    );
  });

  test("who wrote and when, in the owner's time", async () => {
    const agent = await shared.addAgent();
    const { message } = await agent.outcome("hi");
    const [, weekday, written] =
      /from=person:\\"operator\\" person=owner:\\"owner\\" written=(\w+) ([\dT:-]+\+1[23]:00)/.exec(lastSent(agent));
    expect(Date.parse(written)).toBe(Math.floor(Date.parse(message.ts) / 1000) * 1000);
    expect(weekday).toBe(
      new Date(message.ts).toLocaleDateString("en", { weekday: "short", timeZone: "Pacific/Auckland" }),
    );
    expect(lastSent(agent)).toMatch(/now=\w{3} [\dT:-]+\+1[23]:00 zone=Pacific\/Auckland/);
  });
});

describe.concurrent("an answer to a question", () => {
  const question = (text, labels) => ({
    question: text,
    header: "Choice",
    multiSelect: false,
    options: labels.map((label) => ({ label, description: "" })),
  });

  /** Has the agent ask, and gives the request with the message that it is for. */
  async function asks(agent, message, ...questions) {
    agent.play(callTool("AskUserQuestion", { questions }));
    const id = await agent.send(message);
    const find = async () =>
      (await shared.tandem.api("GET", "/api/approvals")).approvals.find((one) => one.messageId === id);
    await poll(find).toBeDefined();
    return { ...(await find()), heard: async () => (await shared.tandem.outcome(id)).replies[0].text };
  }

  test("that is a number is that number where the options are numbers", async () => {
    const agent = await shared.addAgent();
    const howMany = question("How many?", ["10", "50", "100"]);
    const first = await asks(agent, "go", howMany);
    expect(first.prompt).toMatch(/C\. 100\s+Answer with a letter/);
    await agent.send("3");
    expect(await first.heard()).toContain('"How many?"="3"');
    const second = await asks(agent, "again", howMany);
    await agent.send("c");
    expect(await second.heard()).toContain('"How many?"="100"');
  });

  test("follows what Claude said before it, and a message that cannot be one is told that it waits", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const ask = `TOOL AskUserQuestion ${JSON.stringify({ questions: [question("Which?", ["One", "Two"])] })}`;
    const id = await agent.send(`STEPS SAY Plan one drops the table. | ${ask} | SAY Done.`);
    await poll(agent.notices).toHaveLength(1);
    await agent.send({ text: "a photo", files: [{ name: "a.txt", base64: btoa("a") }] });
    await agent.send("2");
    await tandem.outcome(id);
    expect((await tandem.messages(agent.name)).slice(1, 7).map(({ text }) => text)).toEqual([
      "Plan one drops the table.",
      expect.stringContaining("Which?"),
      "a photo",
      expect.stringContaining("has a question open"),
      "2",
      "Done.",
    ]);
  });

  test("from a form is taken word for word, and shows in the transcript", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    const asked = await asks(
      agent,
      "go",
      question("Guests?", ["None", "A few", "Many"]),
      question("Drink?", ["Tea", "Coffee"]),
    );
    const address = `/api/approvals/${asked.id}`;
    expect(await tandem.request("POST", address, { answers: ["3"] })).toMatchObject({ status: 400 });
    await tandem.api("POST", address, { answers: ["3", "Coffee"] });
    expect(await asked.heard()).toContain('"Guests?"="3", "Drink?"="Coffee"');
    expect(await tandem.textsFrom("operator", agent.name)).toEqual(["go", "3\nCoffee"]);
  });

  test("is not a message in a new thread or in another", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent({ mode: "multi-threaded" });
    const asked = await asks(agent, { text: "go", subject: "trip" }, question("Where?", ["Rome", "Oslo"]));
    expect(await agent.ask("something new")).toBe("echo: something new");
    expect(await agent.ask({ text: "2", subject: "shopping" })).toBe("echo: 2");
    await agent.send({ text: "2", subject: "trip" });
    expect(await asked.heard()).toContain('"Where?"="Oslo"');
    expect((await tandem.api("GET", `/api/threads?channel=${agent.name}`)).threads).toHaveLength(3);
  });
});
