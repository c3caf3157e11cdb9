import { expect, test } from "vitest";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";

const shared = shareTandem();

test("too many JSON values are refused by routes and MCP endpoints alike", async () => {
  const { tandem } = shared;
  await tandem.define({ name: "counted", backend: "attached" });
  const body = `{"text": "hi", "files": [${"1,".repeat(100_000)}1]}`;
  for (const path of ["/api/channels/counted/send", "/vault/default/api/notes", "/vault/default/mcp", "/mcp/counted"]) {
    const { status, body: answer } = await tandem.request("POST", path, body);
    expect([status, JSON.stringify(answer)]).toEqual([413, expect.stringContaining("over 100,000 JSON values")]);
  }
});

test("long messages come in pages by size, and a reader who follows them gets all", async () => {
  const { tandem } = shared;
  await tandem.define({ name: "wordy", backend: "attached" });
  const ids = [];
  for (let count = 0; count < 10; count++) ids.push(await tandem.send("wordy", `word${" ".repeat(1e6)}${count}`));
  async function page(query) {
    const { messages, ...more } = await tandem.api("GET", `/api/channels/wordy/messages?${query}`);
    return { ids: messages.map(({ id }) => id), ...more };
  }
  expect(await page("")).toEqual({ ids: ids.slice(2), hasEarlier: true, hasLater: false });
  expect(await page(`before=${ids[2]}`)).toEqual({ ids: ids.slice(0, 2), hasEarlier: false, hasLater: false });
  expect(await page(`around=${ids[5]}`)).toEqual({ ids: ids.slice(1, 9), hasEarlier: true, hasLater: true });
  const { stdout } = await tandem.cli(["messages", "wordy", "--limit", "9"]);
  expect(stdout.match(/^[\da-f-]{36}/gm)).toEqual(ids.slice(1));

  const cuts = async () => (await tandem.api("GET", "/api/channels/wordy/search?q=word")).hits.map((hit) => hit.isCut);
  await expect.poll(cuts).toEqual([...Array(8).fill(undefined), true, true]);
});

slowTest("more text than the daemon has memory for can wait, be held, be counted and be deleted", async () => {
  await using tandem = await startTandem({ nodeArgs: ["--max-old-space-size=150"] });
  const resume = tandem.model.pause("first");
  const first = await tandem.send("assistant", "first");
  await tandem.until(first, "running");
  let last = "";
  for (let count = 0; count < 200; count++) last = await tandem.send("assistant", `${count}${"-".repeat(1e6)}`);
  expect(await tandem.ask("assistant", "/status")).toMatch(/Running: first\n.*Waiting: 200/s);

  await tandem.settings({ dailyBudgetUsd: 0 });
  resume();
  await tandem.until(last, "held");
  await tandem.api("DELETE", `/api/threads/${(await tandem.timeline(first)).message.threadId}`);
  expect(await tandem.messages("assistant")).toEqual([]);
});
