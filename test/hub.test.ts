import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { serveTools } from "../src/mcp/server.ts";
import { startHub } from "./support/hub.ts";
import { oauthToken } from "./support/oauth.ts";
import { startTandem } from "./support/tandem.ts";

let hub: Awaited<ReturnType<typeof startHub>>;
let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  await using owned = new AsyncDisposableStack();
  hub = owned.use(await startHub({ version: "0.7.12" }));
  hub.isDown = true;
  tandem = owned.use(await startTandem({ env: hub.env }));
  hub.target = tandem.url;
  const resources = owned.move();
  return () => resources.disposeAsync();
});

const statusOf = async (method, path, token, body) => (await tandem.request(method, path, body, token)).status;
const hubFinding = async () => (await tandem.api("GET", "/api/doctor")).findings.find(({ check }) => check === "hub");

test("with the hub down, local tokens and the embedded vault work, and the hub's tokens work once it is up", async () => {
  const [local, hubs] = [await tandem.mint("vault:default:write"), await hub.sign("tandem:read")];
  expect(await statusOf("POST", "/vault/default/api/notes", local, { content: "Kept" })).toBe(201);
  expect(await statusOf("GET", "/vault/default/mcp", await oauthToken(tandem, "/vault/default/mcp"))).toBe(405);
  expect(await statusOf("GET", "/api/agent-defs", hubs)).toBe(401);
  expect(await hubFinding()).toMatchObject({ status: "warn", detail: expect.stringContaining("does not answer") });
  hub.isDown = false;
  await expect.poll(() => statusOf("GET", "/api/agent-defs", hubs)).toBe(200);
});

test("a hub's token reaches what its scope names, and one for the hub's vault does not open ours", async () => {
  const reader = await hub.sign("tandem:read");
  expect(await statusOf("POST", "/api/channels/assistant/send", reader, { text: "hi" })).toBe(403);
  expect(await statusOf("POST", "/api/session/hub", null, { token: reader })).toBe(401);
  expect(await statusOf("GET", "/api/tokens", await hub.sign("tandem:admin"))).toBe(200);
  expect(await statusOf("GET", "/vault/default/api/notes", await hub.sign("vault:default:admin"))).toBe(401);
  expect(await statusOf("GET", "/api/tokens", hub.operatorToken)).toBe(401);
  expect(tandem.output()).not.toContain(reader);
});

test("the hub's address for Tandem leads to the app, with or without its closing slash", async () => {
  for (const path of ["/agent", "/agent/"])
    expect((await fetch(hub.origin + path)).url).toBe(`${hub.origin}/agent/app/`);
});

test("a page of the hub's may call Tandem through its proxy, and only so", async () => {
  const status = async (headers) => (await fetch(`${tandem.url}/health`, { headers })).status;
  const proxied = { "x-parachute-layer": "loopback" };
  expect(await status({ origin: hub.origin.replace("127.0.0.1", "localhost"), ...proxied })).toBe(200);
  expect(await status({ origin: hub.origin })).toBe(403);
  expect(await status({ origin: "https://example.com", ...proxied })).toBe(403);
});

test("through the proxy, discovery names the hub for a channel, and Tandem for the embedded vault", async () => {
  const base = `${hub.origin}/agent`;
  const discover = async (path) => {
    const challenge = (await fetch(base + path, { method: "POST" })).headers.get("www-authenticate");
    return (await fetch(/resource_metadata="(.*?)"/.exec(challenge)[1])).json();
  };
  expect(await discover("/mcp/assistant")).toMatchObject({
    resource: `${base}/mcp/assistant`,
    authorization_servers: [hub.origin],
    scopes_supported: ["tandem:read", "tandem:write"],
  });
  const repeated = await (await fetch(`${base}/.well-known/oauth-authorization-server/mcp/assistant`)).json();
  expect(repeated).toMatchObject({ issuer: hub.origin, token_endpoint: `${hub.origin}/oauth/token` });
  expect(await discover("/vault/default/mcp")).toMatchObject({ authorization_servers: [base] });
  const client = new Client({ name: "test", version: "1" });
  const headers = { authorization: `Bearer ${await hub.sign("tandem:read")}` };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${base}/mcp/assistant`), { requestInit: { headers } }),
  );
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("pending");
  await client.close();
});

test("another MCP server gets a minted token, which is replaced when refused and never enters the sandbox", async () => {
  const refused = new Set();
  const listener = getRequestListener(
    async (request) => {
      const token = request.headers.get("authorization").slice("Bearer ".length);
      if (refused.has(token)) return new Response(null, { status: 401 });
      const { scope, aud } = await hub.claimsOf(token);
      const whoami = {
        name: "whoami",
        description: "",
        input: z.object({}),
        call: async () => `${scope} ${aud} ${token}`,
      };
      return serveTools({ name: "crm", tools: [whoami] }, request);
    },
    { overrideGlobalObjects: false },
  );
  await using server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  await tandem.define({ name: "caller", otherMcps: [{ name: "crm", url, scope: "crm:read", audience: "sales" }] });
  const call = () => tandem.ask("caller", "TOOL mcp__crm__whoami {}");
  const minted = () => hub.minted.filter(({ aud }) => aud === "sales").map(({ token }) => token);

  const answer = await call();
  expect(answer).toContain("crm:read sales");
  expect(answer + (await tandem.ask("caller", "RUN env; cat $CLAUDE_CONFIG_DIR/mcp.json"))).not.toContain(minted()[0]);
  refused.add(minted()[0]);
  expect(await call()).toContain("crm:read sales");
  expect(minted()).toHaveLength(2);
  server.closeAllConnections();
});
