import { expect, test } from "vitest";
import { descendantsOf, survivorsOf } from "./support/processes.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { startTandem } from "./support/tandem.ts";
import { connect } from "./support/terminal.ts";

const nextTandem = reuseTandem();
const TAKE_OVER = "/terminal/scout?mode=take-over";
const WAITING = "The thread has been taken over in a terminal.";

const isCommitted = (tandem, words) =>
  tandem.sql("select bytes from checkpoints").some(({ bytes }) => bytes.includes(words));

test("a take-over waits for the turn, holds the messages behind it, frees its slot, and is remembered", async () => {
  await using tandem = await startTandem({ agents: [{ name: "scout" }], env: { TANDEM_MAX_TURNS: "1" } });
  const resume = tandem.model.pause("first");
  await tandem.until(await tandem.send("scout", "first"), "running");
  const behind = await tandem.send("scout", "HISTORY");
  using claude = await connect(tandem, TAKE_OVER);
  await claude.reaches("waiting");
  resume();
  await claude.shows("echo: first");
  expect(claude.text()).not.toContain("system-reminder");
  await tandem.until(behind, "held");
  expect((await tandem.timeline(behind)).message.reason).toBe(WAITING);
  expect(await tandem.notices("scout")).toEqual([expect.stringContaining(WAITING)]);
  expect(await tandem.ask("assistant", "meanwhile")).toBe("echo: meanwhile");
  using second = await connect(tandem, TAKE_OVER);
  expect(second.info()).toMatchObject({ id: claude.info().id, viewers: 2 });

  const cost = async () => (await tandem.api("GET", "/api/threads?channel=scout")).threads[0].usage.costUsd;
  const before = await cost();
  await claude.say("by hand", "echo: by hand");
  await expect.poll(cost).toBeGreaterThan(before);
  // A changed setting has every held lane look again.
  await tandem.settings({ dailyBudgetUsd: 100 });
  expect(await tandem.state(behind)).toBe("held");
  await tandem.api("DELETE", `/api/terminals/${claude.info().id}`);
  expect((await tandem.outcome(behind)).replies[0].text).toBe('history: ["first","by hand"]');
  expect([await tandem.textsFrom("terminal", "scout"), await tandem.replies("scout")]).toEqual([
    ["by hand"],
    ["echo: first", "echo: by hand", 'history: ["first","by hand"]'],
  ]);
  await tandem.idle();
});

test("after a crash what was said is remembered, the thread goes on, and the take-over is gone", async () => {
  await using tandem = await startTandem({ agents: [{ name: "scout" }], env: { TANDEM_SANDBOX: "sandbox-runtime" } });
  await tandem.ask("scout", "first");
  using claude = await connect(tandem, TAKE_OVER);
  await claude.say("by hand", "echo: by hand");
  await expect.poll(() => isCommitted(tandem, "echo: by hand")).toBe(true);
  const behind = await tandem.send("scout", "HISTORY");
  await tandem.until(behind, "held");
  const processes = descendantsOf(tandem.pid);
  await tandem.restart("SIGKILL");
  expect((await tandem.outcome(behind)).replies[0].text).toBe('history: ["first","by hand"]');
  expect(await tandem.api("GET", "/api/terminals")).toEqual({ terminals: [] });
  expect(survivorsOf(processes)).toEqual([]);
});

test("it has the agent's tools and budget, follows /clear, and is stored when Tandem stops", async () => {
  const tandem = await nextTandem({ agents: [{ name: "scout" }] });
  await tandem.ask("scout", "first");
  using claude = await connect(tandem, `${TAKE_OVER}&cols=200`);
  await claude.say("RUN echo made > made.txt; echo $((6*7))", "result: 42");
  await claude.say('TOOL mcp__tandem__send-file {"path":"made.txt","caption":"Here."}', "result: Sent.");
  expect((await tandem.messages("scout")).find(({ files }) => files)).toMatchObject({
    text: "Here.",
    files: [{ name: "made.txt" }],
  });
  await tandem.settings({ dailyBudgetUsd: 0 });
  await claude.say("too dear", "budget of $0.00 is spent");
  await tandem.settings({ dailyBudgetUsd: null });
  await claude.say("/clear", "");
  await expect.poll(() => isCommitted(tandem, "<command-name>/clear")).toBe(true);
  await claude.say("afresh", "echo: afresh");
  await tandem.restart();
  expect(await claude.ended()).toBe("Tandem is stopping.");
  const history = await tandem.ask("scout", "HISTORY");
  expect(history).toContain("afresh");
  expect(history).not.toContain("first");
});

test("it has the agent's prompt and credential, and says why when it cannot start", async () => {
  const scout = { name: "scout", systemPrompt: "MARKER", filesystem: "full", network: "restricted" };
  await using tandem = await startTandem({ agents: [scout], env: { TANDEM_API_KEY: undefined } });
  const waiting = await tandem.send("scout", "first");
  await tandem.until(waiting, "held");
  const { terminal } = await tandem.api("POST", "/api/terminals", { agent: "scout", mode: "take-over" });
  const described = async () => (await tandem.api("GET", `/api/terminals/${terminal.id}`)).terminal;
  await expect.poll(described).toMatchObject({ state: "ended", reason: expect.stringContaining("tandem login") });

  await tandem.api("POST", "/api/credentials/claude", { token: "sk-ant-oat01-made-up-for-the-tests" });
  await tandem.until(waiting, "answered");
  using claude = await connect(tandem, TAKE_OVER);
  await claude.say("SYSTEM MARKER", "system: yes");
  expect(claude.raw).not.toContain("made-up");
});

test("an agent that must ask does so in the terminal, and a reset or deletion of the thread ends it", async () => {
  const tandem = await nextTandem({ agents: [{ name: "scout", permissions: "ask" }] });
  await tandem.ask("scout", "first");
  using claude = await connect(tandem, TAKE_OVER);
  const { threadId } = claude.info();
  const foreign = connect(tandem, `/terminal/assistant?mode=take-over&threadId=${threadId}`);
  await expect(foreign).rejects.toMatchObject({ status: 400 });
  await claude.say("RUN touch asked", "Do you want to proceed?");
  await tandem.api("POST", `/api/threads/${threadId}/reset`);
  expect(await claude.ended()).toBe("The thread was given a new session.");

  using fresh = await connect(tandem, TAKE_OVER);
  await fresh.say("begun by hand", "echo: begun by hand");
  await fresh.say("/exit", "");
  expect(await fresh.ended()).toBe("Claude Code has ended.");
  expect(await tandem.ask("scout", "HISTORY")).toMatch(/^history: \["begun by hand"/);

  using doomed = await connect(tandem, TAKE_OVER);
  await doomed.reaches("open");
  await tandem.api("DELETE", `/api/threads/${threadId}`);
  expect(await doomed.ended()).toBe("The thread was deleted.");
  await tandem.idle();
});
