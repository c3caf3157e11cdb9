import { expect, test } from "vitest";
import { callTool, FAULTS, say } from "../src/demo/moves.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowRows, slowTest } from "./support/slow-test.ts";

const nextTandem = reuseTandem();
const RING = [
  { name: "a", delegates: "b" },
  { name: "b", delegates: "c" },
  { name: "c", delegates: "a" },
];
const channelOf = (call) => [...call.json.matchAll(/channel=(\w+)/g)].at(-1)[1];
const delegate = (agent, text) => callTool("mcp__tandem__delegate", { agent, text });

/** Every agent passes whatever it gets, callbacks included, to the next. */
const forwardTo = (next) => (call) =>
  call.afterTool ? say("Got it, thanks") : delegate(next[channelOf(call)], "pass it on");

/** One agent's calls get these moves in turn. */
const scriptOf = (agent, moves) => (call) => (channelOf(call) === agent ? moves.shift()?.() : undefined);

const fromAgents = (tandem) => tandem.sql("select hops from turns where author = 'agent'");

test("a delegate's answer comes back as a callback, and only listed agents can be asked", async () => {
  const tandem = await nextTandem({ agents: RING });
  expect(await tandem.tool("a", "delegate", { agent: "c", text: "hi" })).toContain("may delegate only to: b");
  expect(await tandem.ask("assistant", "TOOLS")).not.toContain("delegate");

  expect(await tandem.tool("a", "delegate", { agent: "b", text: "/new", correlation_id: "c1" })).toContain(
    '"correlation_id":"c1"',
  );
  await tandem.idle();
  const [task] = await tandem.notes("tag=agent/message/inbound&meta[channel]=b");
  const [answer] = await tandem.notes("tag=agent/message/outbound&meta[channel]=b");
  expect(task.metadata).toMatchObject({
    sender: "agent:a",
    reply_to: "a",
    correlation_id: "c1",
    delegation_depth: "1",
  });
  expect(await tandem.notes("meta[callback]=true")).toMatchObject([
    {
      content: "[callback] b answered:\n\necho: /new",
      metadata: { agent: "a", sender: "callback:b", status: "ok", correlation_id: "c1", source_message: answer.id },
    },
  ]);

  await tandem.tool("a", "delegate", { agent: "b", text: "FAIL 404" });
  await tandem.idle();
  expect((await tandem.notes("meta[callback]=true"))[1].metadata.status).toBe("error");
});

test("the asker is called back when its delegate's thread is deleted in mid-turn", async () => {
  const tandem = await nextTandem({ agents: [{ name: "a", delegates: "b" }, { name: "b" }] });
  tandem.model.direct = scriptOf("b", [() => new Promise(() => {})]);
  await tandem.tool("a", "delegate", { agent: "b", text: "the task" });
  await expect.poll(() => tandem.model.calls.map(channelOf)).toContain("b");
  const [{ threadId }] = await tandem.messages("b");
  await tandem.api("DELETE", `/api/threads/${threadId}`);
  await tandem.idle();
  expect(await tandem.textsFrom("callback:b", "a")).toEqual(["[callback] b gave no answer: The thread was deleted."]);
});

test("a delegation that succeeds at its second try is not made again after a crash", async () => {
  const tandem = await nextTandem({ agents: [{ name: "a", delegates: "b" }] });
  const [hasDelegated, never] = [Promise.withResolvers(), Promise.withResolvers()];
  const again = () => delegate("b", "the task");
  tandem.model.direct = scriptOf("a", [
    again,
    () => tandem.define({ name: "b" }).then(again),
    () => hasDelegated.resolve() ?? never.promise,
    again,
  ]);
  const id = await tandem.send("a", "start");
  await hasDelegated.promise;
  await tandem.restart("SIGKILL");
  await tandem.outcome(id);
  await tandem.idle();
  expect(await tandem.textsFrom("agent:a", "b")).toEqual(["the task"]);
});

test("a delegation that is knowingly made again after a hold is a second one", async () => {
  const tandem = await nextTandem({ agents: RING });
  const again = () => delegate("b", "the task");
  tandem.model.direct = scriptOf("a", [again, FAULTS["no-credit"], again]);
  const id = await tandem.send("a", "start");
  await tandem.until(id, "held");
  await tandem.api("POST", "/api/holds/retry");
  await tandem.until(id, "answered");
  await tandem.idle();
  expect(await tandem.textsFrom("agent:a", "b")).toEqual(["the task", "the task"]);
});

test("a delegation is not made again in the new session that replaces one that has grown too long", async () => {
  const tandem = await nextTandem({ agents: RING });
  const again = () => delegate("b", "the task");
  tandem.model.direct = scriptOf("a", [again, FAULTS["no-credit"]]);
  const id = await tandem.send("a", "start");
  await tandem.until(id, "held");
  const inNewSession = scriptOf("a", [again]);
  const { json } = tandem.model.calls.findLast((call) => channelOf(call) === "a");
  const [oldCall] = /toolu_\w+/.exec(json);
  tandem.model.direct = (call) => (call.json.includes(oldCall) ? FAULTS["too-long"]() : inNewSession(call));
  await tandem.api("POST", "/api/holds/retry");
  await tandem.until(id, "answered");
  await tandem.idle();
  expect(await tandem.textsFrom("agent:a", "b")).toEqual(["the task"]);
});

test.each(
  slowRows([
    ["turns", { maxChainTurns: 5 }, (turns) => turns.length === 5],
    ["hops", { maxChainHops: 3 }, (turns) => Math.max(...turns.map(({ hops }) => hops)) === 3],
    ["maxChainUsd", { maxChainUsd: 0.003 }, (turns) => turns.length < 8],
  ]),
)("agents that forward in a ring stop at the cap on %s, with one notice", async (cap, settings, isCapped) => {
  const tandem = await nextTandem({ agents: RING });
  await tandem.settings(settings);
  tandem.model.direct = forwardTo({ a: "b", b: "c", c: "a" });
  await tandem.send("a", "start");
  // All that the caps count is stored, so a crash resets nothing.
  await expect.poll(() => fromAgents(tandem).length).toBeGreaterThan(1);
  await tandem.restart("SIGKILL");
  await tandem.idle();

  expect(fromAgents(tandem)).toSatisfy(isCapped);
  expect(await tandem.notices("a")).toEqual([expect.stringContaining(cap)]);
  expect([...(await tandem.notices("b")), ...(await tandem.notices("c"))]).toEqual([]);
});

slowTest("the cap on spend counts the first turn too", async () => {
  const tandem = await nextTandem();
  await tandem.settings({ maxChainUsd: 0.0005 });
  const { message } = await tandem.outcome(await tandem.send("assistant", "RUN echo one"));
  expect(message).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("maxChainUsd"),
    usage: { costUsd: 0.0006 },
  });
  expect(await tandem.ask("assistant", "next")).toBe("echo: next");
});

slowTest("a person goes before the agents' messages that are waiting, and a turn may end in silence", async () => {
  const tandem = await nextTandem({ agents: RING });
  const resume = tandem.model.pause("busy");
  await tandem.until(await tandem.send("b", "busy"), "running");
  await tandem.tool("a", "delegate", { agent: "b", text: "SAY NO_REPLY" });
  await tandem.send("b", "person one");
  await tandem.send("b", "person two");
  resume();
  await tandem.idle();

  const heard = tandem.model.calls.filter((call) => channelOf(call) === "b").map(({ text }) => text);
  expect(heard).toEqual(["busy", "person one", "person two", "SAY NO_REPLY"]);
  expect(await tandem.replies("b")).toEqual(["echo: busy", "echo: person one", "echo: person two"]);
  expect((await tandem.messages("b"))[1]).toMatchObject({
    sender: "agent:a",
    state: "answered",
    reason: "The agent had nothing to say.",
  });
  expect((await tandem.outcome(await tandem.send("b", "SAY"))).message).toMatchObject({
    state: "answered",
    reason: expect.any(String),
  });
});
