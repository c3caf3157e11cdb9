import { afterAll, beforeAll, expect, test } from "vitest";
import { say } from "../../src/demo/moves.ts";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { poll } from "../support/poll.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb({
    agents: [{ name: "careful", permissions: "ask" }, { name: "planner", mode: "multi-threaded" }, { name: "scout" }],
  });
});
afterAll(() => web[Symbol.asyncDispose]());

const PHONE = { width: 390, height: 844 };
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("on a phone, a thread is opened with any agent, archived and found, under one header", async () => {
  await web.tandem.ask("assistant", "in the main one");
  await using page = await web.open("/chat/assistant");
  const chat = chatOf(page);
  const openList = () => chat.button("Channels and threads").click();
  await page.setViewportSize(PHONE);
  await openList();
  expect(await page.locator("header:visible").count()).toBe(1);
  await page.getByRole("link", { name: "New thread" }).click();
  await chat.say("about herons");
  await chat.reply("echo: about herons").waitFor();
  for (const name of ["Home", "Chat"])
    await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();
  await page.getByRole("heading", { level: 1, name: "about herons" }).waitFor();
  await openList();
  await page.mouse.click(2, 2);
  await chat.button("Thread options").click();
  await chat.button("Archive").click();
  await page.getByText(/Archived ·/).waitFor();

  await openList();
  await page.getByRole("link", { name: /^Main thread/ }).click();
  await chat.reply("in the main one").waitFor();
  expect(await chat.log.textContent()).not.toContain("herons");
  await openList();
  await chat.button("Show archived").click();
  await page.getByRole("link", { name: /^about herons/ }).waitFor();
  await checkPage(page, "threads-archived");
  await page.getByRole("dialog").getByRole("button", { name: "Search messages" }).click();
  await page.keyboard.type("herons");
  await page.getByText("1 thread and 2 messages").waitFor();
  await checkPage(page, "threads-search");
  await page.getByRole("link", { name: /A thread with assistant/ }).click();
  await chat.reply("echo: about herons").waitFor();

  await web.tandem.api("DELETE", `/api/threads/${new URL(page.url()).searchParams.get("thread")}`);
  await page.reload();
  await page.getByRole("link", { name: "Start a new one" }).waitFor();
  await checkPage(page, "threads-deleted", { expected: /404/ });
});

test("a slash opens the menu, and a command or Stop is about what is on screen", async () => {
  const { tandem } = web;
  await tandem.ask("planner", { text: "remember me", subject: "old" });
  await using page = await web.open("/chat/planner?thread=new");
  const chat = chatOf(page);
  await chat.box.fill("/");
  await page.getByRole("list", { name: "Commands" }).getByText("stops the running turn").waitFor();
  await checkPage(page, "chat-commands");
  await chat.box.fill("/ne");
  await chat.box.press("Enter");
  expect(await chat.box.inputValue()).toBe("/new ");
  await chat.box.press("Enter");
  await chat.log.getByText("Started afresh").waitFor();
  expect(await tandem.ask("planner", { text: "HISTORY", subject: "old" })).toBe('history: ["remember me"]');

  const ids = [await tandem.send("planner", "DRIP 5000 100"), await tandem.send("planner", "DRIP 5001 100")];
  await chat.channel("planner").click();
  await poll(() => chat.live.count()).toBe(2);
  await chat.box.fill("/stop");
  await chat.box.press("Enter");
  await page.getByRole("dialog").getByRole("button", { name: "Cancel" }).click();
  await chat.button("Stop").click();
  await page.getByRole("heading", { name: "Stop 2 threads?" }).waitFor();
  expect(await Promise.all(ids.map(tandem.state))).toEqual(["running", "running"]);
  await chat.button("Stop them all").click();
  for (const id of ids) await tandem.until(id, "stopped");
});

test("a long answer stays through a reload, and a slow send leaves an empty box and goes once", async () => {
  await using page = await web.open("/chat/scout");
  const chat = chatOf(page);
  await chat.say("DRIP 5000 200");
  await chat.live.getByText(/^w0 w1 w2/).waitFor();
  await page.reload();
  await chat.live.getByText(/^w0 w1 w2/).waitFor();
  await chat.button("Stop").click();

  const link = Promise.withResolvers();
  await page.route(/\/send$/, (route) => link.promise.then(() => route.continue()));
  await chat.box.fill("slowly");
  await chat.box.press("Enter");
  for (const name of ["assistant", "scout"]) await chat.channel(name).click();
  await page.getByRole("article", { name: "Not sent yet" }).getByText("slowly").waitFor();
  expect(await chat.box.inputValue()).toBe("");
  link.resolve();
  await chat.reply("echo: slowly").waitFor();
  expect(await chat.sent("slowly").count()).toBe(1);
});

test("a second tab says who decided what, and tool calls read as what they did", async () => {
  await using page = await web.open("/chat/careful");
  await using other = await web.open("/chat/careful");
  const chat = chatOf(page);
  const write = { file_path: "a.txt", content: `one\ntwo\n${"filler ".repeat(500)}` };
  const edit = { file_path: "a.txt", old_string: "two", new_string: "three" };
  await chat.say(
    `STEPS TOOL Write ${JSON.stringify(write)} | TOOL Edit ${JSON.stringify(edit)} | RUN touch b; head -2 a.txt | SAY Done.`,
  );
  await chat.live.getByText("Write", { exact: true }).waitFor();
  for (const tool of ["Write", "Edit", "Bash"]) {
    await page
      .getByRole("group", { name: `careful asks to use ${tool}` })
      .getByRole("button", { name: "Allow once" })
      .click();
    await other.getByText(`You allowed careful’s use of ${tool}`).waitFor();
  }
  const reply = chat.reply("Done.");
  await reply.waitFor();
  expect(await reply.locator("summary").allTextContents()).toEqual([
    expect.stringMatching(/^Wrote.*a\.txt$/),
    expect.stringMatching(/^Edited.*a\.txt$/),
    "Rantouch b; head -2 a.txt",
  ]);
  for (const verb of ["Edited", "Ran"]) await reply.getByText(verb, { exact: true }).click();
  expect([await reply.locator("del").textContent(), await reply.locator("ins").textContent()]).toEqual([
    "two",
    "three",
  ]);
  await reply.getByText("one three").waitFor();
  await checkPage(page, "chat-calls");
});

test("at 390 px a wide table is readable, buttons fit a finger, and only an image that decodes is shown", async () => {
  const cells = [
    "Monday",
    "Berlin",
    "A long remark about the connection and where to change trains",
    "07:42",
    "2 h",
    "€40",
  ];
  const row = (texts) => `| ${texts.join(" | ")} |`;
  web.tandem.model.direct = () => say([row([..."ABCDEF"]), row(Array(6).fill("-")), row(cells), row(cells)].join("\n"));
  const files = [
    { name: "good.png", base64: PIXEL },
    { name: "bad.png", base64: btoa("no picture") },
  ];
  await web.tandem.ask("scout", { text: "a table", files });
  web.tandem.model.direct = undefined;
  await using page = await web.open("/chat/scout");
  const chat = chatOf(page);
  await page.setViewportSize(PHONE);
  expect((await page.getByRole("row").last().boundingBox()).height).toBeLessThan(70);
  const button = await page.getByRole("button", { name: "Timeline" }).last().boundingBox();
  expect(Math.min(button.width, button.height)).toBeGreaterThanOrEqual(44);
  await poll(() =>
    chat
      .sent("a table")
      .locator("img")
      .evaluateAll((all) => all.map((one) => one.naturalWidth)),
  ).toEqual([1]);
  await page.getByRole("link", { name: /bad\.png/ }).waitFor();
  await checkPage(page, "chat-table");
});
