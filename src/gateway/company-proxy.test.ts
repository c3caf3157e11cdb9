import "../../test/support/no-test-names.ts";
import { afterEach, expect, test, vi } from "vitest";
import { prompt, startGateway, startServer } from "../../test/support/gateway-rig.ts";

const SITE = "http://site.outside.test";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["a site", `${SITE}/`, "GET"],
  ["a site, with TRACE,", `${SITE}/`, "TRACE"],
  ["an MCP server", "/mcp/remote", "POST"],
  ["the model", "/v1/messages", "POST"],
])("when the proxy quotes a request to %s in its own answer, its password is masked", async (_, path, method) => {
  using proxy = await startServer((response, { headers }) => {
    const quoted = headers["proxy-authorization"];
    response.writeHead(method === "TRACE" ? 200 : 503).end(`You sent ${quoted}, or ${encodeURIComponent(quoted)}.`);
  });
  vi.stubEnv("http_proxy", `http://ada:made-up-word@127.0.0.1:${proxy.port}`);
  const services = { remoteServers: { remote: { url: SITE, headers: {} } } };
  await using gateway = await startGateway({ network: "open", credential: { url: SITE }, services });

  const { text } = await gateway.send(path, method === "POST" ? prompt() : undefined, { method });
  expect(text).toContain("You sent Basic ");
  expect(text).not.toContain(btoa("ada:made-up-word").slice(0, 8));
});
