import { afterAll, beforeEach, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { keysOf } from "../support/keys.ts";
import { API_KEY } from "../support/model.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeEach(async () => {
  web ??= await startWeb();
});
afterAll(() => web?.[Symbol.asyncDispose]());

test("channels, credentials and settings are managed, and a setting saved elsewhere survives", async () => {
  const { tandem } = web;
  await using page = await web.open("/config");
  const keys = keysOf(page);
  const dialog = page.getByRole("dialog");

  await keys.button("Add a credential");
  await keys.type("Name", "work");
  await keys.type("Key", API_KEY);
  tandem.model.direct = () => ({ kind: "fail", status: 401 });
  await keys.button("Store");
  await dialog.getByRole("alert").getByText("refuses").waitFor();
  tandem.model.direct = undefined;
  await keys.confirm("Store");
  expect((await tandem.api("GET", "/api/credentials/claude")).channels).toEqual(["work"]);

  await keys.button("Add a channel");
  await keys.type("Name", "inbox");
  await keys.confirm("Save");
  await keys.button("Test inbox");
  await page.getByText("No hold or budget is in the way").waitFor();

  await keys.type("Daily budget in dollars", "0");
  await keys.type("Minutes for one turn", "20000");
  await page.keyboard.press("Enter");
  await page
    .getByRole("alert")
    .getByText(/^“Minutes for one turn”.* 10080\b/)
    .waitFor();
  await keys.type("Minutes for one turn", "1.5");
  await keys.type("Memory in MB", "3000");
  await page.getByRole("region", { name: "Disk space" }).getByText("Database").waitFor();
  await tandem.settings({ maxChainHops: 3, prices: { other: { input: 9, output: 9 } } });
  await keys.button("Save changes");
  await page.getByText("Saved.").waitFor();
  await keys.button("Add a price");
  for (const [label, text] of Object.entries({ Model: "local", Input: "0.5", Output: "2", "One web search": "0" }))
    await keys.type(label, text);
  await keys.confirm("Save");
  expect((await tandem.api("GET", "/api/settings")).settings).toMatchObject({
    ...{ dailyBudgetUsd: 0, turnTimeoutSeconds: 90, maxChainHops: 3, maxSandboxMemoryMb: 3000 },
    prices: { other: { input: 9 }, local: { input: 0.5, output: 2, webSearch: 0 } },
  });

  // Where a shell is given a command, the chat has a button that changes the setting.
  const held = await tandem.send("assistant", "over budget");
  await using chat = await web.open("/chat/assistant");
  await chat.getByRole("status").getByText("Today's overall budget of $0.00 is spent.").waitFor();
  await checkPage(chat, "held-message");
  await chat.getByRole("button", { name: "Raise the budget" }).click();
  await chat.getByRole("button", { name: "Save" }).click();
  await tandem.until(held, "answered");
  await tandem.settings({ dailyBudgetUsd: 0 });

  await page.getByRole("button", { name: "Test inbox" }).click();
  await page.getByText("A message would be held").waitFor();
  await page.getByText(tandem.database ? "PostgreSQL answers" : "The database is sound").waitFor();
  await checkPage(page, "config", { expected: /400/ });
  await page.getByRole("button", { name: "Remove inbox" }).click();
  await keys.confirm("Remove");
  expect((await tandem.api("GET", "/api/channels")).channels).toMatchObject([{ name: "assistant" }]);
});

test("the password, sign-ins and tokens decide who comes in", async () => {
  const { tandem } = web;
  await using page = await web.open("/config");
  const keys = keysOf(page);
  await keys.button("Set a password");
  await keys.type("New password", "a long password");
  await keys.type("The same again", "a long password");
  await keys.confirm("Save");
  const signIn = await fetch(`${tandem.url}/api/session`, {
    ...{ method: "POST", body: JSON.stringify({ password: "a long password" }) },
    headers: { "user-agent": "Mozilla/5.0 (Android 15) Firefox/140.0" },
  });
  const cookie = signIn.headers.get("set-cookie").split(";")[0];

  await keys.button("Make a token");
  await checkPage(page, "config-token");
  await keys.confirm("Make");
  const token = await page.getByText(/^tandem_/).textContent();
  const statusWith = async (headers) => (await fetch(`${tandem.url}/api/threads`, { headers })).status;
  const statuses = async () => [await statusWith({ authorization: `Bearer ${token}` }), await statusWith({ cookie })];
  expect(await statuses()).toEqual([200, 200]);

  await page.getByRole("button", { name: /^Revoke/ }).click();
  await keys.confirm("Revoke");
  await page.getByRole("button", { name: "Sign out Firefox on Android" }).click();
  await keys.confirm("Sign out");
  expect(await statuses()).toEqual([401, 401]);
});
