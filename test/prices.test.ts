import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { pinnedClaude } from "../src/claude/program.ts";
import { BUILT_IN_PRICES, costOf, highestCostOf } from "../src/core/prices.ts";
import { say } from "../src/demo/moves.ts";
import { prompt, startGateway } from "./support/gateway-rig.ts";
import { startModel } from "./support/model.ts";
import { scratchFolder } from "./support/scratch.ts";
import { slowTest } from "./support/slow-test.ts";

/** Each kind of token comes in another number, so that two wrong rates do not cancel out. */
const tokens = (scale) => ({
  input_tokens: 101 * scale,
  output_tokens: 13 * scale,
  cache_read_input_tokens: 307 * scale,
  cache_creation_input_tokens: 92 * scale,
  cache_creation: { ephemeral_5m_input_tokens: 61 * scale, ephemeral_1h_input_tokens: 31 * scale },
});
const SURCHARGES = { speed: "fast", inference_geo: "us", server_tool_use: { web_search_requests: 3 } };

/** The real CLI, behind a gateway, in one process for any number of turns. */
async function startClaude() {
  await using owned = new AsyncDisposableStack();
  const home = owned.use(scratchFolder()).path;
  const model = owned.use(await startModel());
  const gateway = owned.use(await startGateway({ credential: { url: model.url } }));
  const args = ["-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose", "--tools="];
  const child = spawn(pinnedClaude(), [...args, "--no-session-persistence"], {
    cwd: home,
    stdio: ["pipe", "pipe", "inherit"],
    env: {
      ...{ HOME: home, PATH: "/usr/bin:/bin", ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: gateway.url },
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      // Otherwise it calls the latest Opus in place of a retired one.
      CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP: "1",
      DISABLE_COMPACT: "1",
    },
  });
  const closed = once(child, "close");
  owned.defer(async () => void (child.kill() && (await closed)));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

  async function exchange(message, answerType) {
    child.stdin.write(`${JSON.stringify(message)}\n`);
    while (true) {
      const answer = JSON.parse((await lines.next()).value);
      if (answer.type === answerType) return answer;
    }
  }

  async function control(request) {
    const { response } = await exchange(
      { type: "control_request", request_id: randomUUID(), request },
      "control_response",
    );
    expect(response).toMatchObject({ subtype: "success" });
    return response.response;
  }

  const send = (content) => exchange({ type: "user", message: { role: "user", content } }, "result");

  /** Runs a turn on this model for each usage, and compares the two costs. Gives the name that reached the API. */
  async function compare(name, ...usages) {
    await control({ subtype: "set_model", model: name });
    let before = 0;
    for (const usage of usages) {
      model.play(say("ok", { usage }));
      const { total_cost_usd, is_error } = await send("hi");
      expect(is_error).toBe(false);
      const booked = costOf(gateway.calls.at(-1).model, gateway.receipts.at(-1).usage, {});
      expect.soft(booked, `${name} with ${JSON.stringify(usage)}`).toBeCloseTo(total_cost_usd - before, 9);
      before = total_cost_usd;
    }
    // The CLI would refuse to go on after the longest prompt. This also resets its total.
    await send("/clear");
    return gateway.calls.at(-1).model;
  }

  const resources = owned.move();
  return { control, compare, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

slowTest(
  "Tandem counts what the pinned CLI counts, for every built-in model and every model that the CLI offers",
  async () => {
    await using claude = await startClaude();
    const { models } = await claude.control({ subtype: "initialize" });
    const offered = models.map(({ value }) => value);
    expect(offered).toContain("default");
    for (const alias of [...offered, "best", "opusplan", "sonnet[1m]"]) {
      expect(Object.keys(BUILT_IN_PRICES)).toContain(await claude.compare(alias, tokens(1)));
    }
    for (const name of Object.keys(BUILT_IN_PRICES)) {
      expect(await claude.compare(name, tokens(1), { ...tokens(1800), ...SURCHARGES })).toBe(name);
    }

    // A prompt is long from 100,001 tokens on, and each iteration has its own.
    const iteration = (scale, fields = {}) => ({ type: "message", ...tokens(scale), ...fields });
    const searching = { ...tokens(360), iterations: [iteration(120), iteration(240)] };
    await claude.compare("claude-haiku-5-5", tokens(200), { ...tokens(200), input_tokens: 20_201 }, searching);
    const advice = iteration(7, { type: "advisor_message", model: "claude-fable-5-2" });
    await claude.compare("claude-opus-5-6", { ...tokens(1), ...SURCHARGES, iterations: [advice, iteration(1)] });
  },
);

test.each([
  ["the built-in prices", {}],
  ["free cache writes", { "claude-opus-5-6": { input: 4, output: 20, cacheWrite: 0, cacheWrite1h: 0 } }],
])("with %s, a call reserves at least what its dearest answer costs", async (_, own) => {
  await using model = await startModel();
  await using gateway = await startGateway({ network: "open", credential: { url: model.url } });
  const request = prompt({
    model: "claude-opus-5-6",
    speed: "fast",
    system: [{ type: "text", text: "x".repeat(5000), cache_control: { type: "ephemeral", ttl: "1h" } }],
    tools: [{ type: "web_search_20250305", name: "web_search", max_uses: 3 }],
  });
  const cached = { input_tokens: 0, cache_creation: { ephemeral_1h_input_tokens: request.length } };
  for (const read of [{ input_tokens: request.length }, cached]) {
    model.play(say("ok", { usage: { ...read, output_tokens: 50, ...SURCHARGES } }));
    await gateway.send("/v1/messages", request);
  }
  const costs = gateway.receipts.map(({ usage }) => costOf("claude-opus-5-6", usage, own));
  expect(highestCostOf(gateway.calls[0], own)).toBe(Math.max(...costs));
});
