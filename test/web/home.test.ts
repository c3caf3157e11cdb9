import { afterAll, beforeEach, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { keysOf } from "../support/keys.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeEach(async () => {
  web ??= await startWeb();
});
afterAll(() => web?.[Symbol.asyncDispose]());

test("Home shows what needs the owner, and each thing can be dealt with there", async () => {
  const { tandem } = web;
  await using page = await web.open("/");
  const keys = keysOf(page);
  await page.getByText("Nothing needs you right now.").waitFor();
  await checkPage(page, "home-empty");

  await tandem.define({ name: "careful", permissions: "ask" });
  await tandem.define({ name: "broke", dailyBudgetUsd: 0 });
  const token = await tandem.mint("vault:default:write");
  for (const metadata of [
    { name: "greedy", filesystem: "full" },
    { name: "typo", network: "sometimes" },
  ]) {
    await tandem.api(
      "POST",
      "/vault/default/api/notes",
      { content: "Hi", tags: ["agent/definition"], metadata },
      token,
    );
  }
  await tandem.api("POST", "/api/channels", { name: "inbox", config: { agent: "assistant" } });
  await tandem.api("POST", "/api/jobs", {
    id: "news",
    channel: "assistant",
    message: "The news",
    schedule: { cron: "0 9 1 1 *" },
  });
  const asking = await tandem.send("careful", "RUN touch made");
  await tandem.send("broke", "hello");
  tandem.model.direct = ({ text }) => (text === "<b>doomed</b>" ? { kind: "fail", status: 404 } : undefined);
  const doomed = await tandem.send("assistant", "<b>doomed</b>");
  await tandem.until(doomed, "failed");
  tandem.model.direct = undefined;

  const needs = page.getByRole("region", { name: "Needs you" });
  for (const text of [
    "careful asks to use Bash",
    "A message waits in broke",
    "raise its “Daily budget in dollars”",
    "A change to greedy",
    "The note of typo",
    "<b>doomed</b>",
  ]) {
    await needs.getByText(text).waitFor();
  }
  for (const text of [
    "Waiting for you",
    "assistant answers",
    "At 09:00, on day 1 of the month, only in January (UTC)",
  ]) {
    await page.getByText(text).waitFor();
  }
  await page.getByRole("img", { name: /spend by day/ }).waitFor();
  await keys.press(page.getByText("Show the figures"));
  await page.getByRole("cell", { name: "careful" }).waitFor();
  await checkPage(page, "home-full");

  await keys.button("Allow once");
  await tandem.until(asking, "answered");
  await keys.button("Retry");
  await tandem.until(doomed, "answered");
  expect(await tandem.api("GET", "/api/failures")).toEqual({ failures: [] });
  await keys.press(needs.getByRole("link", { name: "Review greedy" }));
  await page.getByRole("heading", { name: "A change waits for you" }).waitFor();
});
