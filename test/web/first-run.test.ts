import { expect, test } from "vitest";
import { checkPage, startWeb, tabTo } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { API_KEY } from "../support/model.ts";

test("link, key, first reply: by keyboard, and a bad key is refused and not stored", async () => {
  await using web = await startWeb({ env: { TANDEM_API_KEY: undefined } });
  const { tandem } = web;
  tandem.model.direct = ({ headers }) => (headers["x-api-key"] === API_KEY ? undefined : { kind: "fail", status: 401 });
  await using page = await web.open("/", { signedIn: false });
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto(/http\S+sign-in\S+/.exec(tandem.output())[0]);

  const key = page.getByLabel("Anthropic API key");
  await tabTo(page, key);
  await page.keyboard.type("sk-ant-api03-wrong\n");
  await page.getByRole("alert").filter({ hasText: "refuses this credential" }).waitFor();
  expect(await key.inputValue()).toBe("sk-ant-api03-wrong");
  expect((await tandem.api("GET", "/api/credentials/claude")).defaultSet).toBe(false);
  await checkPage(page, "first-run");

  await page.evaluate((text) => navigator.clipboard.writeText(text), API_KEY);
  await page.keyboard.press("ControlOrMeta+A");
  await page.keyboard.press("ControlOrMeta+V");
  await page.getByRole("heading", { name: "Say hello to assistant" }).waitFor();
  await checkPage(page, "chat-empty");
  await page.keyboard.type("Hello\n");
  await chatOf(page).reply("echo: Hello").waitFor();
});

test("the demo says that it is one, and needs no key", async () => {
  await using web = await startWeb({ args: ["--demo"], env: { TANDEM_API_KEY: undefined } });
  await using page = await web.open("/");
  await page.getByText("Replies come from a script").waitFor();
  await page.getByText("The agent assistant is ready for you. It can read and write all your notes.").waitFor();
  expect(await page.getByRole("heading", { level: 1 }).textContent()).not.toContain("Welcome");
});
