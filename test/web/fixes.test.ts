import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { startFakeServer } from "../support/fake-server.ts";
import { API_KEY } from "../support/model.ts";
import { poll } from "../support/poll.ts";
import { addBot } from "../support/telegram/rig.ts";
import { startTelegram } from "../support/telegram/server.ts";
import { Refusal } from "../support/telegram/strictness.ts";
import { connect } from "../support/terminal.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb();
});
afterAll(() => web[Symbol.asyncDispose]());

test("a spent budget is raised in the chat, its notice then says that it is over, and an open shell goes on", async () => {
  const { noteId } = await web.tandem.define({ name: "thrifty", dailyBudgetUsd: 0 });
  using shell = await connect(web.tandem, "/terminal/thrifty?mode=shell");
  await using page = await web.open("/chat/thrifty");
  const chat = chatOf(page);
  await chat.say("hello");
  await chat.button("Raise the budget").waitFor();
  expect(await chat.button("Try now").count()).toBe(0);
  await checkPage(page, "fix-budget");
  await chat.button("Raise the budget").click();
  await chat.button("Save").click();
  await chat.reply("echo: hello").waitFor();
  await chat.reply("is spent").getByText("This is over").waitFor();
  expect(await shell.run("echo alive")).toBe("alive");

  await page.goto(`${web.tandem.url}/app/agents/${noteId}`);
  await page.getByText("It may spend $5 a day.").waitFor();
  await page
    .getByLabel("Daily budget in dollars")
    .evaluate((field) => field.closest("details")?.setAttribute("open", ""));
  await page.getByLabel("Daily budget in dollars").fill("$7");
  await page.getByText("It may spend $7 a day.").waitFor();
});

test("a missing key is added, and a take-over is ended, in the chat", async () => {
  const { tandem } = web;
  await tandem.define({ name: "keyless", credentialRef: "own" });
  await using page = await web.open("/chat/keyless");
  const chat = chatOf(page);
  await chat.say("first");
  await chat.button("Add a key").click();
  await page.getByLabel("Key").fill(API_KEY);
  await chat.button("Store").click();
  await chat.reply("echo: first").waitFor();

  using claude = await connect(tandem, "/terminal/keyless?mode=take-over");
  await claude.say("by hand", "echo: by hand");
  await chat.sent("by hand").getByText("In a terminal").waitFor();
  await chat.say("behind it");
  await chat.button("End the take-over").waitFor();
  await checkPage(page, "fix-take-over");
  await chat.button("End the take-over").click();
  await chat.reply("echo: behind it").waitFor();
  expect(await chat.log.textContent()).not.toContain("tandem ");
});

test("a server on the host's loopback is listed as refused, and can be allowed", async () => {
  using server = await startFakeServer(() => new Response("served"));
  const { noteId } = await web.tandem.define({ name: "walled", network: "restricted" });
  const { host, port } = new URL(server.url);
  const call = `RUN curl -s http://localhost:${port}/ || curl -s http://localhost:1/`;
  expect(await web.tandem.ask("walled", call)).not.toContain("served");
  await using page = await web.open(`/agents/${noteId}`);
  await page.getByRole("button", { name: `Allow ${host}` }).waitFor();
  expect((await web.tandem.api("GET", `/api/agent-defs/${noteId}/requests`)).refusedHosts).toHaveLength(1);
  await page.getByRole("button", { name: `Allow ${host}` }).click();
  await poll(() => web.tandem.api("GET", `/api/agent-defs/${noteId}/requests`)).toMatchObject({ refusedHosts: [] });
  expect(await web.tandem.ask("walled", call)).toBe("result: served");
});

test("a taken name and a bot's refused token each have their button", async () => {
  using telegram = await startTelegram();
  const { bot, name, route } = await addBot({ tandem: web.tandem, telegram });
  await using page = await web.open("/agents/new");
  await page.getByLabel("Name").fill("assistant");
  await page.getByRole("button", { name: "Use assistant-2" }).waitFor();
  await checkPage(page, "fix-name");
  await page.getByRole("button", { name: "Use assistant-2" }).click();
  expect(await page.getByLabel("Name").inputValue()).toBe("assistant-2");

  bot.token = bot.newToken();
  bot.updates.interrupt(new Refusal(401, "Unauthorized"));
  await page.getByRole("link", { name: "Home" }).click();
  await page.getByRole("button", { name: "Replace the token" }).waitFor();
  expect(await page.getByRole("main").textContent()).not.toContain("tandem ");
  await checkPage(page, "fix-token");
  await page.getByRole("button", { name: "Replace the token" }).click();
  await page.getByRole("dialog", { name: new RegExp(name) }).waitFor();
  await web.tandem.api("DELETE", route);
});

test("a check's advice leads to its form, a filtered answer has no Retry, and the icon counts what is unread", async () => {
  const { tandem } = web;
  await using page = await web.open("/config");
  await tandem.settings({ dailyBudgetUsd: 0 });
  await page.getByRole("button", { name: "Test assistant" }).click();
  await page.getByText("A message would be held").waitFor();
  await page.getByText("accepts the default credential").waitFor();
  await checkPage(page, "fix-check");
  await page.getByRole("link", { name: "Go to budgets and limits" }).click();
  const limits = page.getByRole("heading", { name: "Budgets and limits" });
  await poll(async () => (await limits.boundingBox()).y).toSatisfy((y) => y >= 0 && y < page.viewportSize().height);
  await tandem.settings({ dailyBudgetUsd: null });

  await tandem.define({ name: "quoting" });
  await page.addInitScript(() => {
    navigator.setAppBadge = async (count) => void Object.assign(window, { badge: count });
  });
  await page.goto(`${tandem.url}/app/chat/quoting`);
  const chat = chatOf(page);
  await chat.say("FAIL filter");
  await chat.sent("FAIL filter").getByText("content filter").waitFor();
  expect(await chat.button("Retry").count()).toBe(0);
  const before = await page.evaluate(
    async () => await (await fetch("/api/unread/clear", { method: "POST", body: "{}" })).ok,
  );
  expect(before).toBe(true);
  const job = { id: "badge", channel: "assistant", message: "news", schedule: { at: new Date().toISOString() } };
  await tandem.api("POST", "/api/jobs", job);
  await poll(() => page.evaluate(() => window.badge)).toBe(1);
  await tandem.api("DELETE", "/api/jobs/badge");
});

test("schedules have a page, a name and their runs, a failure looks like one, and Run now runs once", async () => {
  const { tandem } = web;
  await using page = await web.open("/schedules");
  await page.getByText("No schedules yet").waitFor();
  await checkPage(page, "schedules-empty");
  const job = (id, message, schedule) =>
    tandem.api("POST", "/api/jobs", { id: `${id}-id`, name: id, channel: "assistant", message, schedule });
  await job("Digest", "Any news?", { cron: "@yearly" });
  await job("Broken", "FAIL filter", { cron: "@yearly" });
  await job("Reminder", "Call back", { at: new Date().toISOString() });
  const item = (name) =>
    page
      .getByRole("listitem")
      .filter({ has: page.locator(".item-title", { hasText: name }) })
      .first();
  await item("Reminder").getByText("Done").waitFor();
  expect(await item("Reminder").getByRole("button", { name: "Pause" }).count()).toBe(0);
  await item("Broken").getByRole("button", { name: "Run now" }).click();
  await item("Broken").getByRole("alert").getByText("content filter").waitFor();

  let runs = 0;
  page.on("request", (request) => (runs += Number(request.url().endsWith("/Digest-id/run"))));
  await item("Digest").getByRole("button", { name: "Run now" }).dblclick({ delay: 80 });
  await item("Digest").getByText(": ok").waitFor();
  expect(runs).toBe(1);
  await checkPage(page, "schedules");
  await item("Digest").getByRole("button", { name: "Runs" }).click();
  await page.getByText("echo: Any news?").waitFor();
  await checkPage(page, "schedules-runs");
  await page.getByRole("link", { name: "Open the answer" }).click();
  await page.locator("article[aria-current]").getByText("echo: Any news?").waitFor();
  await page.getByText("Schedule: Digest", { exact: true }).waitFor();
});
