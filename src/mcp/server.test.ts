import { execFile } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { serve } from "@hono/node-server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { scratchFolder } from "../../test/support/scratch.ts";
import { openVault, vaultApi } from "../../test/support/vault.ts";
import { startScriptedModel } from "../demo/scripted-model.ts";
import { serveTools } from "./server.ts";
import { tool } from "./tool.ts";

const tools = [
  tool({ name: "shout", description: "", input: z.object({ text: z.string() }), run: async ({ text }) => `${text}!` }),
  tool({ name: "crash", description: "", input: z.object({}), run: () => Promise.reject(new Error("a bug")) }),
];

function post(body) {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return serveTools({ name: "test", tools }, new Request("http://localhost/", { method: "POST", headers, body }));
}

const call = (name, input) =>
  post(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }));

test("a call needs no handshake, and is answered in plain JSON", async () => {
  const { result } = await (await call("shout", { text: "hi" })).json();
  expect(result).toEqual({ content: [{ type: "text", text: "hi!" }] });
});

test("wrong input is the model's to mend, and a bug is the caller's to log", async () => {
  const { result } = await (await call("shout")).json();
  expect([result.isError, JSON.parse(result.content[0].text).error]).toEqual([true, '"text" is required.']);
  await expect(call("crash")).rejects.toThrow("a bug");
});

test.each(["", "{", "null", "[]", '{"method":5}'])("the body %j gets a 4xx", async (body) => {
  expect((await post(body)).status).toBe(400);
});

test("the real claude writes a note through the vault's endpoint", async () => {
  await using vault = await openVault();
  using home = scratchFolder();
  const model = await startScriptedModel();
  const server = serve({ fetch: vaultApi(vault).router.fetch, hostname: "127.0.0.1", port: 0 });
  onTestFinished(() => Promise.all([model.close(), server[Symbol.asyncDispose]()]));
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}/vault/default/mcp`;
  const mcpServers = { vault: { type: "http", url, headers: { authorization: "Bearer writer" }, alwaysLoad: true } };
  const prompt = 'TOOL mcp__vault__create-note {"path":"Ideas","content":"from claude","tags":["#idea"]}';
  const running = promisify(execFile)(
    createRequire(import.meta.url).resolve(`@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`),
    ["-p", prompt, "--allowedTools", "mcp__vault", "--mcp-config", JSON.stringify({ mcpServers })],
    {
      cwd: home.path,
      env: {
        HOME: home.path,
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_API_KEY: "made-up",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      },
    },
  );
  running.child.stdin.end();
  expect((await running).stdout).toMatch(/^result: .*"from claude"/);
  expect(await vault.get("Ideas")).toMatchObject({ content: "from claude", tags: ["idea"] });
});
