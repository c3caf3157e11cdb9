import { afterAll, beforeAll, expect, test } from "vitest";
import { claudesBelow, descendantsOf } from "./support/processes.ts";
import { startTandem } from "./support/tandem.ts";

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem();
});
afterAll(() => tandem[Symbol.asyncDispose]());

const pids = () => claudesBelow(tandem.pid).map(({ pid }) => pid);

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
  expect(pids()).toEqual([early]);

  await tandem.restart();
  const resumed = await warm("scout", { threadId });
  expect(await tandem.ask("scout", { threadId, text: "HISTORY" })).toContain("RUN cat");
  expect(pids()).toEqual([resumed]);
});

test("a process that was started early is not used once the agent has changed", async () => {
  const { noteId } = await tandem.define({ name: "clerk" });
  const early = await warm("clerk");
  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { systemPrompt: "MARKER" });
  expect(await tandem.ask("clerk", "SYSTEM")).toBe("system: yes");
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
