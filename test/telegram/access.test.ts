import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { poll } from "../support/poll.ts";
import { person } from "../support/telegram/bot.ts";
import { arrival, FRIEND, OWNER, STRANGER, shareTelegram, shows } from "../support/telegram/rig.ts";

const rig = shareTelegram({ agents: [{ name: "careful", permissions: "ask" }] });
const HELP = expect.stringContaining("stops the running turn");
const codeIn = async (chat) => (await arrival(chat, /pairing code/)).text.slice(-6);

test.concurrent("the command line adds a bot, whose link pairs one person", async () => {
  const { tandem, telegram } = rig;
  const bot = telegram.addBot();
  const add = (token) =>
    tandem.cli(
      ["channel", "add", "phone", "--transport", "telegram", "--agent", "assistant", "--api-root", `${telegram.url}/`],
      `${token}\n`,
    );
  expect(await add(bot.newToken())).toMatchObject({ code: 1, stderr: expect.stringContaining("does not accept") });
  const { stdout } = await add(bot.token);
  const [, username, code] = /https:\/\/t\.me\/(\w+)\?start=([\w-]{1,64})\n/.exec(stdout);
  expect(username).toBe(bot.me.username);

  const [owner, stranger] = [bot.privately(OWNER), bot.privately(STRANGER)];
  owner.write(`/start ${code}`);
  await arrival(owner, /You are paired/);
  stranger.write(`/start ${code}`);
  expect((await tandem.cli(["channel", "pair", "phone", await codeIn(stranger)])).stdout).toBe(
    "Paired Stranger, id 333.\n",
  );
  await tandem.cli(["channel", "allow", "phone", "-100", "--no-mention", "--from", "111,222"]);
  expect((await tandem.cli(["channel", "access", "phone"])).stdout).toMatch(
    /111 +Owner +owner\n333 +Stranger +member: Stranger\n-100 +group: 111, 222\n/,
  );
  expect((await tandem.cli(["channel", "status", "phone"])).stdout).toContain(`@${username} is listening.`);

  const secret = bot.token.split(":")[1];
  const answers = await Promise.all(["/api/channels", "/health", "/api/doctor"].map((path) => tandem.api("GET", path)));
  expect(
    JSON.stringify([answers, tandem.sql("select * from channels"), tandem.sql("select * from channel_state")]),
  ).not.toContain(secret);
});

test.concurrent("a stranger gets a pairing code at most, and never a turn", async () => {
  const { bot, route, inbound, settled, status } = await rig.addBot({ allow: [] });
  const { tandem } = rig;
  const stranger = bot.privately(STRANGER);
  expect(await status()).toContain("Nobody is paired yet");
  for (const text of ["hello", "/status", "/start guessed"]) stranger.write(text);
  stranger.write({ document: bot.file("x") });
  bot.group(-100, STRANGER).write(`@${bot.me.username} hello`);
  await settled();
  const code = await codeIn(stranger);
  expect(bot.callsOf("sendMessage").map(({ text }) => text.slice(-6))).toEqual([code, code]);
  expect([await inbound(), bot.callsOf("getFile")]).toEqual([[], []]);
  expect(await status()).toContain("Stranger, id 333, asks to be let in");

  await tandem.api("POST", `${route}/pairings/${code}`, { decision: "allow" });
  stranger.write("/start");
  await arrival(stranger, /stops the running turn/);
  expect(await tandem.request("POST", `${route}/pairings/${code}`, { decision: "allow" })).toMatchObject({
    status: 404,
  });

  for (let id = 900; id < 912; id++) bot.privately(person(id, "Crowd")).write("hi");
  await settled();
  expect((await tandem.api("GET", `${route}/access`)).requests).toHaveLength(10);

  await tandem.api("PATCH", `${route}/access`, { policy: "allowlist" });
  await tandem.api("DELETE", `${route}/access/333`);
  const before = bot.callsOf("sendMessage").length;
  stranger.write("/status");
  await settled();
  expect([bot.callsOf("sendMessage").length, (await inbound()).length]).toEqual([before, 1]);
});

test.concurrent("a group is paired by an allowed person, and then has its mention rule and its members", async () => {
  const { bot, route, inbound, settled, save, status } = await rig.addBot();
  const group = bot.group(-100, OWNER);
  const member = group.as(FRIEND);
  group.write(`/help@${bot.me.username}`);
  await rig.tandem.api("POST", `${route}/pairings/${await codeIn(group)}`, { decision: "allow" });
  const welcome = await arrival(group, /This group is paired/);

  for (const text of ["chatter", "/roll", "/help@other_bot", `@${bot.me.username}_too hi`]) member.write(text);
  group.as({ ...person(444, "Robot"), is_bot: true }).write(`/help@${bot.me.username}`);
  member.write({ text: "a reply", reply_to_message: welcome });
  await settled();
  await rig.tandem.api("PUT", `${route}/access/-100`, { requireMention: false, allowFrom: ["111"] });
  member.write(`/help@${bot.me.username}`);
  group.write("no mention");
  await settled();
  expect((await inbound()).map(({ sender, text }) => `${sender} ${text}`)).toEqual([
    "telegram:Friend a reply",
    "telegram:Owner no mention",
  ]);

  bot.privacy.isOn = true;
  await save();
  await poll(status).toContain("warn: In groups, Telegram may show the bot only commands");
  for (const text of ["unseen", `/status@${bot.me.username}`]) group.write(text);
  await settled();
  expect((await inbound()).slice(2).map(({ text }) => text)).toEqual(["/status"]);
});

test("an access.json in the state folder is re-read, and an invalid one admits nobody and says why", async () => {
  const { bot, owner, route, status, settled, inbound } = await rig.addBot();
  const friend = bot.privately(FRIEND);
  const file = join(rig.tandem.dataDir, "../access.json");
  using _cleanUp = { [Symbol.dispose]: () => rmSync(file) };
  writeFileSync(file, JSON.stringify({ dmPolicy: "allowlist", allowFrom: ["222"], groups: {}, ackReaction: "👀" }));
  friend.write("/help");
  await shows(friend, HELP);
  await poll(() => bot.callsOf("setMessageReaction")).toMatchObject([{ reaction: [{ emoji: "👀" }] }]);
  expect((await rig.tandem.request("DELETE", `${route}/access/222`)).body.error).toContain(`is set in ${file}`);

  writeFileSync(file, '{"allowFrom": "222"}');
  for (const chat of [friend, owner]) chat.write("/help");
  await settled();
  expect(await inbound()).toHaveLength(1);
  expect(await status()).toContain(`fail: ${file} is invalid, so nobody is admitted. "allowFrom" must be an array`);

  writeFileSync(file, "{}");
  owner.write("/help");
  await shows(owner, expect.stringContaining("access file is invalid, so that was not taken"), HELP);
});

test.concurrent("an approval is answered only in its chat, by a person who is allowed by name", async () => {
  const { bot, owner, settled } = await rig.addBot({ agent: "careful", allow: [OWNER.id, -100] });
  const group = bot.group(-100, OWNER);
  group.as(FRIEND).write(`@${bot.me.username} RUN touch made; echo approved`);
  const request = await arrival(group, /wants to use Bash/);
  const [, id] = /\/allow (\w+)/.exec(request.text);
  expect(request.reply_markup.inline_keyboard.flat().map(({ text }) => text)).toEqual(["Allow", "Always", "Deny"]);

  const refused = [group.as(FRIEND).press(request, "Allow"), bot.privately(STRANGER).press(request, "Always")];
  group.as(FRIEND).write(`/allow ${id}`);
  owner.write(`/allow ${id}`);
  await arrival(group, /Only a person whom the owner has allowed/);
  await shows(owner, "No such request is waiting here.");
  await settled();
  expect(bot.callsOf("answerCallbackQuery")).toMatchObject(
    refused.map((id) => ({ callback_query_id: id, show_alert: true })),
  );
  expect((await rig.tandem.api("GET", "/api/approvals")).approvals).toContainEqual(expect.objectContaining({ id }));

  group.press(request, "Allow");
  await arrival(group, /result: approved/);
  await poll(() => request.reply_markup).toBeUndefined();
});

test.concurrent("only the owner can allow a tool for good, by button or by command", async () => {
  await rig.tandem.define({ name: "wary", permissions: "ask" });
  const { bot } = await rig.addBot({ agent: "wary", allow: [OWNER.id, FRIEND.id, -101] });
  const allowed = async () => (await rig.tandem.api("GET", "/api/agents/wary/allowed-tools")).tools;
  const group = bot.group(-101, OWNER);
  group.as(FRIEND).write(`@${bot.me.username} RUN touch made; echo approved`);
  const request = await arrival(group, /wants to use Bash/);

  const pressed = group.as(FRIEND).press(request, "Always");
  group.as(FRIEND).write("/always");
  await arrival(group, /Only the owner can allow a call for good/);
  await poll(() => bot.callsOf("answerCallbackQuery")).toMatchObject([
    { callback_query_id: pressed, show_alert: true },
  ]);
  expect(await allowed()).toEqual([]);

  group.press(request, "Always");
  await arrival(group, /result: approved/);
  expect(await allowed()).toEqual(["Bash(touch made)"]);
});

test.concurrent("a request's buttons go when it is decided elsewhere", async () => {
  await rig.tandem.define({ name: "chary", permissions: "ask" });
  const { owner } = await rig.addBot({ agent: "chary" });
  owner.write("RUN touch made");
  const request = await arrival(owner, /wants to use Bash/);
  expect(request.reply_markup).toBeDefined();
  await rig.tandem.api("POST", `/api/approvals/${/\/allow (\w+)/.exec(request.text)[1]}`, { decision: "deny" });
  await poll(() => request.reply_markup).toBeUndefined();
});

test.concurrent("a question has a button for each option, and a late press starts no turn", async () => {
  const { bot, owner, inbound } = await rig.addBot({ allow: [OWNER.id, FRIEND.id] });
  const options = ["Red", "/stop"].map((label) => ({ label, description: "a colour" }));
  const questions = [{ question: "Which?", header: "Colour", multiSelect: false, options }];
  owner.write(`TOOL AskUserQuestion ${JSON.stringify({ questions })}`);
  const question = { ...(await arrival(owner, /Which\?/)) };
  expect(question.reply_markup.inline_keyboard.flat().map(({ text }) => text)).toEqual([
    "Red",
    "/stop",
    "Do not answer",
  ]);
  const friend = bot.privately(FRIEND);
  friend.write("1");
  await shows(friend, "echo: 1");
  owner.press(question, "/stop");
  await arrival(owner, /result: .*"Which\?"="\/stop"/);
  owner.press(question, "Red");
  await arrival(owner, /No such request is waiting/);
  expect((await inbound()).map(({ state }) => state)).toEqual(Array(4).fill("answered"));
  expect(rig.tandem.model.callsFor("1")).toHaveLength(1);
});

test.concurrent("a channel's settings are checked, and its token goes nowhere new", async () => {
  const { tandem, telegram } = rig;
  const { bot, name, route, save } = await rig.addBot();
  const errorOf = async (answer) => (await answer).body.error;
  expect(await errorOf(save({ token: "123:with a space" }))).toMatch(/^"config.token" must be a bot's token/);
  expect(await errorOf(save({ token: undefined, apiRoot: `${telegram.url}/other` }))).toContain(
    '"config.token" is required',
  );
  expect(await errorOf(save({ colour: "red" }))).toContain('has no field "colour"');
  const twin = { name: "twin", transport: "telegram", config: { token: bot.token, apiRoot: telegram.url } };
  expect(await errorOf(tandem.request("POST", "/api/channels", twin))).toContain(
    `${name} already uses this telegram account`,
  );
  expect(await errorOf(tandem.request("PUT", `${route}/access/@ada`, {}))).toContain("must be a Telegram id");
  expect(await errorOf(tandem.request("GET", "/api/channels/assistant/access"))).toContain("is no bot");

  await save({ token: undefined, agent: "careful" });
  expect((await tandem.api("GET", `${route}/access`)).people).toMatchObject([{ id: "111" }]);
  await tandem.api("DELETE", route);
  const left = ["secrets where name", "channel_state where channel"].map((from) =>
    tandem.sql(`select 1 from ${from} = ?`, name),
  );
  expect([...left, tandem.sql("select 1 from work where lane = ?", `listen:${name}:`)]).toEqual([[], [], []]);
});
