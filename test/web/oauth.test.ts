import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { checkPage, startWeb, tabTo } from "../support/browser.ts";
import { REPO } from "../support/checkout.ts";
import { consent, registerClient } from "../support/oauth.ts";
import { connectClaude } from "../support/own-claude.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb();
  return () => web[Symbol.asyncDispose]();
});

async function startCallback() {
  const server = createServer((_, response) => response.end("Back")).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  return {
    port,
    url: `http://127.0.0.1:${port}/callback`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

test("Claude Code signs in to the vault, renews its token by itself, and is revoked in the app", async () => {
  const claude = await connectClaude(web, "/agent/vault/default/mcp", { name: "vault" });
  web.tandem.sql("delete from oauth_records where kind = 'AccessToken'");
  const prompt = 'TOOL mcp__vault__create-note {"content": "From outside", "tags": ["mine"]}';
  expect(await claude.run(["-p", prompt, "--allowedTools", "mcp__vault"])).toMatchObject({ code: 0 });
  expect(await web.tandem.notes("tag=mine")).toMatchObject([{ content: "From outside" }]);

  await using page = await web.open("/config");
  const card = page.getByRole("region", { name: "Connected programs" });
  await card.getByText("The vault · Read notes · Write notes").waitFor();
  await card.getByRole("button", { name: /^Revoke Claude Code/ }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await card.getByText("None yet").waitFor();
  expect((await claude.run(["mcp", "list"])).output).toMatch(/needs auth/i);
});

test("the consent page waits for a sign-in, names what is asked as text, and can grant less or nothing", async () => {
  using back = await startCallback();
  const client = await registerClient(web.tandem, { client_name: "<b>Desk</b>", redirect_uris: [back.url] });
  const url = client.authorizeUrl("/mcp/assistant", { redirect_uri: back.url });
  const answer = async () => {
    await page.waitForURL(`${back.url}?*`);
    return Object.fromEntries(new URL(page.url()).searchParams);
  };
  await web.tandem.api("PUT", "/api/password", { password: "long enough to do" });
  await using page = await web.open("/", { signedIn: false });
  await page.goto(url);
  await page.getByLabel("Password").fill("long enough to do");
  await page.keyboard.press("Enter");

  const question = page.getByRole("region", { name: "<b>Desk</b>" });
  expect(await question.innerText()).toMatch(/channel assistant.*agent:read.*agent:write.*this computer/s);
  await checkPage(page, "consent");
  const asked = page.url();
  await page.getByRole("checkbox", { name: /^Answer/ }).uncheck();
  await tabTo(page, page.getByRole("button", { name: "Allow" }));
  await page.keyboard.press("Enter");
  expect((await client.exchange((await answer()).code, { redirect_uri: back.url })).body.scope).toBe("agent:read");

  await page.goto(asked);
  await page.getByRole("alert").getByText("was answered").waitFor();
  const clients = async () => (await web.tandem.api("GET", "/api/clients")).clients.length;
  const before = await clients();
  await page.goto(url);
  await page.getByRole("button", { name: "Allow" }).dblclick();
  expect([await answer(), await clients()]).toMatchObject([{ code: expect.any(String) }, before + 1]);
  await page.goto(url);
  await page.getByRole("button", { name: "Deny" }).click();
  expect(await answer()).toMatchObject({ error: "access_denied" });
});

test("the consent page names a native app by its scheme, and sends the browser there", async () => {
  const redirect_uri = "some-editor://example.com/back";
  const client = await registerClient(web.tandem, { client_name: "Editor", redirect_uris: [redirect_uri] });
  await using page = await web.open();
  await page.goto(client.authorizeUrl("/mcp/assistant", { redirect_uri }));
  await page.getByText("the app on this device that opens some-editor:// links").waitFor();
  await checkPage(page, "consent-app");
  const sent = page.waitForRequest((request) => request.url().startsWith(`${redirect_uri}?code=`));
  await page.getByRole("button", { name: "Allow" }).click({ noWaitAfter: true });
  const code = new URL((await sent).url()).searchParams.get("code");
  expect((await client.exchange(code, { redirect_uri })).status).toBe(200);
});

test("the conformance suite's authorization-server scenarios pass", async () => {
  const { tandem } = web;
  const free = await startCallback();
  free[Symbol.dispose]();
  const base = `${tandem.url}/agent`;
  const client = await registerClient(tandem, { base, redirect_uris: [free.url] });
  const args = [
    "authorization",
    "--url",
    base,
    "--client-id",
    client.id,
    "--resource",
    `${base}/mcp/assistant`,
    "--port",
    `${free.port}`,
  ];
  const suite = spawn(process.execPath, [join(REPO, "node_modules/.bin/conformance"), ...args], {
    cwd: tandem.home,
    env: {},
  });
  const ended = once(suite, "close");
  let output = "";
  suite.stdout.on("data", (chunk) => {
    output += chunk;
  });
  try {
    await expect.poll(() => output).toMatch(/\/oauth\/authorize\?\S+\s/);
    await fetch(await consent(tandem, /http\S+\/oauth\/authorize\?\S+/.exec(output)[0]));
    expect(await ended, output).toEqual([0, null]);
    expect(output).toMatch(/metadata-endpoint: 1 passed, 0 failed.*code-grant: 1 passed, 0 failed/s);
  } finally {
    suite.kill();
  }
});
