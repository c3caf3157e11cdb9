import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { REPO } from "./support/checkout.ts";
import { scratchFolder } from "./support/scratch.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowRows } from "./support/slow-test.ts";

const shared = shareTandem();

/** All of the suite's client scenarios for authorization, apart from those of extensions to the protocol. */
const SCENARIOS = [
  ...["metadata-default", "metadata-var1", "metadata-var2", "metadata-var3", "metadata-issuer-mismatch"],
  ...["2025-03-26-oauth-metadata-backcompat", "2025-03-26-oauth-endpoint-fallback"],
  ...["basic-cimd", "pre-registration", "resource-mismatch", "authorization-server-migration"],
  ...["scope-from-www-authenticate", "scope-from-scopes-supported", "scope-omitted-when-undefined"],
  ...["scope-step-up", "scope-retry-limit", "offline-access-scope", "offline-access-not-supported"],
  ...["token-endpoint-auth-basic", "token-endpoint-auth-post", "token-endpoint-auth-none"],
  ...["supported", "not-advertised", "supported-missing", "wrong-issuer", "unexpected", "normalized"].map(
    (end) => `iss-${end}`,
  ),
];

test.each(slowRows(SCENARIOS))("the conformance suite's client scenario auth/%s passes", async (scenario) => {
  using folder = scratchFolder();
  const command = `${process.execPath} ${join(REPO, "test/support/conformance-client.ts")}`;
  const args = ["client", "--scenario", `auth/${scenario}`, "--command", command, "--timeout", "200000"];
  const suite = spawn(process.execPath, [join(REPO, "node_modules/.bin/conformance"), ...args], {
    cwd: folder.path,
    env: { PATH: process.env.PATH, TANDEM_URL: shared.tandem.url, TANDEM_TOKEN: shared.tandem.token },
  });
  const [[code], ...printed] = await Promise.all([once(suite, "close"), text(suite.stdout), text(suite.stderr)]);
  expect([code, /Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/.test(printed.join())], printed.join("\n")).toEqual([
    0,
    true,
  ]);
});
