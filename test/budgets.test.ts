import { expect, test } from "vitest";
import { say } from "../src/demo/moves.ts";
import { startTandem } from "./support/tandem.ts";

// The scripted model reports 100 tokens in and 10 out, so at this price a call costs one cent.
const PRICES = { prices: { scripted: { input: 50, output: 500 } } };
const usageOf = async (tandem) => (await tandem.api("GET", "/api/usage")).usage;

test("cost is counted by turn, thread, agent and day, and a spent budget holds work until it is raised", async () => {
  await using tandem = await startTandem();
  await tandem.settings(PRICES);
  const { noteId } = await tandem.define({ name: "thrifty", model: "scripted", dailyBudgetUsd: "$0.025" });
  const { message } = await tandem.outcome(await tandem.send("thrifty", "RUN echo one"));
  expect(message.usage).toEqual({ inputTokens: 200, outputTokens: 20, costUsd: 0.02 });

  // Its first call is admitted, and its second is not.
  const crossing = await tandem.send("thrifty", "RUN echo two >> log");
  await tandem.until(crossing, "held");
  expect(await tandem.state(await tandem.send("thrifty", "RUN cat log"))).toBe("held");
  expect(await tandem.ask("assistant", "hi")).toBe("echo: hi");
  expect(await usageOf(tandem)).toMatchObject([{ agent: "assistant" }, { agent: "thrifty", costUsd: 0.03 }]);
  expect((await tandem.api("GET", "/api/threads?channel=thrifty")).threads[0].usage.costUsd).toBeCloseTo(0.03);

  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { dailyBudgetUsd: 1 } });
  await tandem.idle();
  expect((await tandem.replies("thrifty")).at(-1)).toBe("result: two");
  expect(await tandem.notices("thrifty")).toEqual([expect.stringContaining("budget of $0.0250 for thrifty")]);

  // The owner's rates for one-hour cache writes, searches and fast mode count too.
  const rates = ["--cache-write-1h", "1000", "--web-search", "$0.25", "--fast-factor", "3"];
  const { stdout } = await tandem.cli(["prices", "scripted", "50", "500", ...rates]);
  expect(stdout).toMatch(/scripted +50 +500 +5 +62.5 +1000 +0.25 +US ×1.1, fast ×3 +you/);
  const cached = { cache_creation_input_tokens: 10, cache_creation: { ephemeral_1h_input_tokens: 10 } };
  tandem.model.play(say("found", { usage: { ...cached, server_tool_use: { web_search_requests: 2 }, speed: "fast" } }));
  const searched = await tandem.outcome(await tandem.send("thrifty", "search"));
  expect(searched.message.usage.costUsd).toBeCloseTo((0.01 + 0.01) * 3 + 0.5, 6);
});

test("a script inside the sandbox cannot spend past the overall budget, however many calls it makes at once", async () => {
  await using tandem = await startTandem();
  await tandem.settings({ ...PRICES, dailyBudgetUsd: 0.035 });
  // An unknown model costs the highest rate, which is now a cent a call.
  const body = JSON.stringify({
    model: "unheard-of",
    max_tokens: 10,
    messages: [{ role: "user", content: "from a script" }],
  });
  const id = await tandem.send(
    "assistant",
    `RUN for n in $(seq 20); do curl -s -o /dev/null $ANTHROPIC_BASE_URL/v1/messages -d '${body}' & done; wait`,
  );
  await tandem.until(id, "held");
  expect(tandem.model.callsFor("from a script")).toHaveLength(4);
  expect((await usageOf(tandem))[0].costUsd).toBeCloseTo(0.0406);

  expect(await tandem.cli(["settings", "dailyBudgetUsd", "none"])).toMatchObject({ code: 0 });
  await tandem.until(id, "answered");
});
