import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { callTool } from "../../src/demo/moves.ts";
import { descendantsOf, survivorsOf } from "../support/processes.ts";
import { reuseTandem } from "../support/reused-tandem.ts";
import { scratchFolder } from "../support/scratch.ts";
import { slowTest } from "../support/slow-test.ts";
import { SOAK } from "../support/soak.ts";
import { startTandem } from "../support/tandem.ts";

const nextTandem = reuseTandem();
const CRASH_POINT = ["--import", join(import.meta.dirname, "../support/crash-point.ts")];

/** Each message has one reply, in order, both in the transcript and in the vault. */
async function expectAnsweredOnce(tandem, texts) {
  await tandem.idle();
  const echoes = texts.map((text) => `echo: ${text}`);
  expect(await tandem.textsFrom("operator", "assistant")).toEqual(texts);
  expect(await tandem.replies("assistant")).toEqual(echoes);
  const inbound = await tandem.notes("tag=agent/message/inbound");
  const outbound = await tandem.notes("tag=agent/message/outbound");
  expect(inbound.map((note) => note.content)).toEqual(texts);
  expect(outbound.map((note) => [note.content, note.metadata.in_reply_to])).toEqual(
    echoes.map((echo, at) => [echo, inbound[at].id]),
  );
  expect((await tandem.notes("tag=agent/thread"))[0].metadata).toMatchObject({
    status: "ok",
    turn_count: `${texts.length}`,
  });
}

slowTest("SIGKILL during the third of 20 messages loses none, doubles none and leaves no process", async () => {
  const tandem = await nextTandem();
  const texts = Array.from({ length: 20 }, (_, at) => `message ${at + 1}`);
  const sleep = callTool("Bash", { command: "sleep 612" });
  tandem.model.direct = (call) => (call.text === "message 3" ? sleep : undefined);
  for (const text of texts) await tandem.send("assistant", text);
  await expect.poll(() => descendantsOf(tandem.pid).some(({ command }) => command === "sleep 612")).toBe(true);

  const processes = descendantsOf(tandem.pid);
  await tandem.stop("SIGKILL");
  await expect.poll(() => survivorsOf(processes)).toEqual([]);
  tandem.model.direct = undefined;
  await tandem.start();

  await expectAnsweredOnce(tandem, texts);
  expect(tandem.model.calls.at(-1).texts).toEqual(texts);
  expect(tandem.model.callsFor("message 3").at(-1).json).toContain(
    "An earlier attempt at this message was interrupted",
  );
});

test("a kill at any step from accept to delivery leaves exactly one reply", async () => {
  await using tandem = await startTandem({ nodeArgs: CRASH_POINT, database: "sqlite" });
  const orders = join(tandem.home, "crash-point.json");
  const texts = [];

  /** Sends a message, as a client would that repeats it until it is acknowledged. Says whether the daemon died. */
  async function sendThroughCrash({ asNote, before }, steps) {
    const text = `message ${texts.length + 1}`;
    texts.push(text);
    const note = {
      path: `in/${texts.length}`,
      content: text,
      tags: ["agent/message/inbound"],
      metadata: { agent: "assistant" },
    };
    const send = () =>
      asNote
        ? tandem.request("POST", "/vault/default/api/notes", note)
        : tandem.request("POST", "/api/channels/assistant/send", { id: text, text });

    writeFileSync(orders, JSON.stringify({ steps, before }));
    const isAcknowledged = await send().then(
      () => true,
      () => false,
    );
    const isDone = () =>
      tandem.api("GET", "/health").then(
        () => tandem.busyLanes().length === 0,
        () => false,
      );
    await expect.poll(async () => tandem.hasEnded() || (await isDone())).toBe(true);
    const diedOnTheWay = tandem.hasEnded();
    await tandem.stop("SIGKILL");
    rmSync(orders, { force: true });
    await tandem.start();
    if (!isAcknowledged) await send();
    await expectAnsweredOnce(tandem, texts);
    return diedOnTheWay;
  }

  const variant = fc.record({ asNote: fc.boolean(), before: fc.boolean() });
  for (let seed = 1; seed <= (SOAK ? 4 : 1); seed++) {
    const variants = await fc.sample(variant, { seed, numRuns: 100 });
    let steps = 1;
    // Accepting takes the first few writes. After those, the short form takes one in three.
    while (await sendThroughCrash(variants[steps], steps)) steps += SOAK || steps < 4 ? 1 : 3;
    // A message takes eight commits, and the sweep ends at the first step past them. An earlier end would prove nothing.
    expect(steps).toBeGreaterThan(8);
  }
  expect(tandem.model.calls.at(-1).texts).toEqual(texts);
});

slowTest("a message that kills the daemon every time fails visibly, and the next is answered", async () => {
  const tandem = await nextTandem();
  tandem.model.pause("poison");
  const id = await tandem.send("assistant", "poison");
  await tandem.send("assistant", "next");
  for (let crashes = 1; crashes <= 5; crashes++) {
    await expect.poll(() => tandem.model.callsFor("poison").length).toBe(crashes);
    await tandem.restart("SIGKILL");
  }
  await tandem.idle();
  expect((await tandem.timeline(id)).message).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("crashed"),
  });
  expect(await tandem.replies("assistant")).toEqual(["echo: next"]);
});

test("held work, an approval, a schedule and a delegation each happen once across kills", async () => {
  using workspace = scratchFolder();
  const tandem = await nextTandem({
    agents: [
      { name: "keyless", credentialRef: "later" },
      { name: "careful", permissions: "ask", workspace: workspace.path },
      { name: "helper" },
      { name: "boss", delegates: "helper" },
    ],
  });
  const held = await tandem.send("keyless", "wait for me");
  await tandem.send("careful", "RUN echo ran >> log");
  // The boss is killed after it has delegated and before it has answered, so its second attempt delegates again.
  const { promise: never } = Promise.withResolvers();
  tandem.model.direct = (call) =>
    call.text === "the task" || (call.afterTool && call.text.includes("delegate")) ? never : undefined;
  await tandem.send("boss", 'TOOL mcp__tandem__delegate {"agent":"helper","text":"the task"}');
  await tandem.until(held, "held");
  await expect.poll(() => tandem.model.callsFor("the task").length).toBe(1);
  await expect.poll(async () => (await tandem.api("GET", "/api/approvals")).approvals).toHaveLength(1);
  const at = new Date(Date.now() + 1000).toISOString();
  await tandem.api("POST", "/api/jobs", { id: "once", channel: "assistant", message: "due", schedule: { at } });

  await tandem.stop("SIGKILL");
  tandem.model.direct = undefined;
  for (let kills = 0; kills < (SOAK ? 3 : 1); kills++) {
    await tandem.start();
    await expect.poll(() => tandem.replies("assistant")).toEqual(["echo: due"]);
    await tandem.stop("SIGKILL");
  }
  await tandem.start();

  const { approvals } = await tandem.api("GET", "/api/approvals");
  expect(approvals).toHaveLength(1);
  expect(existsSync(join(workspace.path, "log"))).toBe(false);
  await tandem.api("POST", `/api/approvals/${approvals[0].id}`, { decision: "allow" });
  await tandem.api("POST", "/api/credentials/claude/later", { token: "sk-ant-api03-made-up-later" });
  await tandem.idle();

  expect(readFileSync(join(workspace.path, "log"), "utf8")).toBe("ran\n");
  expect(await tandem.notices("careful")).toHaveLength(1);
  expect(await tandem.replies("keyless")).toEqual(["echo: wait for me"]);
  expect(await tandem.notices("keyless")).toHaveLength(1);
  expect(await tandem.replies("assistant")).toEqual(["echo: due"]);
  expect(await tandem.replies("helper")).toEqual(["echo: the task"]);
  expect(await tandem.textsFrom("callback:helper", "boss")).toEqual(["[callback] helper answered:\n\necho: the task"]);
});
