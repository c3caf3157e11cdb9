import { describe, expect, test } from "vitest";
import { discord } from "../../src/transports/index.ts";
import { BOTS_ROLE, FRIEND, OTHER_ROLE, OWNER, startDiscord, TEAM } from "../support/discord.ts";
import { poll } from "../support/poll.ts";
import { byChat, startOn } from "../support/transport-rig.ts";

const start = (changes = {}) =>
  startOn(
    discord,
    async () => Object.assign(await startDiscord(), changes),
    [OWNER, `channel-${TEAM}`],
    async (bot, rig) => bot.isDrained(await rig.state("session")),
  );
const inTeam = ({ id }) => `channel-${TEAM}:${id}`;

async function sendTo(rig, chat, text) {
  const channel = await rig.runtime.find("test");
  const message = { id: "m1", text, files: [] };
  return channel.send(chat, channel.split(message)[0], { message, isFirst: true, isLast: true });
}

describe.concurrent("Discord", () => {
  test("a mention is answered in a thread, where no more mentions are needed", async () => {
    await using setup = await start();
    const { service: bot, rig, taken } = setup;
    const team = bot.chat(OWNER, TEAM);
    team.write("no mention");
    team.write(`<@&${OTHER_ROLE}> not for the bot`);
    const byRole = team.write(`<@&${BOTS_ROLE}> by its role`);
    const first = team.write("@tandem plan it");
    await sendTo(rig, inTeam(first), "@everyone <@&5> done");
    const thread = bot.chat(FRIEND, first.id);
    for (const text of ["and book it", `<@${OWNER}> is that fine?`]) thread.write(text);
    expect(byChat(await taken())).toEqual({
      [inTeam(byRole)]: ["by its role"],
      [inTeam(first)]: ["plan it", "and book it"],
    });
    expect([bot.channels.get(first.id).name, thread.texts()]).toEqual(["plan it", ["@everyone <@&5> done"]]);
  });

  test("a bot that may open no thread replies in the channel, and one without the intent says what it lacks", async () => {
    await using setup = await start({ mayOpenThreads: false, readsAll: false });
    const { service: bot, rig, taken } = setup;
    const team = bot.chat(OWNER, TEAM);
    const first = team.write("@tandem hello");
    expect(byChat(await taken())).toEqual({ [inTeam(first)]: ["hello"] });
    await sendTo(rig, inTeam(first), "hi");
    expect(team.seen()).toMatchObject([{ text: "hi", message: { message_reference: { message_id: first.id } } }]);
    expect(await rig.status()).toContainEqual(expect.stringMatching(/^warn: .*only the messages that mention it/));
  });

  test("a restart resumes the session, with the presses that history does not have", async () => {
    await using setup = await start();
    const { service: bot, rig, taken } = setup;
    const owner = bot.chat(OWNER);
    await rig.post("pick");
    await taken();
    await rig.restart(() => {
      owner.write("while down");
      owner.press({ ...owner.seen()[0], buttons: [{ label: "A", custom_id: "abcdefg:1" }] }, "A");
    });
    expect(await taken()).toMatchObject([{ text: "while down" }, { text: "1", answers: "abcdefg" }]);
    expect(bot.identifies).toBe(1);
    await poll(() => bot.acknowledged).toMatchObject([{ type: 6 }]);
  });

  test("without its session, what was missed comes once and in order, before what comes meanwhile", async () => {
    await using setup = await start();
    const { service: bot, rig, taken } = setup;
    const owner = bot.chat(OWNER);
    const first = bot.chat(OWNER, TEAM).write("@tandem a thread");
    await sendTo(rig, inTeam(first), "yes?");
    await taken();
    const missed = Array.from({ length: 102 }, (_, at) => `missed ${at}`);
    await rig.restart(() => {
      bot.endSessions();
      for (const text of missed) owner.write(text);
      bot.chat(OWNER, first.id).write("in the thread");
      bot.channels.get(first.id).isArchived = true;
      const orders = [() => void owner.write("live")];
      bot.intercept = ({ route }) => (route === "GET channels/ID/messages" ? orders.shift()?.() : undefined);
    });
    expect(byChat(await taken())).toEqual({
      [OWNER]: [...missed, "live"],
      [inTeam(first)]: ["a thread", "in the thread"],
    });
  });

  test("a file whose address has run out is fetched by its new one", async () => {
    await using setup = await start();
    const { service: bot, taken } = setup;
    bot.chat(OWNER).write("", bot.withFile("voice-message.ogg", "OggS", "audio/ogg"));
    bot.fileKey = "2";
    expect((await taken())[0].files).toEqual([
      { name: "voice-message.ogg", mimeType: "audio/ogg", bytes: Buffer.from("OggS") },
    ]);
  });

  test("a long answer comes in parts, a post whose answer is lost is not doubled, and a large file is named", async () => {
    await using setup = await start();
    const { service: bot, rig } = setup;
    const orders = ["disconnect", Response.json({ retry_after: 3 }, { status: 429, headers: { "retry-after": "3" } })];
    bot.intercept = ({ route }) => (route === "POST channels/ID/messages" ? orders.shift() : undefined);
    const parts = ["a", "b"].map((letter) => letter.repeat(1500));
    await rig.post(parts.join("\n\n"), [{ name: "big.bin", bytes: Buffer.alloc(11 * 2 ** 20) }]);
    await poll(rig.status).toContainEqual(expect.stringMatching(/^warn: Discord has told the bot to wait/));
    await rig.settled();
    expect(bot.chat(OWNER).texts()).toEqual([...parts, expect.stringMatching(/big\.bin.*over 10 MB/)]);
  });

  test("after a final close it connects no more until it is saved, and a bad token shows with its fix", async () => {
    await using setup = await start();
    const { service: bot, rig, taken } = setup;
    await expect(rig.save({ token: `${bot.token}x` })).rejects.toThrow('does not accept "config.token"');
    bot.endSessions(4014);
    await poll(async () => (await rig.state("fault:"))?.count).toBeGreaterThan(1);
    expect([await rig.status(), bot.identifies]).toEqual([
      [expect.stringMatching(/^fail: .*closed for good.*4014/)],
      1,
    ]);

    bot.token += "new";
    await rig.save({});
    await poll(rig.status).toEqual(["fail: Discord does not accept the bot's token."]);
    await rig.save(bot.config());
    await taken();
    const [{ link }] = await rig.runtime.status("test");
    expect(link.url).toBe(
      `https://discord.com/oauth2/authorize?client_id=${bot.id}&scope=bot&permissions=309237746752`,
    );
  });
});
