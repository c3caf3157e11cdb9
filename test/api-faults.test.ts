import { describe, expect, test } from "vitest";
import { FAULTS, say } from "../src/demo/moves.ts";
import { OVERLOADED } from "./support/answers.ts";
import { clockOf, FAKE_CLOCK } from "./support/clock.ts";
import { poll } from "./support/poll.ts";
import { claudesBelow } from "./support/processes.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowRows, slowTest } from "./support/slow-test.ts";

const shared = shareTandem(FAKE_CLOCK);
const SUBSCRIPTION = "sk-ant-oat01-made-up-for-";
const REFUSAL = say("I was about to", { stop: "refusal" });
const modelOf = ({ body }) => /opus|sonnet|haiku/.exec(body.model)[0];

describe.concurrent("a fault that will pass", () => {
  test.each(
    slowRows([
      ["spend-limit", /reached its spend limit \(.*2099-01-01.*\)\. Raise the limit/],
      ["no-credit", /has no credit left/],
      ["disabled", /organisation .* has been disabled/],
      ["region", /this machine's network, whatever the key/],
    ]),
  )("such as %s is held with its real cause, and then answered in the same session", async (fault, cause) => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    await agent.ask("before");
    agent.direct = FAULTS[fault];
    const id = await agent.send("HISTORY");
    await tandem.until(id, "held");
    expect(new Set(agent.calls.map(({ body }) => body.model)).size).toBe(1);

    agent.direct = undefined;
    await tandem.api("POST", "/api/holds/retry");
    expect((await tandem.outcome(id)).replies).toMatchObject([{ text: 'history: ["before"]' }]);
    expect(await agent.notices()).toEqual([expect.stringMatching(cause)]);
  });

  slowTest("such as a limit on Opus holds Opus alone, until the model is changed", async () => {
    const { tandem } = shared;
    const opus = await shared.addAgent({ model: "opus", key: `${SUBSCRIPTION}opus` });
    const sonnet = await tandem.define({ name: "on-sonnet", credentialRef: opus.name });
    opus.direct = (call) => (modelOf(call) === "opus" ? FAULTS["opus-limit"]() : undefined);
    const id = await opus.send("hi");
    await tandem.until(id, "held");
    expect(await opus.notices()).toEqual([expect.stringMatching(/is reached for opus\. It resets at/)]);
    expect(await tandem.ask(sonnet.name, "hi")).toBe("echo: hi");
    expect(await tandem.state(id)).toBe("held");

    await opus.change({ model: "sonnet" });
    await tandem.until(id, "answered");
  });

  test("such as a subscription's limit on all models holds them all, fallback or not", async () => {
    const agent = await shared.addAgent({ model: "opus", fallbackModel: "sonnet", key: `${SUBSCRIPTION}all` });
    const limit = FAULTS["opus-limit"]();
    agent.direct = () => ({
      ...limit,
      headers: { ...limit.headers, "anthropic-ratelimit-unified-representative-claim": "seven_day" },
    });
    await shared.tandem.until(await agent.send("hi"), "held");
    expect(agent.calls.map(modelOf)).toEqual(["opus"]);
  });

  test("is bridged by `fallbackModel`, which is said once", async () => {
    const agent = await shared.addAgent({ model: "opus", fallbackModel: "sonnet", key: `${SUBSCRIPTION}fallback` });
    await agent.ask("before");
    agent.direct = (call) => (modelOf(call) === "opus" ? FAULTS["opus-limit"]() : undefined);
    await agent.ask("one");
    expect(await agent.ask("HISTORY")).toBe('history: ["before","one"]');
    expect(agent.calls.map(modelOf)).toEqual(["opus", "opus", "sonnet", "sonnet"]);
    expect(await agent.notices()).toEqual([expect.stringMatching(/reached for opus.*goes on with sonnet/)]);
  });

  test("ends the fallback when the usual model is back", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent({ model: "opus", fallbackModel: "haiku" });
    agent.direct = (call) => (modelOf(call) === "opus" ? { kind: "fail", status: 529, retryAfter: "0" } : undefined);
    expect(await agent.ask("one")).toBe("echo: one");
    expect(modelOf(agent.calls.at(-1))).toBe("haiku");

    agent.direct = undefined;
    tandem.sql("update holds set until = since where scope like ?", `credential:${agent.name}:%`);
    await agent.ask("two");
    expect(modelOf(agent.calls.at(-1))).toBe("opus");
    expect(await agent.notices()).toEqual([expect.stringMatching(/overloaded.*goes on with haiku/)]);
  });
});

describe.concurrent("a session", () => {
  test("loses what made Claude refuse, with one notice, and goes on", async () => {
    const agent = await shared.addAgent();
    await agent.ask("before");
    const session = agent.sessions();
    agent.direct = ({ json }) => (json.includes("FORBIDDEN-WORD") ? REFUSAL : undefined);
    const { message, replies } = await agent.outcome("STEPS SAY Reading it. | RUN echo FORBIDDEN''-WORD");
    expect(message).toMatchObject({ state: "failed", reason: expect.stringContaining("safeguards refused") });
    expect(replies).toMatchObject([{ text: "Reading it.", partial: true }, { sender: "tandem" }]);
    expect(agent.calls.length).toBeLessThanOrEqual(4);

    expect(await agent.ask("what is 2+2?")).toBe("echo: what is 2+2?");
    expect(agent.calls.at(-1).texts).toEqual(["before", expect.stringContaining("safeguards refused"), "what is 2+2?"]);
    expect(agent.sessions()).toEqual(session);
    expect(await agent.notices()).toHaveLength(1);
  });

  slowTest("is not told again of a post that made Claude refuse", async () => {
    const agent = await shared.addAgent();
    const poster = await shared.addAgent({ channels: agent.name });
    await shared.tandem.tool(poster.name, "send-message", { text: "FORBIDDEN-WORD", channel: agent.name });
    agent.direct = ({ json }) => (json.includes("FORBIDDEN-WORD") ? REFUSAL : undefined);
    expect((await agent.outcome("one")).message.state).toBe("failed");
    expect(await agent.ask("two")).toBe("echo: two");
  });

  slowTest("that makes Claude refuse every message is replaced at the second", async () => {
    const agent = await shared.addAgent();
    await agent.ask("STEPS RUN echo FORBIDDEN''-WORD | SAY Read.");
    agent.direct = ({ json }) => (json.includes("FORBIDDEN-WORD") ? REFUSAL : undefined);
    expect((await agent.outcome("one")).message.state).toBe("failed");
    expect(await agent.ask("two")).toBe("echo: two");
    expect((await agent.notices()).at(-1)).toContain("new session");
  });

  test.each([
    ["a content filter's 400", FAULTS.filter()],
    ["a content filter in the stream", say("It was the best of", { cut: { at: "last-block", by: FAULTS.filter() } })],
  ])("outlasts %s, which fails that message alone", async (_, move) => {
    const agent = await shared.addAgent();
    await agent.ask("before");
    const session = agent.sessions();
    agent.play(move);
    expect(await agent.outcome("quote the book")).toMatchObject({
      message: { state: "failed", reason: expect.stringContaining("content filter") },
      replies: [{ sender: "tandem" }],
    });
    expect(await agent.ask("HISTORY")).toMatch(/^history: \["before"/);
    expect(agent.sessions()).toEqual(session);
  });

  test("outlasts a rejection that does not come again", async () => {
    const agent = await shared.addAgent();
    await agent.ask("before");
    const events = await shared.tandem.watch(agent.name);
    agent.direct = () =>
      events.some(({ reason }) => reason?.includes("rejected")) ? undefined : { kind: "fail", status: 400 };
    expect(await agent.ask("HISTORY")).toBe('history: ["before"]');
    expect(await agent.notices()).toEqual([]);
  });
});

// These move the daemon's clock, so they run alone.
describe("over many attempts", () => {
  let clock: ReturnType<typeof clockOf>;

  /** Waits for a message's state, and lets each pause before its next attempt pass at once. */
  function skipPausesUntil(id, state) {
    const { tandem } = shared;
    clock ??= clockOf(tandem);
    return poll(async () => {
      const { message } = await tandem.timeline(id);
      const [work] = tandem.sql("select due_at from work where lane = ?", `turn:${message.threadId}`);
      const pauseMs = Date.parse(work?.due_at) - clock.now();
      if (message.state !== state && pauseMs > 0) await clock.pass(pauseMs);
      return message.state;
    }).toBe(state);
  }

  test("a long outage is held, with one notice that names no gateway, and then answered", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent();
    agent.direct = () => ({ kind: "fail", status: agent.calls.length % 2 ? 529 : 503, retryAfter: "0" });
    const id = await agent.send("hi");
    await skipPausesUntil(id, "held");
    agent.direct = undefined;
    await skipPausesUntil(id, "answered");
    const { replies, timeline } = await tandem.outcome(id);
    expect(replies).toMatchObject([{ text: "echo: hi" }]);
    expect(await agent.notices()).toEqual([expect.stringContaining("overloaded or down for opus")]);
    expect(JSON.stringify(timeline)).not.toMatch(/gateway|127\.0\.0\.1/);
  });

  slowTest("an outage of both models is told once, whichever is probed last", async () => {
    const { tandem } = shared;
    const agent = await shared.addAgent({ model: "opus", fallbackModel: "haiku" });
    agent.direct = () => OVERLOADED;
    const id = await agent.send("hi");
    await skipPausesUntil(id, "held");
    const timesHeld = async () => (await tandem.timeline(id)).timeline.filter(({ state }) => state === "held").length;
    // The usual model is probed alone, after which the fallback is the first to be free.
    const before = await timesHeld();
    tandem.sql("update holds set until = since where scope like ?", `credential:${agent.name}:%:opus`);
    await agent.change({ replies: "final" });
    await poll(timesHeld).toBeGreaterThan(before);
    expect(await agent.notices()).toEqual([
      expect.stringContaining("goes on with haiku"),
      expect.stringMatching(/down for opus\..*down for haiku\. Messages wait/),
    ]);
  });

  test("a session outlasts a CLI that is killed again and again", async () => {
    const agent = await shared.addAgent();
    await agent.ask("before");
    const [{ session_id }] = agent.sessions();
    const kill = () => {
      process.kill(claudesBelow(shared.tandem.pid).find(({ command }) => command.includes(session_id)).pid, "SIGKILL");
    };
    agent.play(kill, kill, kill, kill);
    await skipPausesUntil(await agent.send("HISTORY"), "answered");
    expect((await agent.replies()).at(-1)).toBe('history: ["before"]');
    expect(agent.calls).toHaveLength(6);
    expect(await agent.notices()).toEqual([]);
  });
});
