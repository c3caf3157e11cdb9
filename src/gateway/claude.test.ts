import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { REAL_KEY, startGateway, startServer } from "../../test/support/gateway-rig.ts";
import { scratchFolder } from "../../test/support/scratch.ts";
import { startScriptedModel } from "../demo/scripted-model.ts";
import { GATEWAY_HOST } from "./gateway.ts";

const CLAUDE = createRequire(import.meta.url).resolve(
  `@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`,
);

/** Runs one turn of the real CLI, and gives its first and last events. */
async function ask(prompt, env, ...args) {
  using home = scratchFolder();
  const claude = spawn(CLAUDE, ["-p", prompt, "--output-format", "stream-json", "--verbose", ...args], {
    cwd: home.path,
    stdio: ["ignore", "pipe", "inherit"],
    env: {
      HOME: home.path,
      PATH: "/usr/bin:/bin",
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      ...env,
    },
  });
  const lines = (await text(claude.stdout)).trim().split("\n");
  const events = lines.map((line) => JSON.parse(line));
  return { init: events.find(({ subtype }) => subtype === "init"), result: events.at(-1) };
}

async function startModel() {
  const keys = [];
  const model = await startScriptedModel(({ headers }) => void keys.push(headers["x-api-key"]));
  return { url: model.url, keys, [Symbol.asyncDispose]: model.close };
}

test("the CLI runs a tool on a restricted network, through the proxy alone, and every call is metered", async () => {
  await using model = await startModel();
  await using gateway = await startGateway({ secret: "s3cret", credential: { url: model.url } });
  const proxy = `http://agent:s3cret@127.0.0.1:${gateway.port}`;
  const env = { ANTHROPIC_BASE_URL: `http://${GATEWAY_HOST}`, HTTP_PROXY: proxy, HTTPS_PROXY: proxy };
  const { result } = await ask("RUN echo $ANTHROPIC_API_KEY", env, "--allowedTools", "Bash");
  expect(result.result).toBe("result: dummy");
  expect(model.keys).toEqual([REAL_KEY, REAL_KEY]);
  expect(gateway.receipts.map(({ usage }) => [usage.inputTokens, usage.outputTokens])).toEqual([
    [100, 10],
    [100, 10],
  ]);
});

test.each([
  ["an API key", {}],
  ["an OAuth token", { ANTHROPIC_API_KEY: undefined, CLAUDE_CODE_OAUTH_TOKEN: "dummy" }],
])("with %s, the CLI reports a refusal's reason and does not retry", async (_, env) => {
  const admit = vi.fn(async () => ({ refused: "Today's budget of $2 is spent." }));
  await using gateway = await startGateway({ services: { admit } });
  const { result } = await ask("hi", { ANTHROPIC_BASE_URL: gateway.url, ...env });
  expect(result).toMatchObject({
    is_error: true,
    api_error_status: 402,
    result: expect.stringContaining("$2 is spent"),
  });
  expect(admit).toHaveBeenCalledOnce();
});

test("on a restricted network a web search fails as a tool, and the turn goes on", async () => {
  await using model = await startModel();
  await using gateway = await startGateway({ credential: { url: model.url } });
  const env = { ANTHROPIC_BASE_URL: gateway.url };
  const { result } = await ask('TOOL WebSearch {"query":"weather"}', env, "--allowedTools", "WebSearch");
  expect(result).toMatchObject({ is_error: false, result: expect.stringContaining("network is restricted") });
});

test("an MCP server that refuses its credential shows as failed, and starts no sign-in", async () => {
  await using model = await startModel();
  using locked = await startServer((response) =>
    response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${locked.url}/meta"` }).end(),
  );
  const remoteServers = { locked: { url: `${locked.url}/rpc`, headers: {} } };
  await using gateway = await startGateway({ credential: { url: model.url }, services: { remoteServers } });
  const config = JSON.stringify({ mcpServers: { locked: { type: "http", url: `${gateway.url}/mcp/locked` } } });
  const { init, result } = await ask("hi", { ANTHROPIC_BASE_URL: gateway.url }, "--mcp-config", config);
  expect(init.mcp_servers).toMatchObject([{ name: "locked", status: "failed" }]);
  expect(result.result).toBe("echo: hi");
  expect(new Set(locked.seen.map(({ url }) => url))).toEqual(new Set(["/rpc"]));
});
