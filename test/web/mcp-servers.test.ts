import { beforeAll, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { agreeAt, OWN_CLIENT, routeOf, startMcpServer } from "../support/mcp-server.ts";
import { addMember } from "../support/people.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb();
  return () => web[Symbol.asyncDispose]();
});

async function openAgent(name, url) {
  const { noteId } = await web.tandem.define({ name, otherMcps: [{ name: "tracker", url }] });
  const page = await web.open(`/agents/${encodeURIComponent(noteId)}`);
  return Object.assign(page, { press: (label) => page.getByRole("button", { name: label, exact: true }).click() });
}

test("the owner tests a server, signs in, and mends a lapsed sign-in from Home", async () => {
  using server = await startMcpServer();
  const { tandem } = web;
  await using page = await openAgent("scout", server.url);
  await addMember(tandem, "Ada", { agents: ["scout"] });
  await page.press("Test tracker");
  const refusal = page.getByRole("alert").filter({ hasText: "needs a sign-in" });
  expect(await refusal.textContent()).not.toContain("tandem mcp");
  await checkPage(page, "mcp-refused", { expected: /502/ });

  async function signIn() {
    await page.press("Sign in: tracker for scout");
    await page.getByText("for everyone who may use it, such as Ada").waitFor();
    await checkPage(page, "mcp-sign-in", { expected: /502/ });
    const opened = page.context().waitForEvent("page");
    await page.getByRole("link", { name: "Continue at 127.0.0.1" }).click();
    const tab = Object.assign(await opened, { errors: [] });
    await tab.getByText("scout can now use tracker").waitFor();
    await checkPage(tab, "mcp-signed-in-tab");
    await tab.close();
    await page.getByRole("dialog").waitFor({ state: "detached" });
  }
  await signIn();
  await page.getByText("Lists the <b>open</b> issues.").scrollIntoViewIfNeeded();
  await checkPage(page, "mcp-tools", { expected: /502/ });

  server.revoke();
  await tandem.request("POST", `${routeOf("scout", "tracker")}/test`);
  await page.goto(`${tandem.url}/app/`);
  const lapsed = page.getByText("scout needs a new sign-in to tracker");
  await lapsed.waitFor();
  await checkPage(page, "mcp-home", { expected: /502/ });
  await signIn();
  expect(await lapsed.count()).toBe(0);
});

test("the owner gives a client ID, pastes the last address, and signs out", async () => {
  using server = await startMcpServer({ ownRedirect: `${web.tandem.url}/mcp-sign-in` });
  await using page = await openAgent("ranger", server.url);
  await page.press("Sign in: tracker for ranger");
  await page.getByText("lets no program register by itself").waitFor();
  await checkPage(page, "mcp-own-client", { expected: /409/ });
  await page.getByLabel("Client ID").fill(OWN_CLIENT.client_id);
  await page.getByLabel("Client secret").fill(OWN_CLIENT.client_secret);
  await page.press("Use these");

  const url = await page.getByRole("link", { name: /Continue at/ }).getAttribute("href");
  await page.getByText("If it ends on a page that does not load").click();
  await page.getByLabel("That page’s address").fill(await agreeAt(url));
  await checkPage(page, "mcp-paste", { expected: /409/ });
  await page.press("Finish");
  await page.getByText("It works, and has 2 tools").waitFor();

  await page.press("Sign out of tracker");
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("button", { name: "Sign in: tracker for ranger" }).waitFor();
  expect(server.grants).toMatchObject([{ clientId: OWN_CLIENT.client_id, isRevoked: true }]);
});
