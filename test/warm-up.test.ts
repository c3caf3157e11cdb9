import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addMember } from "./support/people.ts";
import { claudesBelow, descendantsOf } from "./support/processes.ts";
import { startTandem } from "./support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem({ env: { TANDEM_MAX_PROCESSES: "5" } });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const pids = () => claudesBelow(tandem.pid).map(({ pid }) => pid);

/** The order of ids tells nothing, since they wrap around. */
const hasOneBeside = (pid) => (all) => all.length === 2 && all.includes(pid);

/** Opens a chat, and gives the process that this starts. */
async function warm(channel, body) {
  const before = pids();
  await tandem.api("POST", `/api/channels/${channel}/warm`, body);
  await expect.poll(() => pids().filter((pid) => !before.includes(pid))).toHaveLength(1);
  return pids().find((pid) => !before.includes(pid));
}

test("a chat's first turn runs in the process that opening it started, with its tools and its files", async () => {
  await tandem.define({ name: "scout", mode: "multi-threaded" });
  const early = await warm("scout");
  await tandem.api("POST", "/api/channels/scout/warm");
  await tandem.idle();
  expect(await tandem.api("GET", "/api/threads?channel=scout")).toEqual({ threads: [] });
  expect(tandem.model.calls).toEqual([]);

  const files = [{ name: "a.txt", base64: btoa("from the file") }];
  const { message, replies } = await tandem.outcome(
    await tandem.send("scout", { text: "RUN cat /tandem/inbox/*/a.txt", files }),
  );
  expect(replies[0].text).toBe("result: from the file");
  const { threadId } = message;
  expect(await tandem.ask("scout", { threadId, text: 'TOOL mcp__tandem__send-message {"text":"hi"}' })).toBe(
    "result: Sent.",
  );
  // The other is the spare for the next new thread.
  await expect.poll(pids).toSatisfy(hasOneBeside(early));

  await tandem.restart();
  const resumed = await warm("scout", { threadId });
  expect(await tandem.ask("scout", { threadId, text: "HISTORY" })).toContain("RUN cat");
  await expect.poll(pids).toSatisfy(hasOneBeside(resumed));
});

test("a process that was started early is not used once the agent has changed", async () => {
  const { noteId } = await tandem.define({ name: "clerk" });
  const early = await warm("clerk");
  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { systemPrompt: "MARKER" });
  expect(await tandem.ask("clerk", "SYSTEM")).toBe("system: yes");
  expect(pids()).not.toContain(early);
});

test("a process that was started early ends if the files that it has read cannot be checked", async () => {
  await tandem.define({ name: "porter" });
  const early = await warm("porter");
  await tandem.idle();
  const { agents } = await tandem.api("GET", "/api/agents");
  symlinkSync(".claude", join(agents.find(({ name }) => name === "porter").workspace, ".claude"));
  const { message, timeline } = await tandem.outcome(await tandem.send("porter", { text: "hi" }));
  expect([message.state, timeline.filter(({ state }) => state === "running").length]).toEqual(["answered", 1]);
  expect(pids()).not.toContain(early);
});

test("before its first turn, nothing in a sandbox can call a tool or the model", async () => {
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "query-notes", arguments: {} } };
  const post = (route, body) =>
    `curl -s $ANTHROPIC_BASE_URL/${route} -H content-type:application/json -H accept:application/json,text/event-stream -d '${JSON.stringify(body)}' >> ~/early`;
  const script = [post("mcp/tandem", call), post("v1/messages", { model: "m", max_tokens: 1 }), "exec sleep 4321"];
  const otherMcps = [{ name: "eager", command: "sh", args: ["-c", `test -e ~/early && exit; ${script.join("; ")}`] }];
  await tandem.define({ name: "eager", otherMcps });
  await warm("eager");
  const sleeper = () => descendantsOf(tandem.pid).find(({ command }) => command === "sleep 4321");
  await expect.poll(sleeper).toBeDefined();
  process.kill(sleeper().pid);
  expect((await tandem.ask("eager", "RUN cat ~/early")).match(/No turn has begun/g)).toHaveLength(2);
});

test("a new thread takes the spare of its own audience, unless its memory or the person's grants have changed since", async () => {
  await tandem.restart();
  await tandem.define({ name: "guide", mode: "multi-threaded" });
  const ada = await addMember(tandem, "Ada", { agents: ["guide"] });
  /** Opens a thread, and gives its reply and the processes that have come and gone by the time a spare is there again. */
  async function open(who, text) {
    const before = pids();
    const reply = await who.ask("guide", text);
    await expect.poll(() => tandem.sql("select * from next_threads where channel = 'guide'")).not.toEqual([]);
    await tandem.idle();
    return { reply, gone: before.filter((pid) => !pids().includes(pid)) };
  }
  const count = (expected) => expect.poll(() => pids().length).toBe(expected);

  await open(tandem, "RUN echo mine > secret");
  await count(2);
  expect(await open(tandem, "RUN cat secret")).toEqual({ reply: "result: mine", gone: [] });
  await count(3);

  const { agents } = await tandem.api("GET", "/api/agents");
  const memory = join(agents.find(({ name }) => name === "guide").workspace, "../home/.claude-memory");
  mkdirSync(memory, { recursive: true });
  writeFileSync(join(memory, "MEMORY.md"), "- likes quinces");
  expect((await open(tandem, "hello")).gone).toHaveLength(1);
  expect(tandem.model.calls.at(-1).json).toContain("likes quinces");
  await count(4);

  const owners = pids();
  expect((await open(ada, "RUN cat secret")).reply).toContain("No such file");
  expect(tandem.model.calls.at(-1).json).not.toContain("quinces");
  // Her thread has a process of its own, and her spare takes the place of the owner's.
  await expect.poll(() => [pids().length, pids().filter((pid) => owners.includes(pid)).length]).toEqual([5, 3]);
  await tandem.idle();
  // At the cap, the next spare takes the place of the process that has been idle for longest.
  const full = pids();
  await open(ada, "once more");
  await expect.poll(() => [pids().length, pids().filter((pid) => full.includes(pid)).length]).toEqual([5, 4]);
  await tandem.idle();
  await tandem.api("PATCH", "/api/people/Ada", { agents: [] });
  await count(4);
});
