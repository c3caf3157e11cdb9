import { createReadStream, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { extract } from "tar";
import { expect, test } from "vitest";
import { clockOf, FAKE_CLOCK } from "../support/clock.ts";
import { poll } from "../support/poll.ts";
import { startTandem } from "../support/tandem.ts";
import { arrival, FRIEND, OWNER } from "../support/telegram/rig.ts";
import { startTelegram } from "../support/telegram/server.ts";

// The archive is a backup that release 0.1.0 wrote. Its bot `phone` paired FIRST and then SECOND. Each of them said
// WORD-said, sent a file with WORD-attached, and had the agent schedule "SAY WORD-scheduled". FIRST also had it write
// the note Diary, and apricot-workspace, -home and -memory into its folders. The web chat has apricot-web.

const ARCHIVE = join(import.meta.dirname, "two-users-0.1.0.tar.gz");
const BOT_TOKEN = "7000001:made-up-for-the-tests";
const NEXT_UPDATE_ID = 1010;
const FIRST = { user: OWNER, word: "apricot", due: "2099-06-01T09:00:00Z" };
const SECOND = { user: FRIEND, word: "bramble", due: "2099-01-01T09:00:00Z" };

const tool = (name, input = {}) => `TOOL mcp__tandem__${name} ${JSON.stringify(input)}`;

test.concurrent.for([
  { who: "the first who was paired", owner: FIRST, member: SECOND },
  { who: "the first in access.json", owner: SECOND, member: FIRST, file: { allowFrom: [FRIEND.id] } },
])("each Telegram user of 0.1.0 keeps their chat, in private, and $who is the owner", async (install) => {
  const { owner, member, file } = install;
  using telegram = await startTelegram();
  const bot = Object.assign(telegram.addBot(), { token: BOT_TOKEN });
  bot.updates.nextId = NEXT_UPDATE_ID;
  const env = { TANDEM_TELEGRAM_URL: telegram.url };
  await using tandem = await startTandem({ database: "sqlite", start: false, env, ...FAKE_CLOCK });
  mkdirSync(tandem.dataDir, { recursive: true });
  await extract({ input: createReadStream(ARCHIVE), cwd: tandem.dataDir });
  if (file) writeFileSync(join(dirname(tandem.dataDir), "access.json"), JSON.stringify(file));
  const recorded = tandem.sql("select id, thread_id, text_json from messages order by seq");
  const chatOf = ({ user }) => bot.privately(user);
  await tandem.start();

  const { people } = await tandem.api("GET", "/api/people");
  expect(people).toMatchObject([
    { id: "owner", role: "owner", accounts: [{ id: String(owner.user.id) }] },
    { role: "member", agents: ["assistant"], accounts: [{ id: String(member.user.id) }] },
  ]);

  for (const [{ word }, { id }] of [
    [owner, people[0]],
    [member, people[1]],
  ]) {
    const token = await tandem.mint(undefined, { person: id });
    const get = (path) => tandem.api("GET", path, undefined, token);
    const { thread_id } = recorded.find(({ text_json }) => text_json.includes(`${word}-said`));
    const { messages } = await get("/api/channels/phone/messages");
    expect(messages.map(({ id }) => id)).toEqual(
      recorded.flatMap((one) => (one.thread_id === thread_id ? one.id : [])),
    );
    expect(await get(`/api/files/${messages.find(({ files }) => files).files[0].id}`)).toBe(`${word}-attached`);
    expect((await get("/api/jobs")).jobs).toMatchObject([{ message: `SAY ${word}-scheduled` }]);
  }

  /** Has the agent search everywhere, in one turn. Gives all that the model was sent, and each step's result. */
  async function search(person) {
    const steps = {
      chat: tool("list-messages", { limit: 100 }),
      web: tool("list-messages", { channel: "assistant" }),
      notes: tool("query-notes", { search: "word", include_content: true }),
      diary: tool("query-notes", { id: "Diary" }),
      schedules: tool("list-schedules"),
      cat: "RUN cat kept.txt ~/kept.txt ~/.claude-memory/MEMORY.md; true",
      grep: `RUN grep -rsahoE '(apricot|bramble)-[a-z]+' . ~ ../inbox ${tandem.home}; true`,
    };
    const text = `STEPS ${Object.values(steps).join(" | ")} | SAY ${person.word} is done`;
    // The fake counts from 1 again, and an id that 0.1.0 has seen would make this a repeat.
    chatOf(person).write({ text, message_id: 100 + person.user.id });
    await arrival(chatOf(person), /is done$/);
    const { json, texts, body } = tandem.model.callsFor(text).at(-1);
    const results = body.messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .slice(-Object.keys(steps).length);
    return {
      json,
      texts,
      ...Object.fromEntries(Object.keys(steps).map((name, at) => [name, JSON.stringify(results[at])])),
    };
  }

  const [ownerFinds, memberFinds] = await Promise.all([owner, member].map(search));
  for (const [finds, { word }, other] of [
    [ownerFinds, owner, member],
    [memberFinds, member, owner],
  ]) {
    expect(finds.texts[0]).toBe(`My word is ${word}-said`);
    expect(finds).toMatchObject({
      chat: expect.stringContaining(`${word}-said`),
      notes: expect.stringContaining(`${word}-said`),
      schedules: expect.stringContaining(`${word}-scheduled`),
      grep: expect.stringContaining(`${word}-attached`),
    });
    expect(finds.json.match(new RegExp(`${other.word}-(said|attached|scheduled)`))).toBeNull();
  }
  // What was in nobody's chat is the owner's.
  expect(ownerFinds).toMatchObject({
    web: expect.stringContaining("apricot-web"),
    diary: expect.stringContaining("apricot-noted"),
    cat: expect.stringMatching(/apricot-workspace.*apricot-home.*apricot-memory/),
  });
  const { web, diary, cat, grep } = memberFinds;
  expect([web, diary, cat, grep].join()).not.toMatch(/apricot-(web|noted|workspace|home|memory)/);

  const clock = clockOf(tandem);
  for (const person of [SECOND, FIRST]) {
    await tandem.idle();
    await clock.pass(Date.parse(person.due) - clock.now());
    await poll(chatOf(person).texts).toContain(`${person.word}-scheduled`);
  }
  for (const person of [FIRST, SECOND])
    expect(chatOf(person).texts()).toEqual([`${person.word} is done`, `${person.word}-scheduled`]);
  expect(telegram.violations).toEqual([]);
});
