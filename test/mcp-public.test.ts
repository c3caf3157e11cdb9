import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startCompanyProxy } from "./support/company-proxy.ts";
import { startServer } from "./support/gateway-rig.ts";
import { agreeAt, routeOf, startMcpServer } from "./support/mcp-server.ts";
import { startTandem } from "./support/tandem.ts";

// MCP servers that are on the internet, as far as the daemon can tell: on https, behind a company's proxy.

const PUBLIC_URL = "https://tandem.outside.test";

let proxy: Awaited<ReturnType<typeof startCompanyProxy>>;
let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  proxy = await startCompanyProxy();
  tandem = await startTandem({
    env: { ...proxy.env, TANDEM_PUBLIC_URL: PUBLIC_URL },
    nodeArgs: ["--import", join(import.meta.dirname, "support/no-test-names.ts")],
  });
  return () => tandem[Symbol.asyncDispose]().finally(proxy[Symbol.dispose]);
});

async function begin(name, url) {
  await tandem.define({ name, otherMcps: [{ name: "tracker", url }] });
  return (await tandem.request("POST", `${routeOf(name, "tracker")}/sign-in`)).body;
}

/** A server whose documents say what `describe` gives for its own address. */
async function startDescribed(name, describe) {
  const server = await startServer((response, { url }) => {
    const { challenge = "Bearer", issuer = origin, metadata } = describe(origin);
    const endpoints = { authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token` };
    const found = {
      "/.well-known/oauth-protected-resource": { resource: origin, authorization_servers: [issuer] },
      "/.well-known/oauth-authorization-server": {
        issuer,
        ...endpoints,
        response_types_supported: ["code"],
        ...metadata,
      },
    }[url];
    response.writeHead(found ? 200 : 401, { "www-authenticate": challenge }).end(JSON.stringify(found));
  });
  const origin = proxy.publish(name)(server.url);
  return Object.assign(server, { origin });
}

test("discovery, registration, the tokens, their renewal, calls and the sign-out all go through the proxy", async () => {
  using server = await startMcpServer({ publish: proxy.publish("tracker") });
  const { url, redirectUri } = await begin("scout", server.url);
  expect(redirectUri).toBe(`${PUBLIC_URL}/mcp-sign-in`);
  const back = await agreeAt(url.replace(server.origin, server.direct));
  expect((await fetch(back.replace(PUBLIC_URL, tandem.url))).status).toBe(200);
  server.expire();
  expect([await tandem.ask("scout", "TOOL mcp__tracker__whoami {}"), server.refreshes]).toEqual([
    "result: read with [redacted]",
    1,
  ]);
  expect(await tandem.api("DELETE", `${routeOf("scout", "tracker")}/sign-in`)).toMatchObject({ revoked: true });
});

test.each([
  ["resource", (url) => ({ challenge: `Bearer resource_metadata="${url}"` })],
  ["issuer", (url) => ({ issuer: url })],
  ["registration", (url) => ({ metadata: { registration_endpoint: url } })],
])("a server that names a private address as its %s has it refused", async (name, describe) => {
  using bait = await startServer((response) => response.end());
  using server = await startDescribed(name, () => describe(bait.url));
  expect([(await begin(name, server.origin)).error, bait.seen]).toEqual([
    expect.stringContaining("private address"),
    [],
  ]);
});

test("a server that names a private address for its tokens has it refused", async () => {
  using bait = await startServer((response) => response.end());
  const metadata = { token_endpoint: bait.url, client_id_metadata_document_supported: true };
  using server = await startDescribed("tokens", () => ({ metadata }));
  const state = new URL((await begin("tokens", server.origin)).url).searchParams.get("state");
  const page = await fetch(`${tandem.url}/mcp-sign-in?code=c&state=${state}`);
  expect([await page.text(), bait.seen]).toEqual([expect.stringContaining("private address"), []]);
});

test("an issuer that takes a client's own document is given the daemon's", async () => {
  using server = await startDescribed("document", () => ({
    metadata: { client_id_metadata_document_supported: true },
  }));
  const asked = Object.fromEntries(new URL((await begin("document", server.origin)).url).searchParams);
  const described = await (await fetch(asked.client_id.replace(PUBLIC_URL, tandem.url))).json();
  expect(described).toMatchObject({ client_id: asked.client_id, redirect_uris: [asked.redirect_uri] });
});
