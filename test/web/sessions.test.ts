import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { oauthToken } from "../support/oauth.ts";
import { connectClaude } from "../support/own-claude.ts";
import { answerOnce, attach } from "../support/session.ts";
import { slowTest } from "../support/slow-test.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb({ agents: [{ name: "desk", backend: "attached" }] });
});
afterAll(() => web[Symbol.asyncDispose]());

test("the real CLI is added and signs in, then pulls a message and replies", async () => {
  const { tandem } = web;
  const claude = await connectClaude(web, "/agent/mcp/desk");
  const id = await tandem.send("desk", "Are you there?");
  expect(await answerOnce(tandem, claude)).toMatchObject({ code: 0 });
  expect((await tandem.timeline(id)).replies).toMatchObject([{ text: "You said: Are you there?" }]);
  await expect
    .poll(async () => (await tandem.api("GET", `/vault/default/api/notes/${id}`)).metadata.status)
    .toBe("handled");
});

slowTest("the owner chats on a scratch channel, sees its session and queue, and revokes the client", async () => {
  const { tandem } = web;
  await tandem.api("POST", "/api/channels", { name: "scratch", transport: "http-ui" });
  const token = await oauthToken(tandem, "/mcp/scratch");
  await using session = await attach(tandem, "scratch", { token });
  await using page = await web.open("/chat/scratch");
  const chat = chatOf(page);
  await chat.say("first");
  const { inReplyTo } = await session.call("next-message");
  await session.ask("abcde");
  await chat.button("Allow once").waitFor();
  expect(await page.getByRole("button", { name: /Always allow/ }).count()).toBe(0);
  await chat.button("Allow once").click();
  await expect.poll(() => session.verdicts).toEqual([{ request_id: "abcde", behavior: "allow" }]);
  const { sent } = await session.call("reply", { text: "A draft", inReplyTo });
  await chat.reply("A draft").waitFor();
  await session.call("edit_message", { message_id: sent[0], text: "The final word" });
  await chat.reply("The final word").waitFor();

  const claimed = await tandem.send(
    "scratch",
    "Please <b>look</b> at the build, which has been red since this morning",
  );
  const waiting = await tandem.send("scratch", "And then the docs");
  await session.call("next-message");
  await page.getByRole("link", { name: "Attached sessions" }).click();
  const card = (name) => page.getByRole("region", { name, exact: true });
  await card("Connected").getByText("test-client 1").waitFor();
  await card("Let in").getByText("Test client").waitFor();
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await card("Connect").getByRole("button", { name: "Copy code" }).first().click();
  const line = `claude mcp add --transport http agent ${tandem.url}/agent/mcp/scratch`;
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(line);
  await checkPage(page, "sessions");

  await card("Queue")
    .getByRole("button", { name: /^Put back Please <b>/ })
    .click();
  await tandem.until(claimed, "queued");
  await card("Queue").getByRole("button", { name: "Cancel And then the docs" }).click();
  await tandem.until(waiting, "stopped");
  await card("Let in")
    .getByRole("button", { name: /^Revoke/ })
    .click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await card("Connected").getByText("No session is connected.").waitFor();
  await expect(session.call("pending")).rejects.toThrow();

  await page.getByRole("link", { name: "Home" }).click();
  await card("Needs you").getByText("A message waits in scratch").waitFor();
  await card("Needs you").getByRole("link", { name: "Connect a session" }).click();
  await card("Connect").waitFor();
});
