import { afterEach, expect, test, vi } from "vitest";
import { startServer } from "../../test/support/gateway-rig.ts";
import { createDispatcher } from "./dispatcher.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["ada:100%sure", "ada:100%sure"],
  ["corp%5Cada:a%2Fb", "corp\\ada:a/b"],
  ["a-token", "a-token:"],
])("a plain HTTP call signs in to the proxy with %s", async (given, sent) => {
  using proxy = await startServer((response) => response.end());
  vi.stubEnv("http_proxy", `http://${given}@127.0.0.1:${proxy.port}`);
  const dispatcher = createDispatcher();
  await fetch("http://site.outside.test/", { dispatcher }).finally(() => dispatcher.destroy());
  expect(proxy.seen).toMatchObject([
    { url: "http://site.outside.test/", headers: { "proxy-authorization": `Basic ${btoa(sent)}` } },
  ]);
});
