import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { startGateway, startServer } from "../../test/support/gateway-rig.ts";
import { withOwnEndpoint } from "./sse-endpoint.ts";

const TOKEN = "made-up-token-0123456789";
const remote = ({ url }) => ({
  services: {
    remoteServers: {
      docs: { url: `${url}/rpc?v=1`, headers: { Authorization: `Bearer ${TOKEN}`, "X-Team": "a-team-of-long-name" } },
    },
  },
});

test("serves a tool server of the daemon's own", async () => {
  const echo = async (request) =>
    Response.json([request.method, request.headers.get("mcp-session-id"), await request.text()], { status: 201 });
  await using gateway = await startGateway({ services: { toolServers: { "my tools": echo } } });
  expect(await gateway.send("/mcp/my%20tools", "hi", { headers: { "mcp-session-id": "s" } })).toMatchObject({
    status: 201,
    headers: { "content-type": "application/json" },
    text: '["POST","s","hi"]',
  });
});

test("cancels a tool server's stream when the caller hangs up", async () => {
  const cancel = vi.fn();
  const toolServers = { own: async () => new Response(new ReadableStream({ cancel })) };
  await using gateway = await startGateway({ services: { toolServers } });
  (await gateway.begin("/mcp/own")).destroy();
  await expect.poll(() => cancel).toHaveBeenCalled();
});

test.each(["other", "constructor", "__proto__", "%E0%A4%A", "docs/more"])("/mcp/%s is no server", async (name) => {
  using server = await startServer((response) => response.end());
  await using gateway = await startGateway(remote(server));
  expect((await gateway.send(`/mcp/${name}`, "{}")).status).toBe(404);
});

test.each(["POST", "GET", "DELETE"])("relays %s to the approved URL alone, with the stored headers", async (method) => {
  using server = await startServer((response) =>
    response.writeHead(202, { "mcp-session-id": "s2", "set-cookie": "a=b" }).end(`a-team-of-long-name has ${TOKEN}`),
  );
  await using gateway = await startGateway(remote(server));
  const session = { "mcp-session-id": "s1", "mcp-protocol-version": "2025-11-25", "last-event-id": "4" };
  const headers = { ...session, authorization: "Bearer mine", cookie: "c=d", "x-team": "other" };
  const body = method === "POST" ? "{}" : undefined;
  const answer = await gateway.send("/mcp/docs?admin=1", body, { method, headers });

  expect(server.seen[0]).toMatchObject({ method, url: "/rpc?v=1", body: body ?? "" });
  const stored = { authorization: `Bearer ${TOKEN}`, "x-team": "a-team-of-long-name" };
  expect(server.seen[0].headers).toMatchObject({ ...session, ...stored });
  expect(server.seen[0].headers).not.toHaveProperty("cookie");
  expect(answer).toMatchObject({ status: 202, text: "a-team-of-long-name has [redacted]" });
  expect([answer.headers["mcp-session-id"], answer.headers["set-cookie"]]).toEqual(["s2", undefined]);
});

test("relays an event stream as it comes, until the caller hangs up", async () => {
  const stream = Promise.withResolvers();
  using server = await startServer((response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    stream.resolve(response);
  });
  await using gateway = await startGateway(remote(server));
  const answer = await gateway.begin("/mcp/docs");
  const response = await stream.promise;
  response.write("data: 1\n\n");
  expect(String(await once(answer, "data"))).toBe("data: 1\n\n");
  answer.destroy();
  await once(response, "close");
});

test.each([
  [401, "refused Tandem's credential"],
  [403, "refused Tandem's credential"],
  [303, "redirect"],
])("a %i becomes a 502 that leads nowhere", async (status, reason) => {
  const leads = { location: "/moved", "www-authenticate": 'Bearer resource_metadata="/meta"' };
  using server = await startServer((response) => response.writeHead(status, leads).end());
  await using gateway = await startGateway(remote(server));
  const answer = await gateway.send("/mcp/docs", "{}");
  expect(answer).toMatchObject({ status: 502, text: expect.stringContaining(reason) });
  expect([answer.headers.location, answer.headers["www-authenticate"]]).toEqual([undefined, undefined]);
  expect(server.seen).toHaveLength(1);
});

test("follows a redirect within the origin with the same request, and no other", async () => {
  using elsewhere = await startServer((response) => response.end());
  let location = "/rpc/";
  using server = await startServer((response, { url }) =>
    url === "/rpc/" ? response.end("here") : response.writeHead(301, { location }).end(),
  );
  await using gateway = await startGateway(remote(server));
  expect((await gateway.send("/mcp/docs", "{}")).text).toBe("here");
  expect(server.seen[1]).toMatchObject({ method: "POST", body: "{}", headers: { authorization: `Bearer ${TOKEN}` } });
  location = `${elsewhere.url}/${TOKEN}`;
  expect((await gateway.send("/mcp/docs", "{}")).text).toContain(`another site, ${elsewhere.url}/[redacted]`);
  location = "/loop";
  expect((await gateway.send("/mcp/docs", "{}")).text).toContain("lead nowhere");
  expect(elsewhere.seen).toEqual([]);
});

test("an SSE-only server's messages go where its stream says, while that is open and at the same origin", async () => {
  using elsewhere = await startServer((response) => response.end());
  let [endpoint, stream] = ["/messages?id=7", undefined];
  using server = await startServer((response, { method }) => {
    if (method === "POST") return response.writeHead(202).end();
    stream = response.writeHead(200, { "content-type": "text/event-stream" });
    stream.write(`event: endpoint\r\ndata: ${endpoint}\r\n\r\n`);
  });
  const onServerFault = vi.fn();
  await using gateway = await startGateway({ services: { ...remote(server).services, onServerFault } });
  const answer = await gateway.begin("/mcp/docs");
  expect(String(await once(answer, "data"))).toBe("event: endpoint\ndata: ?session=1\n\n");
  expect((await gateway.send("/mcp/docs?session=1", "{}")).status).toBe(202);
  expect(server.seen[1].url).toBe(endpoint);
  stream.end();
  await once(answer, "end");
  expect(onServerFault).toHaveBeenLastCalledWith("docs", expect.objectContaining({ isSessionLost: true }));
  expect((await gateway.send("/mcp/docs?session=1", "{}")).status).toBe(404);

  endpoint = elsewhere.url;
  await expect(gateway.send("/mcp/docs")).rejects.toThrow();
  expect([(await gateway.send("/mcp/docs?session=2", "{}")).status, elsewhere.seen]).toEqual([404, []]);
});

test.each([
  [": ping\n\nevent:endpoint\ndata:/a\n\ndata: é\n\n", ": ping\n\nevent: endpoint\ndata: </a>\n\ndata: é\n\n"],
  ["data: /a\r\nevent: endpoint\r\n\r\n", "event: endpoint\ndata: </a>\n\n"],
  ["id: 1\ndata: {}\n\nevent: endpoint\ndata: /a\n\n"],
  ["no stream at all"],
])("the endpoint of %j is replaced, wherever its chunks end", async (sent, expected = sent) => {
  const bytes = Buffer.from(sent);
  for (let at = 0; at <= bytes.length; at++) {
    const chunks = withOwnEndpoint([bytes.subarray(0, at), bytes.subarray(at)], (url) => `<${url}>`);
    expect(String(Buffer.concat(await Array.fromAsync(chunks)))).toBe(expected);
  }
});

test("a dead server is a 502", async () => {
  const server = await startServer(() => {});
  await using gateway = await startGateway(remote(server));
  server.stop();
  expect(await gateway.send("/mcp/docs", "{}")).toMatchObject({
    status: 502,
    text: expect.stringContaining("ECONNREFUSED"),
  });
});
