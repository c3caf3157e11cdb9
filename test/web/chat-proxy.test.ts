import { afterAll, beforeAll, expect, test } from "vitest";
import { say } from "../../src/demo/moves.ts";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { startProxy } from "../support/proxy.ts";

// All of these run behind a proxy that adds a prefix.

let web: Awaited<ReturnType<typeof startWeb>>;
let proxy: Awaited<ReturnType<typeof startProxy>>;
beforeAll(async () => {
  web = await startWeb({ agents: [{ name: "archive" }] });
  proxy = await startProxy(() => web.tandem.url, "/home/app/tandem");
});
afterAll(async () => {
  proxy[Symbol.dispose]();
  await web[Symbol.asyncDispose]();
});

test("every address stays under the prefix", async () => {
  await using page = await web.open("/", { base: proxy.url });
  await page.goto(`${proxy.url}/ui`);
  await page.getByRole("link", { name: "assistant" }).click();
  await page.waitForURL(`${proxy.url}/app/chat/assistant`);
  await page.reload();
  await chatOf(page).say("hello");
  await chatOf(page).reply("echo: hello").waitFor();
  expect({ strays: proxy.strays, errors: page.errors }).toEqual({ strays: [], errors: [] });
});

test("a send whose answer is lost goes again by itself, also after a reload, and is one message", async () => {
  await using page = await web.open("/chat/assistant", { base: proxy.url });
  const chat = chatOf(page);
  proxy.losesAnswerTo = /\/send$/;
  await Promise.all([page.waitForResponse((answer) => answer.status() === 504), chat.say("only once")]);
  proxy.losesAnswerTo = undefined;
  await Promise.all([page.waitForResponse(/\/send$/), page.reload()]);
  expect(await chat.box.inputValue()).toBe("");
  const count = async () =>
    (await web.tandem.textsFrom("operator", "assistant")).filter((text) => text === "only once").length;
  expect(await count()).toBe(1);

  await chat.box.fill("only once");
  await chat.box.press("Enter");
  await expect.poll(count).toBe(2);
  await web.tandem.idle();
});

test.each(["the connection drops", "the daemon is killed"])(
  "when %s mid-reply, each message shows once (W1)",
  async (fault) => {
    const { tandem } = web;
    await using page = await web.open("/chat/assistant", { base: proxy.url });
    const chat = chatOf(page);
    tandem.model.direct = () => say(`${"word ".repeat(30)}${fault}`, { wordGapMs: 40 });
    await chat.say(`before ${fault}`);
    await chat.live.getByText("word").waitFor();
    proxy.cut();
    if (fault === "the daemon is killed") await tandem.restart("SIGKILL");
    await page.getByText("Reconnecting").waitFor();
    await chat.box.fill("typed meanwhile");
    await tandem.idle();

    proxy.isDown = false;
    await chat.reply(`word ${fault}`).waitFor();
    await page.getByText("Reconnecting").waitFor({ state: "detached" });
    const counts = [chat.sent(`before ${fault}`), chat.reply(`word ${fault}`), chat.live, chat.button("Stop")];
    expect(await Promise.all(counts.map((one) => one.count()))).toEqual([1, 1, 0, 0]);
    expect(await chat.box.inputValue()).toBe("typed meanwhile");
    tandem.model.direct = undefined;
  },
);

test("a long thread pages both ways without moving the view, and search opens at the hit", async () => {
  const { tandem } = web;
  const { threadId } = await tandem.api("POST", "/api/channels/archive/send", { text: "the heron is back" });
  await tandem.idle();
  tandem.sql(
    `with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 10000)
     insert into messages (id, source, source_id, thread_id, channel, direction, sender, extra_json, created_at, text_json)
     select 'm' || n, 'test', n, ?, 'archive', 'outbound', 'session', '{}', ?, '"line ' || n || '"' from numbers`,
    threadId,
    new Date().toISOString(),
  );
  const texts = async (query) => (await tandem.messages("archive", query)).map(({ text }) => text);
  expect(await texts("around=m50&limit=4")).toEqual(["line 48", "line 49", "line 50", "line 51"]);
  expect((await tandem.request("GET", "/api/channels/archive/messages?around=nothing")).status).toBe(400);

  await using page = await web.open("/chat/archive", { base: proxy.url });
  const chat = chatOf(page);
  const line = (n) => chat.log.getByText(`line ${n}`, { exact: true });
  const isInView = async (row) => {
    const [box, view] = [await row.boundingBox(), await chat.log.boundingBox()];
    return box.y >= view.y && box.y < view.y + view.height;
  };
  await expect.poll(() => isInView(line(10000))).toBe(true);
  const top = await line(9905).evaluate((row) => {
    row.scrollIntoView({ block: "center" });
    return row.getBoundingClientRect().top;
  });
  await line(9860).waitFor();
  expect(Math.abs((await line(9905).boundingBox()).y - top)).toBeLessThan(2);
  expect(await chat.replies.count()).toBeLessThanOrEqual(100);

  await chat.button("Search messages").click();
  await page.keyboard.type("herons");
  await page.getByText("2 messages").waitFor();
  await checkPage(page, "chat-search");
  await page.getByRole("link", { name: /^the heron is back/ }).press("Enter");
  await expect.poll(() => isInView(chat.sent("the heron is back"))).toBe(true);
  await line(45).scrollIntoViewIfNeeded();
  await line(80).waitFor();
  await chat.button("Latest").click();
  await expect.poll(() => isInView(line(10000))).toBe(true);
});
