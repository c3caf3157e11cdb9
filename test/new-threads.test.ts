import { expect, test } from "vitest";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";

const fresh = reuseTandem();

test("any agent can have a new thread, which is kept apart, archived until its next turn, and found", async () => {
  const tandem = await fresh();
  const send = (body) => tandem.request("POST", "/api/channels/assistant/send", body);
  const titles = async (query) => (await tandem.api("GET", `/api/threads?${query}`)).threads.map(({ title }) => title);
  await tandem.ask("assistant", "in the main one");
  const aside = { id: "once", text: "Über herons\nHISTORY", newThread: true };
  const { id, threadId } = (await send(aside)).body;
  expect((await send(aside)).body).toMatchObject({ id, threadId });
  expect((await tandem.outcome(id)).replies[0].text).toBe("history: []");
  expect((await tandem.messages("assistant", "main=true")).map(({ text }) => text)).toEqual([
    "in the main one",
    "echo: in the main one",
  ]);
  expect((await send({ text: "both", threadId, newThread: true })).status).toBe(400);

  await tandem.api("PATCH", `/api/threads/${threadId}`, { title: "Über birds", archived: true });
  expect([await titles("archived=false"), await titles("archived=true")]).toEqual([["assistant"], ["Über birds"]]);
  await tandem.idle();
  expect(await tandem.api("GET", "/api/search?q=über")).toMatchObject({
    threads: [{ id: threadId }],
    hits: [{ id, channel: "assistant", threadId }],
  });
  await tandem.ask("assistant", { text: "back", threadId });
  expect(await titles("archived=true")).toEqual([]);
});

slowTest("the shell opens a thread, pauses and resumes a job, lists its runs, and names a token", async () => {
  const tandem = await fresh();
  const run = async (...words) => (await tandem.cli(words)).stdout;
  await tandem.ask("assistant", "first");
  expect(await run("ask", "assistant", "--new", "HISTORY")).toBe("history: []\n");
  await run("job", "add", "news", "assistant", "Any news?", "--cron", "@yearly", "--name", "The news");
  expect(await run("job", "pause", "news")).toBe("Paused.\n");
  expect((await tandem.api("GET", "/api/jobs/news")).job).toMatchObject({ name: "The news", enabled: false });
  expect(await run("job", "resume", "news")).toMatch(/^Resumed\. Next run: .*Jan/);
  await tandem.outcome((await tandem.api("POST", "/api/jobs/news/run")).messageId);
  expect(await run("job", "runs", "news")).toMatch(/answered +echo: Any news\?/);
  await run("token", "--scope", "agent:read", "--name", "Backup script");
  expect(await run("token", "list")).toContain("Backup script: agent:read");
});
