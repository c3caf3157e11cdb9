import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listen, startGateway, startServer } from "../../test/support/gateway-rig.ts";
import { LIMITS } from "./exchange.ts";

const listing = ({ port }) => ({ egress: [{ host: "127.0.0.1", port }] });

async function startEcho() {
  const sockets = [];
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    sockets.push(socket.on("error", () => {}));
    socket.pipe(socket);
  });
  return { port: await listen(server), sockets, [Symbol.dispose]: () => server.close() };
}

test.each(["127.0.0.1", "LocalHost."])("a tunnel to %s carries every byte, also after a half close", async (host) => {
  using echo = await startEcho();
  await using gateway = await startGateway(listing(echo));
  const { status, socket } = await gateway.tunnel(`${host}:${echo.port}`);
  const bytes = randomBytes(8_000_000);
  expect(status).toBe(200);
  expect((await buffer(socket.end(bytes))).equals(bytes)).toBe(true);
});

test("bytes sent along with CONNECT reach the server", async () => {
  using echo = await startEcho();
  await using gateway = await startGateway(listing(echo));
  const socket = connect(gateway.port, "127.0.0.1").end(`CONNECT 127.0.0.1:${echo.port} HTTP/1.1\r\n\r\nearly`);
  expect(await text(socket)).toBe("HTTP/1.1 200 Connection Established\r\n\r\nearly");
});

test("a reset at either end of a tunnel, or closing the gateway, ends the other", async () => {
  using echo = await startEcho();
  await using gateway = await startGateway(listing(echo));
  const clients = [];
  while (clients.length < 3) clients.push((await gateway.tunnel(`127.0.0.1:${echo.port}`)).socket.resume());
  await expect.poll(() => echo.sockets.length).toBe(3);
  clients[0].resetAndDestroy();
  echo.sockets[1].resetAndDestroy();
  await expect.poll(() => [echo.sockets[0].destroyed, clients[1].destroyed]).toEqual([true, true]);
  await gateway.close();
  await expect.poll(() => [echo.sockets[2].destroyed, clients[2].destroyed]).toEqual([true, true]);
});

test.each(["open", "restricted"])(
  "under %s, an address that is not listed is a 403 and is reported",
  async (network) => {
    using server = await startServer((response) => response.end());
    await using gateway = await startGateway({ network, egress: [{ host: "127.0.0.1", port: server.port + 1 }] });
    const target = `127.0.0.1:${server.port}`;
    const { status, socket } = await gateway.tunnel(`0x7f.1:${server.port}`);
    const refusal = { status: 403, text: expect.stringMatching(`${target}.*egress`) };
    expect({ status, text: await text(socket) }).toEqual(refusal);
    expect(await gateway.send(`${server.url}/`)).toMatchObject(refusal);
    expect([gateway.refused, server.seen]).toEqual([[target, target], []]);
  },
);

test("forwards plain HTTP to the host that was checked, without the proxy's own headers", async () => {
  using server = await startServer((response) =>
    response.writeHead(302, { location: "/next", "set-cookie": ["a=1", "b=2"] }).end("moved"),
  );
  await using gateway = await startGateway(listing(server));
  const headers = { host: "other.example", "proxy-authorization": "Basic eDp5", authorization: "Bearer mine" };
  expect(await gateway.send(`${server.url}/v1/messages?q=1`, "sent", { headers })).toMatchObject({
    status: 302,
    headers: { location: "/next", "set-cookie": ["a=1", "b=2"] },
    text: "moved",
  });
  expect(server.seen[0]).toMatchObject({ url: "/v1/messages?q=1", body: "sent" });
  expect(server.seen[0].headers).toEqual({
    host: `127.0.0.1:${server.port}`,
    authorization: "Bearer mine",
    connection: "close",
    "content-length": "4",
  });
});

test.each([{ "transfer-encoding": "chunked" }, { "content-length": 4, connection: "content-length" }])(
  "a GET's body stays a body with %j",
  async (headers) => {
    using server = await startServer((response) => response.end());
    await using gateway = await startGateway(listing(server));
    await gateway.send(`${server.url}/`, "body", { method: "GET", headers });
    expect(server.seen.map(({ body }) => body)).toEqual(["body"]);
  },
);

test("a dead server is a 502, and a malformed destination a 400", async () => {
  const server = await startServer(() => {});
  await using gateway = await startGateway(listing(server));
  server.stop();
  expect((await gateway.tunnel(`127.0.0.1:${server.port}`)).status).toBe(502);
  expect((await gateway.send(`${server.url}/`)).text).toContain("ECONNREFUSED");
  expect((await gateway.tunnel("127.0.0.1")).status).toBe(400);
  expect((await gateway.send(`ftp://127.0.0.1:${server.port}/`)).status).toBe(400);
  expect(gateway.refused).toEqual([]);
});

test("tunnels are bounded, and leave room for calls", async () => {
  using echo = await startEcho();
  const toolServers = { own: async () => new Response("here") };
  await using gateway = await startGateway({ ...listing(echo), services: { toolServers } });
  const open = () => gateway.tunnel(`127.0.0.1:${echo.port}`);
  const [{ socket }] = await Promise.all(Array.from({ length: LIMITS.proxied }, open));
  expect((await open()).status).toBe(503);
  expect((await gateway.send("/mcp/own")).text).toBe("here");
  await once(socket.resume().end(), "close");
  await expect.poll(async () => (await open()).status).toBe(200);
});
