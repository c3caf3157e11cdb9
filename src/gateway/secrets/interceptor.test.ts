import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { createServer } from "node:https";
import { buffer, text } from "node:stream/consumers";
import { connect, createSecureContext } from "node:tls";
import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { listen, startGateway, startServer } from "../../../test/support/gateway-rig.ts";
import { type Authority, createAuthority } from "./certificates.ts";

const VALUE = "made-up/Token+0123456789";
const MASK = "*".repeat(VALUE.length);
const KEY = "tandem_placeholder_KEY";
const WITH_KEY = { authorization: `Bearer ${KEY}` };

let ours: Authority;
let theirs: Authority;
beforeAll(async () => {
  [ours, theirs] = await Promise.all([createAuthority("Gateway"), createAuthority("Hosts")]);
});

function gatewayFor(port, options = {}) {
  const secrets = [{ name: "KEY", value: VALUE, hosts: [`localhost:${port}`] }];
  const verifier = createSecureContext({ ca: theirs.certificate });
  const interception = { secrets, authority: ours, verifier };
  return startGateway({ egress: [{ host: "127.0.0.1" }], interception, ...options });
}

async function startHost(answer, keys = theirs.issue(["localhost"])) {
  const seen = [];
  const server = createServer(await keys, async (incoming, response) => {
    const { url, headers, socket } = incoming;
    seen.push({ url, headers, socket, body: await buffer(incoming).catch(() => "(cut off)") });
    answer(response, incoming);
  });
  return { port: await listen(server), seen, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

/** One HTTPS connection through the gateway, by a client that trusts `authority` alone. */
async function clientOf(gateway, port, authority = ours) {
  const tunnel = await gateway.tunnel(`127.0.0.1:${port}`);
  const socket = connect({ socket: tunnel.socket, servername: "localhost", ca: authority.certificate });
  await once(socket, "secureConnect");
  const agent = Object.assign(new Agent({ keepAlive: true, maxSockets: 1 }), { createConnection: () => socket });
  const open = (headers, options) => request({ agent, host: "localhost", port, headers, ...options });
  const begin = async (headers = WITH_KEY, { body, ...options } = {}) =>
    (await once(open(headers, options).end(body), "response"))[0];
  async function send(...args) {
    const answer = await begin(...args);
    return { status: answer.statusCode, headers: answer.headers, text: await text(answer) };
  }
  return { socket, begin, send };
}

async function startRig(answer, keys = undefined) {
  const owned = new AsyncDisposableStack();
  const host = owned.use(await startHost(answer, keys));
  const gateway = owned.use(await gatewayFor(host.port));
  return {
    ...host,
    gateway,
    ...(await clientOf(gateway, host.port)),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

test("a secret goes into a header and not into a body, to the tunnel's host, over one connection", async () => {
  await using rig = await startRig((response) => response.end("fine"));
  expect((await rig.send(WITH_KEY, { method: "POST", body: KEY })).text).toBe("fine");
  await rig.send({ ...WITH_KEY, range: "bytes=0-3" }, { path: "//elsewhere.test/a?b" });
  await rig.send({ range: "bytes=0-3" });
  const [first, second, third] = rig.seen;
  expect([first.headers.authorization, `${first.body}`]).toEqual([`Bearer ${VALUE}`, KEY]);
  expect([second.url, second.headers.range, third.headers.range]).toEqual([
    "//elsewhere.test/a?b",
    undefined,
    "bytes=0-3",
  ]);
  expect(third.socket).toBe(first.socket);
  expect((await rig.send(WITH_KEY, { path: "https://elsewhere.test/" })).status).toBe(400);
});

test("a Host header cannot lead a secret to another site on the same server", async () => {
  await using rig = await startRig((response) => response.end(), theirs.issue(["127.0.0.1", "elsewhere.test"]));
  await rig.send({ ...WITH_KEY, host: "elsewhere.test" });
  expect(rig.seen.map(({ headers, socket }) => [headers.host, socket.servername])).toEqual([
    [`127.0.0.1:${rig.port}`, false],
  ]);
});

test("any other host is not opened, and gets the placeholder", async () => {
  using other = await startHost((response, { headers }) => response.end(headers.authorization));
  await using gateway = await gatewayFor(other.port + 1);
  expect((await (await clientOf(gateway, other.port, theirs)).send()).text).toBe(`Bearer ${KEY}`);
});

test("a secret opens no host that the agent may not reach", async () => {
  using host = await startHost(() => {});
  await using gateway = await gatewayFor(host.port, { egress: [] });
  expect((await gateway.tunnel(`127.0.0.1:${host.port}`)).status).toBe(403);
  expect((await gateway.send(`http://127.0.0.1:${host.port}/`, undefined, { headers: WITH_KEY })).status).toBe(403);
  expect(gateway.refused).toHaveLength(2);
});

test.each([
  ["another name", () => theirs.issue(["elsewhere.test"]), "ERR_TLS_CERT_ALTNAME_INVALID"],
  ["the gateway's own authority", () => ours.issue(["localhost"]), "UNABLE_TO_VERIFY_LEAF_SIGNATURE"],
])("a host whose certificate has %s is sent nothing", async (_what, keys, code) => {
  await using rig = await startRig(() => {}, keys());
  expect(await rig.send()).toMatchObject({ status: 502, text: expect.stringContaining(`is not valid here (${code})`) });
  expect(rig.seen).toEqual([]);
});

test("plain HTTP on loopback is served as well, in a tunnel or not", async () => {
  using host = await startServer((response, { headers }) => response.end(headers.authorization));
  await using gateway = await gatewayFor(host.port);
  expect((await gateway.send(`${host.url}/`, undefined, { headers: WITH_KEY })).text).toBe(`Bearer ${MASK}`);
  const { socket } = await gateway.tunnel(`127.0.0.1:${host.port}`);
  socket.write(`GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nAuthorization: ${KEY}\r\n\r\n`);
  expect((await text(socket)).split("\r\n\r\n")[1]).toBe(MASK);
  expect(host.seen.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${VALUE}`, VALUE]);
});

test("a redirect is masked and not followed, and a session that the secret opened stays outside", async () => {
  await using rig = await startRig((response) => {
    const location = `https://elsewhere.test/?token=${encodeURIComponent(VALUE)}`;
    response.writeHead(302, VALUE, { location, "set-cookie": ["a=1", "b=2"], "x-seen": [VALUE, VALUE] }).end();
  });
  const { statusCode, statusMessage, headers } = (await rig.begin()).resume();
  expect([statusCode, statusMessage, headers["set-cookie"]]).toEqual([302, "Found", undefined]);
  expect(headers).toMatchObject({ location: expect.stringMatching(/token=\*+$/), "x-seen": `${MASK}, ${MASK}` });
  expect((await rig.send({})).headers["set-cookie"]).toEqual(["a=1", "b=2"]);
});

test.each([
  ["identity", Buffer.from],
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
  ["zstd", zstdCompressSync],
])("an answer in %s is masked, though it comes byte by byte", async (encoding, compress) => {
  await using rig = await startRig((response) => {
    response.writeHead(200, { "content-encoding": encoding });
    for (const byte of compress(`é ${VALUE} é`)) response.write(Buffer.of(byte));
    response.end();
  });
  expect((await rig.send()).text).toBe(`é ${MASK} é`);
  expect((await rig.send(WITH_KEY, { method: "HEAD" })).status).toBe(200);
});

test.each([{ "content-encoding": "gzip, gzip" }, { "transfer-encoding": "gzip, chunked" }])(
  "an answer that cannot be searched is withheld: %j",
  async (headers) => {
    await using rig = await startRig((response) => response.writeHead(200, headers).end(gzipSync(VALUE)));
    expect(await rig.send()).toMatchObject({ status: 502, text: expect.stringContaining("Turn its compression off") });
  },
);

test("large bodies pass unchanged both ways, with their length", async () => {
  const bytes = randomBytes(8_000_000);
  await using rig = await startRig((response) => response.end(bytes));
  const answer = await rig.begin(WITH_KEY, { method: "PUT", body: bytes });
  expect(answer.headers["content-length"]).toBe("8000000");
  expect([(await buffer(answer)).equals(bytes), rig.seen[0].body.equals(bytes)]).toEqual([true, true]);
});

test("an event arrives at once, and hanging up ends the host's connection", async () => {
  await using rig = await startRig((response) => response.write("data: one\n\n"));
  const answer = (await rig.begin()).on("error", () => {});
  expect(`${await once(answer, "data")}`).toBe("data: one\n\n");
  rig.socket.destroy();
  await expect.poll(() => rig.seen[0].socket.destroyed).toBe(true);
});

test("an answer that breaks off does so for the client too", async () => {
  await using rig = await startRig((response) => response.write(`a\n${VALUE.slice(0, -1)}`, () => response.destroy()));
  await expect(rig.send()).rejects.toThrow();
});

test("a WebSocket is refused in words", async () => {
  await using rig = await startRig(() => {});
  const { text } = await rig.send({ connection: "upgrade", upgrade: "websocket", accept: "application/json" });
  expect(JSON.parse(text).message).toContain("cannot mask in a WebSocket");
});

test("a client that leaves or talks nonsense gives its tunnel back", async () => {
  await using rig = await startRig((response) => response.end("fine"));
  for (const words of ["", "\x16", "\x16\x03\x01\x00\x02no", "SSH-2.0\r\n"]) {
    const { socket } = await rig.gateway.tunnel(`127.0.0.1:${rig.port}`);
    await once(socket.end(words, "latin1").resume(), "close");
  }
  await expect(clientOf(rig.gateway, rig.port, theirs)).rejects.toThrow("unable to verify");
  expect((await rig.send()).text).toBe("fine");
  await expect.poll(rig.gateway.connections).toBe(1);
});
