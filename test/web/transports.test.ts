import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { startDiscord } from "../support/discord.ts";
import { keysOf } from "../support/keys.ts";
import { PASSWORD, startDovecot } from "../support/mail/dovecot.ts";
import { STRANGER, startMailbox } from "../support/mail/mailbox.ts";
import { startSlack } from "../support/slack.ts";
import { SPEECH_KEY, startSpeechServer } from "../support/speech.ts";

async function beginAdding(page, name, kind) {
  await keysOf(page).button("Add a channel");
  await page.getByLabel("Name", { exact: true }).fill(name);
  await page.getByLabel("Kind").selectOption(kind);
}

async function saveWith(page, fields) {
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await page.getByRole("button", { name: "Save", exact: true }).click();
}

test("Slack, Discord and a mailbox are each added by a guided form", async () => {
  using slack = await startSlack();
  using discord = await startDiscord();
  await using dovecot = await startDovecot();
  await using mailbox = await startMailbox(dovecot);
  await using web = await startWeb();
  await using page = await web.open("/config");
  const [keys, dialog] = [keysOf(page), page.getByRole("dialog")];

  await beginAdding(page, "work", "slack");
  expect(await dialog.getByRole("link", { name: "Create the app" }).getAttribute("href")).toContain("manifest_json=");
  await saveWith(page, {
    "Bot token": "xoxb-wrong",
    "App-level token": slack.appToken,
    "API server": slack.config().apiUrl,
  });
  await dialog.getByRole("alert").getByText("does not accept “Bot token”").waitFor();
  await checkPage(page, "slack-form", { expected: /400/ });
  await saveWith(page, { "Bot token": slack.botToken });
  await dialog.getByText("@tandem is listening in Acme.").waitFor();
  await keys.confirm("Close");

  await beginAdding(page, "guild", "discord");
  await saveWith(page, { "Bot token": discord.token, "API server": discord.config().apiUrl });
  expect(await dialog.getByRole("link", { name: "Add it to a server" }).getAttribute("href")).toContain(discord.id);
  await checkPage(page, "discord-access", { expected: /400/ });
  await keys.confirm("Close");

  await beginAdding(page, "mail", "email");
  await page.getByLabel("Provider").selectOption("fastmail");
  expect(await page.getByLabel("IMAP server").inputValue()).toBe("imaps://imap.fastmail.com");
  await checkPage(page, "email-form", { expected: /400/ });
  const { address, imap, smtp } = mailbox.config;
  await saveWith(page, { Address: address, "App password": PASSWORD, "IMAP server": imap, "SMTP server": smtp });
  await dialog.getByText(`${address} is listening.`).waitFor();
  await keys.confirm("Close");
  await mailbox.write({ from: STRANGER, text: "hello" });
  await keys.button("Deliveries to mail");
  await dialog.getByText("Its sender has not been let in.").waitFor();
});

test("a webhook gets a secret, and its deliveries lead to their answers", async () => {
  await using web = await startWeb();
  await using page = await web.open("/config");
  const [keys, dialog] = [keysOf(page), page.getByRole("dialog")];
  await beginAdding(page, "builds", "webhook");
  const secret = await page.getByLabel("Secret", { exact: true }).inputValue();
  await checkPage(page, "webhook-form");
  await saveWith(page, { Prompt: "SAY The build has failed." });
  const url = await page.getByText(/^http.*\/hooks\/builds$/).textContent();
  for (const token of ["a guess", secret])
    await fetch(url, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body: '{"type":"build.failed","log":"<img src=x>"}',
    });
  await page.getByText(url).scrollIntoViewIfNeeded();
  await checkPage(page, "webhook-channel");
  await keys.button("Deliveries to builds");
  await dialog.getByText("Answered").waitFor();
  await dialog.getByText("is not this channel's secret").waitFor();
  await checkPage(page, "webhook-deliveries");
  await dialog.getByRole("link", { name: "Open" }).click();
  await page.getByText("Untrusted data", { exact: true }).click();
  await page.getByRole("log").getByText('"log":"<img src=x>"').first().waitFor();
  await checkPage(page, "webhook-chat");
});

test("a speech server is added, a voice note shows its words beside a player, and a job gets a command", async () => {
  using speech = await startSpeechServer();
  await using web = await startWeb();
  await using page = await web.open("/config");
  const keys = keysOf(page);
  await keys.button("Add a speech server");
  await keys.type("Server", speech.config.url);
  await keys.button("Store");
  await page.getByRole("alert").getByText("does not accept its key").waitFor();
  await checkPage(page, "speech-form");
  await keys.type("Key", SPEECH_KEY);
  await keys.confirm("Store");

  await page.goto(`${web.tandem.url}/app/chat/assistant`);
  await page.getByRole("textbox", { name: /Message/ }).waitFor();
  await web.tandem.send("assistant", { text: "", files: [{ name: "voice.ogg", base64: btoa("buy milk") }] });
  await page.getByText("[Voice note] buy milk", { exact: true }).waitFor();
  await page.locator("audio[controls]").waitFor();
  await checkPage(page, "voice-chat");

  const [{ noteId }] = (await web.tandem.api("GET", "/api/agent-defs")).defs;
  await page.goto(`${web.tandem.url}/app/agents/${noteId}`);
  await keys.button("Add a schedule");
  await keys.type("Message", "What is new?");
  await keys.type("Only if this command succeeds", "test -e news");
  await checkPage(page, "when-form");
  await keys.confirm("Save");
  await keys.button("Run now");
  await page.getByText(/Last run.*nothing new/).waitFor();
  await checkPage(page, "when-job");
});
