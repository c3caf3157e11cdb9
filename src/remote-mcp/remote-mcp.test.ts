import { expect, test } from "vitest";
import { startServer } from "../../test/support/gateway-rig.ts";
import { ownAddresses } from "./client-metadata.ts";
import { createDiscoveryFetch, objectionTo, zoneOfServer } from "./discovery-fetch.ts";
import { isDue, scopeAskedIn } from "./tokens.ts";

const [PUBLIC, PRIVATE] = ["203.0.113.7", "10.1.2.3"];

test.each([
  ["internet", "https://a.example", [PUBLIC], undefined],
  ["internet", "https://only-a-proxy-knows.example", [], undefined],
  ["internet", "http://a.example", [PUBLIC], "not https"],
  ["internet", "https://a.example", [PUBLIC, PRIVATE], "private"],
  ["internet", "https://a.example", ["169.254.0.1"], "private"],
  ["internet", "https://a.example", ["::ffff:127.0.0.1"], "private"],
  ["internet", "http://localhost", [], "not https"],
  ["network", "https://a.example", [PRIVATE], undefined],
  ["network", "http://a.example", [PRIVATE], "not https"],
  ["network", "https://a.example", ["::1"], "private"],
  ["network", "https://a.example", ["0.0.0.0"], "private"],
  ["machine", "http://localhost:9", ["127.0.0.1"], undefined],
  ["machine", "http://a.example", ["169.254.0.1"], "not https"],
  ["machine", "file:///etc/passwd", [], "not https"],
])("a server in the zone %s names %s at %j: %s", (zone, url, addresses, objection) => {
  expect(objectionTo(new URL(url), addresses, zone)).toEqual(objection && expect.stringContaining(objection));
});

test.each([
  ["http://127.0.0.1", "::ffff:127.0.0.1", "machine"],
  [`https://${PRIVATE}`, PRIVATE, "network"],
  [`https://${PUBLIC}`, PUBLIC, "internet"],
  // Through a proxy, or under a name that was pointed elsewhere between the call and the look-up.
  [`https://${PUBLIC}`, PRIVATE, "internet"],
  [`https://${PRIVATE}`, PUBLIC, "internet"],
])("%s, having answered from %s, is in the zone %s", async (url, peer, zone) => {
  expect(await zoneOfServer(new URL(url), peer)).toBe(zone);
});

test("a public server cannot have a private address called, by naming it or by a redirect", async () => {
  using bait = await startServer((response) => response.end());
  using server = await startServer((response, { url }) =>
    url === "/large" ? response.end(" ".repeat(300_000)) : response.writeHead(307, { location: bait.url }).end(),
  );
  const fetch = createDiscoveryFetch({ url: server.url, zone: "internet" });
  for (const url of [bait.url, `https://localhost:${bait.port}`]) await expect(fetch(url)).rejects.toThrow("private");
  expect([(await fetch(server.url)).status, bait.seen]).toEqual([307, []]);
  await expect(fetch(`${server.url}/large`)).rejects.toThrow("more than 256 KB");
});

test.each([
  ["http://localhost:1941", undefined, "http://localhost:1941/mcp-sign-in"],
  ["http://192.168.1.9:1941", undefined, "http://127.0.0.1:1941/mcp-sign-in"],
  ["https://hub.example/agent", undefined, "https://hub.example/agent/mcp-sign-in"],
  ["http://127.0.0.1:1941", "https://a.example/t/", "https://a.example/t/mcp-sign-in"],
  ["http://127.0.0.1:1941", "http://a.example/", "http://127.0.0.1:1941/mcp-sign-in"],
])("from %s, with the public address %s, the browser comes back to %s", (base, publicUrl, redirectUri) => {
  expect(ownAddresses(base, publicUrl && new URL(publicUrl))).toMatchObject({ redirectUri });
});

test.each([
  [3600, 3539, false],
  [3600, 3540, true],
  [30, 14, false],
  [30, 15, true],
  [undefined, 1e9, false],
])("a token for %s seconds is due after %i: %s", (lifetime, age, expected) => {
  expect(isDue({ issuedAt: 0, expiresAt: lifetime && lifetime * 1000 }, age * 1000)).toBe(expected);
});

test.each([
  ['Bearer error="insufficient_scope", scope="a b"', "a b"],
  ["Bearer scope=a,error=insufficient_scope", "a"],
  ['Bearer error="invalid_token", scope="a"', undefined],
  [undefined, undefined],
])("%s asks for the scope %s", (challenge, scope) => {
  expect(scopeAskedIn(challenge)).toBe(scope);
});
