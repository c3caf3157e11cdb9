import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { afterEach, expect, test, vi } from "vitest";
import { prompt, startGateway, startServer } from "../../test/support/gateway-rig.ts";
import { KNOWN_HERE } from "../../test/support/no-test-names.ts";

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
  await using gateway = await startGateway({
    egress: [{ host: "site.outside.test" }],
    credential: { url: SITE },
    services,
  });

  const answer = await gateway.send(path, method === "POST" ? prompt() : undefined, { method });
  expect(answer.text).toContain("You sent Basic ");
  expect(answer.text).not.toContain(btoa("ada:made-up-word").slice(0, 8));
});

/** An open agent's gateway, behind a proxy whose tunnels all lead to one site on loopback. */
async function startBehindProxy({ status = 200, egress = [] } = {}) {
  const owned = new AsyncDisposableStack();
  const site = owned.use(await startServer((response, { headers }) => response.end(`this is ${headers.host}`)));
  const proxy = owned.use(await startServer((response) => response.end()));
  const asked = [];
  proxy.server.on("request", ({ url }) => asked.push(url));
  proxy.server.on("connect", ({ url }, socket) => {
    asked.push(url);
    socket.on("error", () => {}).write(`HTTP/1.1 ${status} So\r\n\r\n`);
    if (status === 200) socket.pipe(connect(site.port, "127.0.0.1").on("error", () => {})).pipe(socket);
    else socket.end();
  });
  for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, proxy.url);
  vi.stubEnv("no_proxy", "nothing.test");
  const gateway = owned.use(await startGateway({ network: "open", egress }));
  return { gateway, asked, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

test("the proxy is asked for the address that was checked, and the site still gets its name", async () => {
  await using setup = await startBehindProxy();
  const { gateway, asked } = setup;
  expect(await gateway.tunnel(`${KNOWN_HERE.name}:443`)).toMatchObject({ status: 200 });
  expect(await gateway.send(`http://${KNOWN_HERE.name}/`)).toMatchObject({ text: `this is ${KNOWN_HERE.name}` });
  expect(asked).toEqual(["192.0.2.8:443", "192.0.2.8:80"]);
});

test("a name that only the proxy could look up never reaches it, and the refusal says what to do", async () => {
  await using setup = await startBehindProxy();
  const { gateway, asked } = setup;
  const { status, socket } = await gateway.tunnel("site.outside.test:443");
  expect([status, await text(socket)]).toEqual([403, expect.stringMatching(/no address.*egress.*PROXY_LOOKUPS=1/)]);
  expect(await gateway.send(`${SITE}/`)).toMatchObject({ status: 403 });
  expect([asked, gateway.refused]).toEqual([[], ["site.outside.test:443", "site.outside.test:80"]]);
});

test("a proxy that forbids tunnels to addresses is not asked by name instead", async () => {
  await using setup = await startBehindProxy({ status: 403 });
  const { gateway, asked } = setup;
  const { status, text } = await gateway.send(`http://${KNOWN_HERE.name}/`);
  expect([status, text]).toEqual([403, expect.stringMatching(/no tunnel to 192.0.2.8.*egress/)]);
  expect([asked, gateway.refused]).toEqual([["192.0.2.8:80"], [`${KNOWN_HERE.name}:80`]]);
});

test.each([
  ["is listed", [{ host: "*.outside.test" }], "0"],
  ["goes to a trusted proxy", [], "1"],
])("a name that %s is the proxy's to look up", async (_, egress, isTrusted) => {
  vi.stubEnv("TANDEM_PROXY_LOOKUPS", isTrusted);
  await using setup = await startBehindProxy({ egress });
  await setup.gateway.tunnel(`${KNOWN_HERE.name}:443`);
  await setup.gateway.send(`${SITE}/`);
  expect(setup.asked).toEqual([`${KNOWN_HERE.name}:443`, `${SITE}/`]);
});
