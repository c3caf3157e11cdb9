import { expect, test } from "vitest";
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
