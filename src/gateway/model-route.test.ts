import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { brotliCompressSync, gzipSync, zstdCompressSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { listen, prompt, REAL_KEY, startGateway, startServer } from "../../test/support/gateway-rig.ts";
import { LIMITS } from "./exchange.ts";

const PATH = "/v1/messages";
const SSE = { "content-type": "text/event-stream" };
const event = (type, fields = {}) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
const COUNTS = { input_tokens: 7, cache_read_input_tokens: 20, cache_creation_input_tokens: 3 };
const START = event("message_start", { message: { usage: { ...COUNTS, output_tokens: 1 } } });
const WORDS = event("content_block_delta", { delta: { type: "text_delta", text: "é".repeat(200) } });
const END = event("message_delta", { usage: { input_tokens: null, output_tokens: 42 } }) + event("message_stop");
const MESSAGE = JSON.stringify({ type: "message", content: [], usage: { ...COUNTS, output_tokens: 42 } });
const USAGE = {
  ...{ inputTokens: 7, outputTokens: 42, cacheReadTokens: 20, cacheWriteTokens: 3, cacheWrite1hTokens: 0 },
  ...{ iterations: [], webSearches: 0, fast: false, usOnly: false },
};
const CUT_OFF = { status: 200, usage: { ...USAGE, outputTokens: 100 } };

async function start(answer, options = {}) {
  const model = await startServer(answer);
  const gateway = await startGateway({ ...options, credential: { url: `${model.url}/base/`, ...options.credential } });
  onTestFinished(() => gateway.close().then(model.stop));
  return { model, gateway };
}

test("sends the real key and known headers alone, to the base URL's path, over one connection", async () => {
  const { model, gateway } = await start((response) => response.end(MESSAGE));
  const headers = { authorization: "Bearer dummy", cookie: "a=b", "x-forwarded-host": "x", "anthropic-version": "1" };
  await gateway.send(`${PATH}?beta=true`, prompt(), { headers: { ...headers, "anthropic-beta": "oauth-2025-04-20" } });
  await gateway.send(`${PATH}/count_tokens`, prompt());

  const [first, second] = model.seen;
  expect([first.url, second.url]).toEqual(["/base/v1/messages?beta=true", "/base/v1/messages/count_tokens"]);
  expect(first.headers).toEqual({
    host: `127.0.0.1:${model.port}`,
    connection: "keep-alive",
    "accept-encoding": "identity",
    "anthropic-version": "1",
    "content-length": String(prompt().length),
    "content-type": "application/json",
    "x-api-key": REAL_KEY,
  });
  expect(second.socket === first.socket).toBe(true);
  const call = { model: "m", requestBytes: prompt().length, fast: false, cachesForAnHour: false, maxWebSearches: 0 };
  expect(gateway.calls).toEqual([50, 0].map((maxTokens) => ({ ...call, maxTokens })));
  expect(gateway.receipts).toEqual([{ status: 200, usage: USAGE }, { status: 200 }]);
});

test("sends an OAuth token as a bearer, with its beta", async () => {
  const { model, gateway } = await start((response) => response.end(MESSAGE), { credential: { kind: "oauth-token" } });
  await gateway.send(PATH, prompt(), { headers: { "x-api-key": "dummy", "anthropic-beta": "a, b" } });
  const { headers } = model.seen[0];
  expect(headers).toMatchObject({ authorization: `Bearer ${REAL_KEY}`, "anthropic-beta": "a,b,oauth-2025-04-20" });
  expect(headers).not.toHaveProperty("x-api-key");
});

test.each([
  ["identity", Buffer.from],
  ["gzip", gzipSync],
  ["br", brotliCompressSync],
  ["zstd", zstdCompressSync],
])("meters streamed and whole answers in %s", async (encoding, encode) => {
  const answers = [START + WORDS + END, MESSAGE];
  const { gateway } = await start((response, { url }) => {
    const streamed = url.endsWith("?stream");
    response.writeHead(200, { "content-encoding": encoding, ...(streamed && SSE) });
    response.end(encode(answers[streamed ? 0 : 1]));
  });
  expect((await gateway.send(`${PATH}?stream`, prompt())).text).toBe(answers[0]);
  expect((await gateway.send(PATH, prompt())).text).toBe(answers[1]);
  expect(gateway.receipts).toEqual(answers.map(() => ({ status: 200, usage: USAGE })));
});

test("keeps the surcharges that only the start of a stream reports", async () => {
  const cache_creation = { ephemeral_1h_input_tokens: 2 };
  const usage = { ...COUNTS, cache_creation, speed: "fast", inference_geo: "us", server_tool_use: null };
  const stream = event("message_start", { message: { usage } }) + END;
  const { gateway } = await start((response) => response.writeHead(200, SSE).end(stream));
  await gateway.send(PATH, prompt());
  expect(gateway.receipts[0].usage).toEqual({ ...USAGE, cacheWrite1hTokens: 2, fast: true, usOnly: true });
});

test("meters work that is reported under iterations alone", async () => {
  const usage = { input_tokens: 5, output_tokens: 2 };
  const iterations = [{ input_tokens: 900, output_tokens: 30 }, usage];
  const { gateway } = await start((response) => response.end(JSON.stringify({ usage: { ...usage, iterations } })));
  await gateway.send(PATH, prompt());
  expect(gateway.receipts[0].usage).toMatchObject({ inputTokens: 905, outputTokens: 32 });
});

test.each([
  ["message_stop", END, { status: 200, usage: USAGE }],
  ["error", event("error", { error: { type: "overloaded_error" } }), CUT_OFF],
])("passes events on at once, but %s only when the call is booked", async (last, end, receipt) => {
  const booked = Promise.withResolvers();
  const { gateway } = await start((response) => response.writeHead(200, SSE).write(START + WORDS + end), {
    booking: () => booked.promise,
  });
  let heard = "";
  (await gateway.begin(PATH, prompt())).setEncoding("utf8").on("data", (chunk) => (heard += chunk));
  await expect.poll(() => heard).toContain(WORDS);
  await gateway.send("/round-trip");
  expect(heard).not.toContain(last);

  booked.resolve();
  await expect.poll(() => heard).toContain(last);
  await gateway.close();
  expect(gateway.receipts).toEqual([receipt]);
});

test.each([
  ["the caller hangs up", ({ answer }) => answer.destroy()],
  ["the server breaks off", ({ model }) => model.stop()],
  ["the gateway closes", ({ gateway }) => gateway.close()],
])("estimates the output when %s midway", async (_, cut) => {
  const { model, gateway } = await start((response) => response.writeHead(200, SSE).write(START + WORDS));
  const answer = await gateway.begin(PATH, prompt());
  let heard = "";
  answer.setEncoding("utf8").on("data", (chunk) => (heard += chunk));
  await expect.poll(() => heard).toContain(WORDS);
  await cut({ answer, model, gateway });
  await expect.poll(() => answer.destroyed && model.seen[0].socket.destroyed).toBe(true);
  await expect.poll(() => gateway.receipts).toEqual([CUT_OFF]);
  expect(answer.complete).toBe(false);
});

test("estimates the input, an image as an image, when the caller leaves before the answer", async () => {
  const { model, gateway } = await start(() => {});
  const content = [{ type: "image", source: { type: "base64", data: "A".repeat(20_000_000) } }];
  const call = gateway.open({ method: "POST", path: PATH }).on("error", () => {});
  call.end(prompt({ system: "word".repeat(1000), messages: [{ role: "user", content }] }));
  await expect.poll(() => model.seen.length).toBe(1);
  call.destroy();
  await expect.poll(() => gateway.receipts.length).toBe(1);
  expect(gateway.receipts[0].usage.inputTokens).toBeCloseTo(2640, -2);
});

test("closing waits for a call that is admitted after its caller has gone, and sends nothing", async () => {
  const admit = vi.fn(async (_call, signal) => {
    await once(signal, "abort");
    return { credential: { kind: "api-key", secret: REAL_KEY, url: model.url }, book };
  });
  const book = vi.fn(async () => {});
  const { model, gateway } = await start(() => {}, { services: { admit } });
  const failed = expect(gateway.send(PATH, prompt())).rejects.toThrow("socket hang up");
  await expect.poll(() => admit).toHaveBeenCalled();
  await gateway.close();
  expect(book.mock.calls).toEqual([[{}]]);
  expect(model.seen).toEqual([]);
  await failed;
});

test("an answer whose receipt cannot be stored does not arrive", async () => {
  const booking = vi.fn(() => Promise.reject(new Error("disk full at /private/path")));
  const { gateway } = await start((response) => response.end(MESSAGE), { booking });
  expect(await gateway.send(PATH, prompt())).toMatchObject({
    status: 500,
    text: expect.not.stringContaining("private"),
  });
  expect(booking).toHaveBeenCalledOnce();
});

test("stops reading the model's answer while the caller does not read", async () => {
  const block = event("content_block_delta", { delta: { text: "x".repeat(2 ** 16) } });
  let written = 0;
  const { gateway } = await start(async (response) => {
    response.writeHead(200, SSE);
    for (; written < 1024; written++) if (!response.write(block)) await once(response, "drain");
    response.end(END);
  });
  const answer = await gateway.begin(PATH, prompt());
  for (let before = -1; written > before; await gateway.send("/round-trip")) before = written;
  expect(written).toBeLessThan(512);
  expect((await text(answer)).length).toBe(block.length * 1024 + END.length);
});

test.each([
  [401, {}, JSON.stringify({ error: { message: `bad key ${REAL_KEY}` } })],
  [200, SSE, event("error", { error: { message: `bad key ${REAL_KEY}` } })],
])("masks a key that comes back in a %i", async (status, type, body) => {
  const headers = { ...type, "request-id": REAL_KEY, "x-echo": REAL_KEY, "content-encoding": "gzip" };
  const { gateway } = await start((response) => response.writeHead(status, headers).end(gzipSync(body)));
  const answer = await gateway.send(PATH, prompt());
  expect(answer).toMatchObject({ status, text: expect.stringContaining("bad key [redacted]") });
  expect(JSON.stringify(answer)).not.toContain(REAL_KEY);
});

test("passes a rate limit on, and reports when it ends", async () => {
  const headers = { "retry-after": "Tue, 01 Jan 2036 00:00:00 GMT", "anthropic-ratelimit-unified-status": "rejected" };
  const { gateway } = await start((response) => response.writeHead(429, headers).end("{}"));
  expect(await gateway.send(PATH, prompt())).toMatchObject({ status: 429, headers });
  expect(gateway.receipts).toEqual([{ status: 429, retryAt: Date.UTC(2036, 0, 1) }]);
});

test("a redirect and a dead server are both a 502", async () => {
  const { model, gateway } = await start((response) => response.writeHead(307, { location: "/moved" }).end());
  const redirected = await gateway.send(PATH, prompt());
  expect([redirected.status, redirected.headers.location, model.seen.length]).toEqual([502, undefined, 1]);
  model.stop();
  const dead = await gateway.send(PATH, prompt());
  expect(dead.status).toBe(502);
  expect(JSON.parse(dead.text)).toEqual({
    type: "error",
    error: { type: "api_error", message: expect.stringContaining("could not be reached (ECONN") },
  });
  expect(gateway.receipts).toEqual([{ status: 307 }, {}]);
});

test("outlives a server that answers before it has read the request, then resets the connection", async () => {
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket);
    socket.once("readable", () => socket.write("HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\n{}"));
  });
  onTestFinished(() => server.close());
  await using gateway = await startGateway({ credential: { url: `http://127.0.0.1:${await listen(server)}` } });
  for (const round of [0, 1]) {
    expect((await gateway.send(PATH, prompt({ system: "x".repeat(20_000_000) }))).status).toBe(413);
    sockets[round].resetAndDestroy();
  }
  expect(gateway.receipts).toEqual([{ status: 413 }, { status: 413 }]);
});

test("goes through HTTPS_PROXY, and closes while the proxy has yet to answer", async () => {
  using proxy = await startServer(() => {});
  for (const name of ["https_proxy", "HTTPS_PROXY"]) vi.stubEnv(name, proxy.url);
  for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
  onTestFinished(() => vi.unstubAllEnvs());
  await using gateway = await startGateway({ credential: { url: "https://model.test" } });
  const failed = expect(gateway.send(PATH, prompt())).rejects.toThrow("socket hang up");
  const [request, socket] = await once(proxy.server, "connect");
  expect(request.url).toBe("model.test:443");
  await gateway.close();
  expect(gateway.receipts).toEqual([{}]);
  socket.destroy();
  await failed;
});

test("sends what it judged when a key is repeated", async () => {
  const { model, gateway } = await start((response) => response.end(MESSAGE));
  await gateway.send(PATH, '{"model":"dear","tools":[{"type":"web_fetch"}],"max_tokens":1,"model":"cheap","tools":[]}');
  expect(model.seen[0].body).toBe('{"model":"cheap","tools":[],"max_tokens":1}');
  expect(gateway.calls[0].model).toBe("cheap");
});

test("server-side tools are for open networks", async () => {
  const body = prompt({ tools: [{ type: "web_search_20250305" }] });
  const restricted = await start((response) => response.end(MESSAGE));
  const open = await start((response) => response.end(MESSAGE), { network: "open" });
  expect((await open.gateway.send(PATH, body)).status).toBe(200);
  for (const path of [PATH, `${PATH}/count_tokens`]) {
    expect(await restricted.gateway.send(path, body)).toMatchObject({
      status: 409,
      text: expect.stringContaining("web_search_20250305"),
    });
  }
  expect([restricted.gateway.calls, restricted.gateway.refused]).toEqual([[], []]);
});

test.each([
  [400, "not valid JSON", "{"],
  [400, "must be an object", "[]"],
  [400, "is required", prompt({ model: undefined })],
  [400, "must be at least 0", prompt({ max_tokens: -1 })],
  [400, "snake_case", prompt({ Model: "dear" })],
  [400, "100 levels", `${"[".repeat(201)}${"]".repeat(201)}`],
  [413, "500,000 JSON values", prompt({ messages: Array(250_000).fill({}) })],
  [413, "over 32 MB", " ".repeat(LIMITS.bodyBytes + 1), { connection: "keep-alive" }],
  [413, "over 32 MB", " ".repeat(LIMITS.bodyBytes + 1), { connection: "keep-alive", "transfer-encoding": "chunked" }],
  [415, "no compressed requests", gzipSync(prompt()), { "content-encoding": "gzip" }],
])("answers %i, %s, without asking the daemon", async (status, reason, body, headers) => {
  await using gateway = await startGateway();
  expect(await gateway.send(PATH, body, { headers })).toMatchObject({ status, text: expect.stringContaining(reason) });
  expect(gateway.calls).toEqual([]);
});

test("brackets and commas in text do not count as structure", async () => {
  const { gateway } = await start((response) => response.end(MESSAGE));
  expect((await gateway.send(PATH, prompt({ system: '\\"[[,'.repeat(300_000) }))).status).toBe(200);
});
