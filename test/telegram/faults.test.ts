import { expect, test } from "vitest";
import { poll } from "../support/poll.ts";
import { slowTest } from "../support/slow-test.ts";
import { arrival, FRIEND, OWNER, shareTelegram, shows } from "../support/telegram/rig.ts";
import { Refusal } from "../support/telegram/strictness.ts";
import { CONFLICT, WEBHOOK } from "../support/telegram/updates.ts";

const rig = shareTelegram();
const REPEAT = "\n\n(Sent again after an interruption. You may already have it.)";
const STATUS = expect.stringContaining("No turn is running");

/** Has the next call of this method meet with `outcome`: a refusal, or "disconnect". */
function once(bot, method, outcome) {
  bot.intercept = (call) => {
    if (call.method !== method) return undefined;
    bot.intercept = undefined;
    if (outcome instanceof Refusal) throw outcome;
    return outcome;
  };
}

test.concurrent("G4: polling outlasts a conflict, which shows in the status", async () => {
  const { bot, owner, status } = await rig.addBot();
  await poll(() => bot.callsOf("getUpdates")).not.toEqual([]);
  bot.intercept = ({ method }) => (method === "getUpdates" ? Promise.reject(CONFLICT) : undefined);
  bot.updates.interrupt(CONFLICT);
  await poll(status).toMatch(/^fail: Another program is polling this bot.* Stop that program/);
  await poll(() => bot.callsOf("getUpdates").length).toBeGreaterThan(1);
  owner.write("hello");
  bot.intercept = undefined;
  await shows(owner, "echo: hello");
  expect(await status()).toMatch(/^ok: @\w+ is listening. $/);
});

test.concurrent("a webhook that someone sets shows in the status, until saving the channel removes it", async () => {
  const { bot, owner, status, save } = await rig.addBot();
  await poll(() => bot.callsOf("getUpdates")).not.toEqual([]);
  bot.updates.webhook = true;
  bot.updates.interrupt(WEBHOOK);
  owner.write("/status");
  await poll(status).toMatch(/^fail: The bot has a webhook.* save the channel again/);
  await save({ token: undefined });
  await shows(owner, STATUS);
});

test.concurrent("with a revoked token replies wait, and go once the new one is stored", async () => {
  const { bot, owner, name, status, save } = await rig.addBot();
  await poll(() => bot.callsOf("getUpdates")).not.toEqual([]);
  bot.token = bot.newToken();
  bot.updates.interrupt(new Refusal(401, "Unauthorized"));
  const id = await rig.tandem.send(name, "/status");
  await poll(status).toMatch(/^fail: Telegram does not accept the bot's token.* @BotFather/);
  await poll(async () => JSON.stringify(await rig.tandem.timeline(id))).toContain("may have been revoked");
  await save();
  await shows(owner, STATUS);
  await poll(status).toMatch(/^ok: .*$/);
});

test.concurrent("a blocked bot keeps the reply until it is unblocked, and holds up no other chat", async () => {
  const { bot, owner, status } = await rig.addBot({ allow: [OWNER.id, FRIEND.id] });
  const friend = bot.privately(FRIEND);
  owner.write("/status");
  owner.block(true);
  await poll(status).toMatch(/fail: The bot may not write in chat 111 .*blocked.* Unblock the bot/);
  friend.write("/status");
  await shows(friend, STATUS);
  owner.block(false);
  await shows(owner, STATUS);
  await poll(status).not.toContain("fail");
});

slowTest.concurrent(
  "a group that becomes a supergroup keeps its thread, its rules and what waits under its old id",
  async () => {
    const { bot, name, route, status } = await rig.addBot({ allow: [-5] });
    const [old, grown] = [bot.group(-5, OWNER, "group"), bot.group(-1005, OWNER)];
    old.known.refusal = new Refusal(400, "Bad Request: group chat was upgraded", { migrate_to_chat_id: grown.id });
    old.write(`@${bot.me.username} remember`);
    await shows(grown, "echo: remember");
    grown.write({ migrate_from_chat_id: old.id });
    old.write(`@${bot.me.username} HISTORY`);
    old.write({ migrate_to_chat_id: grown.id });
    await shows(grown, "echo: remember", 'history: ["remember"]');
    grown.write("/status");
    await arrival(grown, /No turn is running/);
    expect((await rig.tandem.api("GET", `/api/threads?channel=${name}`)).threads).toHaveLength(1);
    expect((await rig.tandem.api("GET", `${route}/access`)).groups).toMatchObject([{ id: "-1005" }]);
    expect(await status()).toContain("Group -5 is now the supergroup -1005");
  },
);

test.concurrent("a reply whose topic is gone goes to the group", async () => {
  const { bot } = await rig.addBot({ allow: [-100] });
  const group = bot.group(-100, OWNER);
  group.topic(7).write("/status");
  group.known.topics.clear();
  await shows(group, STATUS);
});

test.concurrent("a send whose outcome is unknown is repeated and marked, and its other parts are not", async () => {
  const { bot, owner, status } = await rig.addBot();
  const [first, second] = ["a", "b"].map((letter) => letter.repeat(3000));
  once(bot, "sendMessage", "disconnect");
  owner.write(`SAY ${first} ${second}`);
  await shows(owner, first, first + REPEAT, second);

  once(bot, "sendMessage", new Refusal(502, `Bad Gateway for /bot${bot.token}`));
  owner.write("/status");
  await poll(status).toContain(`Telegram answers 502 (Bad Gateway for /bot${bot.me.id}:…) in chat 111`);
  expect((await arrival(owner, /No turn/)).text).toContain(REPEAT);
});

test.concurrent("an update whose answer is lost, or whose number starts again after a silence, is taken once", async () => {
  const { bot, owner, name, inbound, settled, save } = await rig.addBot();
  await poll(() => bot.callsOf("getUpdates")).not.toEqual([]);
  once(bot, "getUpdates", "disconnect");
  owner.write("/status");
  await shows(owner, STATUS);
  owner.write("/help");
  await settled();

  const weekOld = JSON.stringify({ next: bot.updates.nextId, at: Date.now() - 7 * 86_400_000 });
  rig.tandem.sql("update channel_state set value_json = ? where channel = ? and key = 'offset'", weekOld, name);
  await save();
  await poll(() => bot.callsOf("getUpdates").at(-1).offset).toBeUndefined();
  bot.updates.nextId = 5;
  owner.write("/stop");
  await arrival(owner, /Nothing is running/);
  await settled();
  expect((await inbound()).map(({ text }) => text)).toEqual(["/status", "/help", "/stop"]);
});

test("G3, G6: a wait of 149 s outlives a restart and holds up no other chat; what came meanwhile is answered in order", async () => {
  const { tandem } = rig;
  const { bot, owner, name, status, save } = await rig.addBot({ allow: [OWNER.id, FRIEND.id] });
  const friend = bot.privately(FRIEND);
  const callsToOwner = () => bot.calls.filter(({ args }) => args.chat_id === owner.id);
  bot.intercept = ({ args }) => {
    if (args.chat_id === owner.id) throw new Refusal(429, "Too Many Requests: retry after 149", { retry_after: 149 });
  };
  owner.write("/status");
  await poll(status).toContain("Telegram has told the bot to wait in chat 111");
  await tandem.stop("SIGKILL");
  bot.intercept = undefined;
  const texts = ["1", "2", "3", "4", "5", "6"];
  for (const text of texts) friend.write(text);
  owner.write("later");
  await tandem.start();
  await save();
  await shows(friend, ...texts.map((text) => `echo: ${text}`));
  await poll(() => tandem.replies(name)).toContain("echo: later");

  expect(callsToOwner()).toHaveLength(1);
  const lane = `chat:${name}:111`;
  const [{ due_at }] = tandem.sql("select due_at from work where lane = ? order by id", lane);
  expect(Date.parse(due_at)).toBeGreaterThanOrEqual(callsToOwner()[0].at + 149_000);
  // The time passes.
  const [{ value_json }] = tandem.sql(
    "select value_json from channel_state where channel = ? and key = 'fault:111'",
    name,
  );
  const over = JSON.stringify({ ...JSON.parse(value_json), until: Date.now() });
  tandem.sql("update channel_state set value_json = ? where channel = ? and key = 'fault:111'", over, name);
  await save();
  await shows(owner, STATUS, "echo: later");
});

test("a dead network shows in the status; a channel can be added meanwhile, and nothing is lost or marked", async () => {
  rig.telegram.unplug();
  const { owner, name, status } = await rig.addBot();
  owner.write("/help");
  await rig.tandem.send(name, "/status");
  await poll(status).toMatch(/Telegram cannot be reached \(ECONNREFUSED\) in chat 111.* Check the network/);
  await rig.telegram.plugIn();
  await poll(owner.texts).toHaveLength(2);
  expect(owner.texts().join()).not.toContain(REPEAT);
});
