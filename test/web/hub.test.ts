import { beforeAll, expect, test } from "vitest";
import { startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { startHub } from "../support/hub.ts";
import { connectClaude } from "../support/own-claude.ts";

let hub: Awaited<ReturnType<typeof startHub>>;
let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  await using owned = new AsyncDisposableStack();
  hub = owned.use(await startHub());
  web = owned.use(await startWeb({ env: hub.env }));
  hub.target = web.tandem.url;
  const resources = owned.move();
  return () => resources.disposeAsync();
});

const open = (path) => web.open(path, { base: `${hub.origin}/agent`, signedIn: false });
const signInButton = (page) => page.getByRole("button", { name: "Sign in with the hub" });

async function signIn(page) {
  await expect.poll(() => page.errors).toEqual([expect.stringContaining("401")]);
  await signInButton(page).click();
}

test("the hub's admin signs in at a deep link, chats, opens a shell and signs out, all through its proxy", async () => {
  await using page = await open("/chat/assistant");
  await signIn(page);
  const chat = chatOf(page);
  await chat.say("hello");
  await chat.reply("echo: hello").waitFor();
  expect(page.errors.filter((error) => !error.includes("401"))).toEqual([]);
  const overflow = () => document.documentElement.scrollHeight - innerHeight;
  expect([await page.getByRole("button", { name: "Leave the hub" }).count(), await page.evaluate(overflow)]).toEqual([
    1, 0,
  ]);

  await page.goto(`${hub.origin}/agent/app/terminal/assistant`);
  await page.getByRole("radio", { name: /shell/i }).check();
  await page.getByRole("button", { name: "Open a shell" }).click();
  await page.getByRole("status").getByText("Live", { exact: true }).waitFor();
  await page.keyboard.type("echo $((6*7))x\n");
  await page.locator(".xterm-rows").getByText("42x").waitFor();

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await signInButton(page).waitFor();
  await page.getByRole("button", { name: "Leave the hub" }).click();
  await page.waitForURL(`${hub.origin}/`);
  expect((await web.tandem.api("GET", "/api/sign-ins")).signIns).toEqual([]);
});

test("beside a hub that signs clients in to vaults alone, Claude Code signs in to a channel with Tandem", async () => {
  const claude = await connectClaude(web, "/mcp/assistant", { base: `${hub.origin}/agent` });
  expect((await claude.run(["mcp", "list"])).output).toContain("Connected");
});

test("another user of the hub is told why it cannot come in", async () => {
  hub.user = "guest";
  await using page = await open("/");
  await signIn(page);
  await page.getByRole("alert").getByText("Only the hub's admin").waitFor();
});

test("the app's content security policy holds, though the hub replaces the header", async () => {
  await using page = await open("/");
  await expect(page.addScriptTag({ content: "window.hasRun = true" })).rejects.toThrow(/Content Security Policy/);
  expect(await page.evaluate(() => window.hasRun)).toBeUndefined();
});
