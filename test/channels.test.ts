import { expect, test } from "vitest";
import { CallFailed } from "../src/core/ports/channel.ts";
import { telegram } from "../src/transports/index.ts";
import { startChannel } from "./support/channel-rig.ts";
import { poll } from "./support/poll.ts";
import { OWNER } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";
import { Refusal } from "./support/telegram/strictness.ts";
import { createToy } from "./support/toy-transport.ts";

function bug() {
  throw new Error("a bug");
}

const textsOf = (toy) => toy.sent.map(({ chat, text }) => `${chat}: ${text}`);
const hook = (rig, body, key = "a key", channel = "test") =>
  rig.router.request(`/hooks/${channel}`, { method: "POST", headers: { "x-toy-key": key }, body, duplex: "half" });
const from = (sender, text) => JSON.stringify({ id: text, from: sender, text });

test.concurrent("a hook answers once it has stored, and refuses a wrong key, a large body and other names", async () => {
  await using rig = await startChannel(createToy({ isHook: true }));
  await rig.allow("ada");
  const endless = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) });
  const refused = [hook(rig, from("ada", "forged"), "a guess"), hook(rig, endless), hook(rig, "{}", "a key", "other")];
  expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([401, 413, 404]);

  rig.beforeStore = bug;
  expect((await hook(rig, from("ada", "unstored"))).status).toBe(500);
  rig.beforeStore = undefined;
  expect((await hook(rig, from("ada", "hello"))).status).toBe(204);
  await rig.settled();
  expect([...rig.accepted.values()]).toMatchObject([{ text: "hello", sender: "tested:ada", byOwner: true }]);
});

test.concurrent("a transport with no code for them has pairing and fault status, and waits when it is told to", async () => {
  let failure: Error | undefined;
  const changes = ({ channel }) => ({ send: (...call) => (failure ? Promise.reject(failure) : channel.send(...call)) });
  const toy = createToy({ isHook: true, changes });
  await using rig = await startChannel(toy);
  await hook(rig, from("ada", "hello"));
  await rig.settled();
  await (await rig.runtime.access("test")).decide(/`(\w+)`/.exec(toy.sent[0].text)[1], true);
  await rig.settled();

  failure = new CallFailed(429, "slow down", { retryAfterMs: 3600_000 });
  await rig.post("an answer");
  await poll(rig.status).toContainEqual(expect.stringMatching(/^warn: Toy has told the bot to wait in chat ada/));
  failure = undefined;
  const attempts = () =>
    rig.db.selectFrom("work").select("attempt").where("lane", "=", "chat:test:").executeTakeFirst();
  await poll(async () => (await rig.hurry().then(attempts)).attempt).toBeGreaterThan(2);
  expect([rig.texts(), textsOf(toy).slice(1)]).toEqual([[], [expect.stringContaining("ada: You are paired")]]);
});

test.concurrent("a reply that always fails makes way, and the chat, its timeline and the status say so", async () => {
  const changes = ({ channel }) => ({ send: (...call) => (call[1] === "poison" ? bug() : channel.send(...call)) });
  const toy = createToy({ changes });
  await using rig = await startChannel(toy);
  await rig.allow("ada");
  const id = await rig.post("poison");
  await rig.post("next");
  await rig.settled();
  expect(textsOf(toy)).toEqual(["ada: next", expect.stringContaining("ada: Tandem failed to send a reply here")]);
  expect(await rig.status()).toEqual(["fail: A reply could not be sent. Tandem failed. Its log has the cause."]);
  const events = await rig.db.selectFrom("events").select("event_json").where("message_id", "=", id).execute();
  expect(events.map(({ event_json }) => JSON.parse(event_json).error)).toEqual([
    "Tandem failed. Its log has the cause.",
  ]);

  await rig.save({});
  expect(await rig.status()).toEqual([]);
});

test.concurrent("a message that always fails makes way, and its sender is told unless a stranger", async () => {
  const changes = ({ channel }) => ({ read: (items) => (items[0].text === "poison" ? bug() : channel.read(items)) });
  const toy = createToy({ isHook: true, changes });
  await using rig = await startChannel(toy);
  await rig.allow("ada");
  for (const body of [from("stranger", "poison"), from("ada", "poison"), from("ada", "next")]) await hook(rig, body);
  await rig.settled();
  expect([rig.texts(), textsOf(toy)]).toEqual([["next"], [expect.stringContaining("ada: Your message was not taken")]]);
  expect(await rig.status()).toContainEqual(expect.stringMatching(/^fail: A message from chat \w+ reached no agent/));
});

test.concurrent("an outage of Telegram, however many attempts it lasts, loses nothing and keeps the order", async () => {
  using server = await startTelegram();
  const bot = server.addBot();
  const owner = bot.privately(OWNER);
  const transport = { ...telegram, pace: { person: 0, group: 0, all: 0 } };
  await using rig = await startChannel({ transport, config: { token: bot.token, apiRoot: server.url } });
  await rig.allow(String(OWNER.id));
  bot.intercept = () => Promise.reject(new Refusal(502, "Bad Gateway"));
  for (const text of ["one", "two", "three"]) await rig.post(text);
  await poll(() => rig.hurry().then(() => bot.callsOf("sendMessage").length)).toBeGreaterThan(12);
  bot.intercept = undefined;
  await rig.settled();
  expect(owner.texts()).toEqual([expect.stringMatching(/^one\n\n\(Sent again/), "two", "three"]);
});

test.concurrent("a channel that fails to open says so, and is opened again for the work that waits", async () => {
  const toy = createToy({ isHook: true });
  let isBroken = false;
  const open = () => (isBroken ? Promise.reject(new Error("no library")) : toy.transport.open());
  await using rig = await startChannel({ ...toy, transport: { ...toy.transport, open } });
  await rig.allow("ada");
  await rig.restart(() => (isBroken = true));
  await rig.post("an answer");
  expect(await rig.status()).toEqual([expect.stringMatching(/^fail: The channel cannot be opened.*no library/)]);
  const refusal = await hook(rig, from("ada", "hello"));
  expect([refusal.status, await refusal.text()]).toEqual([503, expect.not.stringContaining("no library")]);
  isBroken = false;
  await rig.settled();
  expect(textsOf(toy)).toEqual(["ada: an answer"]);
});

test.concurrent("kills do not add up to silence a listener, and one that never comes up shows in the status", async () => {
  const toy = createToy();
  await using rig = await startChannel(toy);
  const listening = rig.db.selectFrom("work").select("failures").where("lane", "=", "listen:test:");
  const afterKills = (failures) => rig.restart(() => rig.db.updateTable("work").set({ failures }).execute());
  await afterKills(9);
  await poll(() => listening.execute()).toEqual([{ failures: 0 }]);

  await afterKills(10);
  await poll(rig.status).toContainEqual(expect.stringMatching(/^fail: The channel has stopped listening/));
  await rig.save({});
  await poll(rig.status).toEqual(["warn: Nobody is paired yet."]);
});
