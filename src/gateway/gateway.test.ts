import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { prompt, startGateway, startServer } from "../../test/support/gateway-rig.ts";
import { SOAK } from "../../test/support/soak.ts";
import { LIMITS } from "./exchange.ts";
import { GATEWAY_HOST } from "./gateway.ts";

const services = { toolServers: { own: async () => new Response("here") } };
const password = (secret) => ({ "proxy-authorization": `Basic ${btoa(`anyone:${secret}`)}` });

test.each([
  ["GET", "/v1/messages"],
  ["POST", "/v1/messages/batches"],
  ["POST", "/v1/messages/../files"],
  ["POST", "/v1/messages%2f..%2ffiles"],
  ["POST", "//x/v1/messages"],
  ["PUT", "/mcp/own"],
])("%s %s is not served", async (method, path) => {
  await using gateway = await startGateway({ services });
  expect((await gateway.send(path, undefined, { method })).status).toBe(404);
  expect(gateway.calls).toEqual([]);
});

test("with a secret, a direct request needs it at the start of its path", async () => {
  await using gateway = await startGateway({ services, secret: "s3cret" });
  expect((await gateway.send("/s3cret/mcp/own")).text).toBe("here");
  for (const path of ["/mcp/own", "/s3cre/mcp/own", "/s3cret2/mcp/own", "//mcp/own"]) {
    expect((await gateway.send(path)).status).toBe(403);
  }
});

test("with a secret, the proxy needs it as its password", async () => {
  using server = await startServer((response) => response.end("there"));
  await using gateway = await startGateway({ secret: "s3cret", egress: [{ host: "127.0.0.1", port: server.port }] });
  const statuses = async (headers) => [
    (await gateway.send(`${server.url}/s3cret/`, undefined, { headers })).status,
    (await gateway.tunnel(`127.0.0.1:${server.port}`, headers)).status,
  ];
  expect(await statuses(password("s3cret"))).toEqual([200, 200]);
  for (const headers of [{}, password(""), password("s3cre")]) expect(await statuses(headers)).toEqual([407, 407]);
  expect((await gateway.send(`${server.url}/`)).headers["proxy-authenticate"]).toMatch(/^Basic /);
});

test("the gateway's own name is served through the proxy, to a caller that shows the secret either way", async () => {
  await using gateway = await startGateway({ services, secret: "s3cret" });
  const get = (path, headers) => gateway.send(`http://${GATEWAY_HOST}${path}`, undefined, { headers });
  expect((await get("/mcp/own", password("s3cret"))).text).toBe("here");
  expect((await get("/s3cret/mcp/own", password("s3cret"))).text).toBe("here");
  expect((await get("/s3cret/mcp/own")).text).toBe("here");
  expect((await get("/mcp/own")).status).toBe(407);

  expect((await gateway.tunnel(`${GATEWAY_HOST}:80`)).status).toBe(407);
  const { socket } = await gateway.tunnel(`${GATEWAY_HOST}:80`, password("s3cret"));
  socket.write("GET /mcp/own HTTP/1.0\r\n\r\n");
  expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*here$/s);
});

test("CONNECT is refused behind another request", async () => {
  await using gateway = await startGateway({ services });
  const tunnel = `CONNECT ${GATEWAY_HOST}:80 HTTP/1.1\r\n\r\n`;
  for (const before of [tunnel, "GET /mcp/own HTTP/1.1\r\nhost: x\r\n\r\n"]) {
    const socket = connect(gateway.port, "127.0.0.1");
    socket.write(before + tunnel);
    expect(await text(socket)).toContain("must be the first request");
  }
});

test("no jumble of requests on one connection stops the gateway or leaves a call unsettled", async () => {
  using server = await startServer((response) => response.end("{}"));
  const egress = [{ host: "127.0.0.1", port: server.port }];
  await using gateway = await startGateway({ services, egress, credential: { url: server.url } });
  const head = (line, header = "x: y") => `${line} HTTP/1.1\r\nhost: x\r\n${header}\r\n\r\n`;
  const piece = fc.constantFrom(
    head("GET /mcp/own"),
    head("GET /mcp/own", "expect: nothing"),
    head("GET /mcp/own", "connection: upgrade\r\nupgrade: websocket"),
    head("POST /v1/messages", `content-length: ${prompt().length}`) + prompt(),
    head("POST /v1/messages", "transfer-encoding: chunked"),
    head(`HEAD ${server.url}/`),
    head(`POST ${server.url}/`, "content-length: 9"),
    head("OPTIONS *"),
    head(`CONNECT ${GATEWAY_HOST}:80`),
    head(`CONNECT 127.0.0.1:${server.port}`),
    "\0junk\r\n",
  );
  const burst = fc.array(piece, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join(""));
  const property = fc.property(fc.array(burst, { maxLength: 3 }), async (bursts) => {
    const socket = connect(gateway.port, "127.0.0.1").on("error", () => {});
    for (const bytes of bursts) {
      socket.resume().write(bytes);
      expect((await gateway.send("/mcp/own")).text).toBe("here");
    }
    socket.destroy();
  });
  await fc.assert(property, { seed: 1, numRuns: SOAK ? 1000 : 80 });
  await gateway.close();
  expect(gateway.calls.length).toBeGreaterThan(0);
  expect(gateway.receipts).toHaveLength(gateway.calls.length);
});

test("open calls are bounded, and all are booked when their one connection drops", async () => {
  using model = await startServer(() => {});
  await using gateway = await startGateway({ services, credential: { url: model.url } });
  const call = `POST /v1/messages HTTP/1.1\r\nhost: x\r\ncontent-length: ${prompt().length}\r\n\r\n${prompt()}`;
  const socket = connect(gateway.port, "127.0.0.1");
  socket.write(call.repeat(LIMITS.calls + 5));
  await expect.poll(() => model.seen.length).toBe(LIMITS.calls);
  expect((await gateway.send("/mcp/own")).status).toBe(503);
  socket.destroy();
  await expect.poll(() => gateway.receipts.length).toBe(LIMITS.calls);
  expect((await gateway.send("/mcp/own")).status).toBe(200);
});

test("the bodies of open calls are bounded together", async () => {
  const toolServers = { slow: async () => new Response(new ReadableStream()) };
  await using gateway = await startGateway({ services: { toolServers } });
  const send = () =>
    gateway.begin("/mcp/slow", Buffer.alloc(LIMITS.bodyBytes), { headers: { connection: "keep-alive" } });
  const answers = [await send(), await send(), await send()];
  expect(answers.map(({ statusCode }) => statusCode)).toEqual([200, 200, 503]);
  answers[0].destroy();
  await expect.poll(async () => (await send()).statusCode).toBe(200);
});

test("a call that has ended holds nothing", async () => {
  await using gateway = await startGateway({ services });
  for (let sent = 0; sent <= LIMITS.heldBytes; sent += LIMITS.bodyBytes) {
    expect((await gateway.send("/mcp/own", Buffer.alloc(LIMITS.bodyBytes))).status).toBe(200);
  }
});

test("a request that is abandoned halfway frees its place", async () => {
  await using gateway = await startGateway({ services });
  const calls = Array.from({ length: LIMITS.calls }, () => gateway.open({ method: "POST", path: "/v1/messages" }));
  for (const call of calls) call.on("error", () => {}).write("{");
  const status = async () => (await gateway.send("/mcp/own")).status;
  await Promise.all(calls.map((call) => new Promise((sent) => call.write(" ", sent))));
  await expect.poll(status).toBe(503);
  for (const call of calls) call.destroy();
  await expect.poll(status).toBe(200);
});

test("connections are bounded", async () => {
  await using gateway = await startGateway();
  for (let count = 0; count < LIMITS.connections; count++) await once(connect(gateway.port, "127.0.0.1"), "connect");
  expect(await text(connect(gateway.port, "127.0.0.1"))).toBe("");
});
