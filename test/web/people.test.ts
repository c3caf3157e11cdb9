import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";

test("the owner invites a member, who chats in private from a phone until they are removed", async () => {
  await using web = await startWeb();
  const { tandem } = web;
  await tandem.until(await tandem.send("assistant", "the owner's secret"), "answered");
  await using owner = await web.open("/people");
  const dialog = owner.getByRole("dialog");
  const press = (name) => owner.getByRole("button", { name, exact: true }).click();

  await press("Add a person");
  await dialog.getByLabel("Name").fill("Ada");
  await dialog.getByLabel("assistant").check();
  await dialog.getByLabel("Tags they can read").fill("family");
  await dialog.getByLabel("Daily budget").fill("2");
  await dialog.getByText(/talk to assistant.*read your notes tagged #family/).waitFor();
  await checkPage(owner, "people-add");
  await press("Add");
  await press("Make the link");
  const link = await dialog.getByRole("textbox", { name: "The link" }).inputValue();
  await owner.goto(link);
  await owner.getByRole("heading", { name: "That link is for someone else" }).waitFor();

  await using phone = await web.open("/", { signedIn: false });
  await phone.setViewportSize({ width: 390, height: 844 });
  const refused = [];
  phone.on("response", (response) => response.status() >= 400 && refused.push(response.url()));
  await phone.goto(link);
  await phone.getByText("$0.00 of $2.00 today.").waitFor();
  await phone.getByText(/The owner runs this machine, and can read what it stores/).waitFor();
  const pages = phone.getByRole("navigation", { name: "Pages" }).getByRole("link");
  expect(await pages.allInnerTexts()).toEqual(["Home", "Chat", "Notes", "Schedules"]);
  await pages.getByText("Notes").click();
  await phone.getByText("No notes yet").waitFor();
  await pages.getByText("Schedules").click();
  await phone.getByRole("button", { name: "Add a schedule" }).click();
  await phone.getByText("Next, in your time").waitFor();
  await phone.goto(`${tandem.url}/app/config`);
  await phone.getByRole("heading", { name: "This page is for owners" }).waitFor();

  await pages.getByText("Chat").click();
  const chat = chatOf(phone);
  await chat.say("Ada's secret");
  await chat.reply("Ada's secret").waitFor();
  expect(await chat.log.innerText()).not.toContain("owner's secret");
  await checkPage(phone, "member-chat");
  expect(refused).toEqual([]);

  await owner.goto(`${tandem.url}/app/chat/assistant`);
  await chatOf(owner).reply("owner's secret").waitFor();
  expect(await owner.locator("main").innerText()).not.toContain("Ada's secret");

  await owner.getByRole("link", { name: "People" }).click();
  await press("Remove Ada");
  await dialog.getByText("Threads of theirs: 1.").waitFor();
  const [download] = await Promise.all([owner.waitForEvent("download"), press("Remove and export")]);
  expect(download.suggestedFilename()).toMatch(/^tandem-ada-.*\.tar\.gz$/);
  await phone.getByText("ask the owner for a new link").waitFor();
  expect(await chat.log.isVisible()).toBe(false);

  await press("Delete data of Ada");
  await press("Delete for good");
  await owner.getByText("Ada").first().waitFor({ state: "detached" });
  expect((await tandem.api("GET", "/api/people")).people).toMatchObject([{ id: "owner" }]);
  expect(owner.errors).toEqual([]);
});
