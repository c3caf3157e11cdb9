import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { keysOf } from "../support/keys.ts";
import { person } from "../support/telegram/bot.ts";
import { arrival, OWNER } from "../support/telegram/rig.ts";
import { startTelegram } from "../support/telegram/server.ts";

test("a bot is added by its token, its link pairs the owner, and a stranger is let in from the home page", async () => {
  using telegram = await startTelegram();
  await using web = await startWeb({ env: { TANDEM_TELEGRAM_URL: telegram.url } });
  await using page = await web.open("/config");
  const keys = keysOf(page);
  const dialog = page.getByRole("dialog");
  const bot = telegram.addBot();

  await keys.button("Add a channel");
  await keys.type("Name", "phone");
  await page.getByLabel("Kind").selectOption("telegram");
  await keys.type("Bot token", bot.newToken());
  await keys.button("Save");
  await dialog.getByRole("alert").getByText("does not accept").waitFor();
  await keys.type("Bot token", ` ${bot.token} `);
  await keys.button("Save");
  await dialog.getByText(`@${bot.me.username} is listening.`).waitFor();
  await keys.button("Make a pairing link");
  await dialog.getByText("Choose this only for their own account").waitFor();
  await keys.button("Make the link");
  const link = new URL(await dialog.getByRole("link", { name: "Open in Telegram" }).getAttribute("href"));
  const owner = bot.privately(OWNER);
  owner.write(`/start ${link.searchParams.get("start")}`);
  owner.write("/status");
  await arrival(owner, /No turn is running/);

  const stranger = bot.privately(person(333, "<b>Guest</b>"));
  stranger.write("hello");
  await arrival(stranger, /pairing code/);
  await keys.type("Allow by id", "-100");
  await page.keyboard.press("Enter");
  await keys.button("Let in");
  await dialog.getByText("Group -100, for any member.").waitFor();
  await checkPage(page, "telegram-access", { expected: /400/ });

  await page.goto(`${web.tandem.url}/app/`);
  await page.getByText("<b>Guest</b>, id 333, asks to be let in.").waitFor();
  await keys.button("Who may use it: phone");
  await keys.button("Allow <b>Guest</b>");
  await dialog.getByText("They will be able to talk to assistant").waitFor();
  await keys.button("Let in");
  await arrival(stranger, /You are paired/);
  expect((await web.tandem.api("GET", "/api/people")).people).toMatchObject([
    { role: "owner", accounts: [{ id: String(OWNER.id) }] },
    { role: "member", accounts: [{ id: "333" }] },
  ]);

  await page.goto(`${web.tandem.url}/app/chat/phone`);
  await page.getByText("Owner on Telegram").waitFor();
  await page.getByRole("textbox", { name: /Message/ }).fill("/help");
  await page.keyboard.press("Enter");
  await arrival(owner, /stops the running turn/);
  expect((await web.tandem.api("GET", "/api/threads?channel=phone")).threads).toHaveLength(1);
  expect(telegram.violations).toEqual([]);
});
