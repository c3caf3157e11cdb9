import { describe, expect, test } from "vitest";
import { slack as transport } from "../../src/transports/index.ts";
import { poll } from "../support/poll.ts";
import { FRIEND, OWNER, STRANGER, startSlack, TEAM } from "../support/slack.ts";
import { byChat, startOn } from "../support/transport-rig.ts";

const start = () => startOn(transport, startSlack, [OWNER, TEAM], (slack) => slack.isDrained());
const inTeam = ({ ts }) => `channel-${TEAM}:${ts}`;

describe.concurrent("Slack", () => {
  test("a mention is one message, however often and in whatever form it comes, also across a restart", async () => {
    await using setup = await start();
    const { service: slack, rig, taken } = setup;
    const message = slack.chat(OWNER, TEAM).write("@tandem hello");
    await slack.announce(TEAM, message, "app_mention");
    await taken();
    await rig.restart();
    await taken();
    for (const type of ["app_mention", "message"]) await slack.announce(TEAM, message, type);
    expect(await taken()).toMatchObject([
      { text: "hello", sender: "tested:owner", chat: { id: inTeam(message), title: "#team: hello" } },
    ]);
    expect(message.reactions).toEqual([{ name: "eyes" }]);
  });

  test("its own thread needs no more mentions, and another's needs each, and comes with what was said", async () => {
    await using setup = await start();
    const { service: slack, taken } = setup;
    const [ours, theirs] = ["@tandem plan it", "Lunch?"].map((text) => slack.chat(OWNER, TEAM).write(text));
    slack.chat(FRIEND, TEAM, ours.ts).write("and book it", { subtype: "thread_broadcast" });
    slack.chat(FRIEND, TEAM, ours.ts).write("", { text: `<@${OWNER}> is that fine?` });
    slack.chat(FRIEND, TEAM, ours.ts).write("@tandem I am a robot", { bot_id: "B0OTHER" });
    for (const text of ["Noon.", "@tandem where?", "Thanks."]) slack.chat(FRIEND, TEAM, theirs.ts).write(text);
    const messages = await taken();
    expect(byChat(messages)).toEqual({ [inTeam(ours)]: ["plan it", "and book it"], [inTeam(theirs)]: ["where?"] });
    expect(messages.find(({ text }) => text === "where?").extra.quote).toBe("owner: Lunch?\nfriend: Noon.");
  });

  test("what was written while Tandem was down comes once and in order, before what comes meanwhile", async () => {
    await using setup = await start();
    const { service: slack, rig, taken } = setup;
    const [owner, team] = [slack.chat(OWNER), slack.chat(OWNER, TEAM)];
    const old = team.write("@tandem an old thread");
    // These push it out of the first page of history.
    for (let count = 0; count < 16; count++) team.write("chatter");
    const quiet = team.write("no mention");
    await taken();

    const missed = Array.from({ length: 20 }, (_, at) => `missed ${at}`);
    await rig.restart(() => {
      for (const text of missed) owner.write(text);
      slack.chat(OWNER, TEAM, old.ts).write("in the old thread");
      slack.chat(OWNER, TEAM, quiet.ts).write("@tandem in a new one");
      const orders = [
        () => void owner.write("live"),
        () => new Response("", { status: 429, headers: { "retry-after": "1" } }),
      ];
      slack.intercept = ({ method }) => (method === "conversations.history" ? orders.shift()?.() : undefined);
    });
    expect(byChat(await taken())).toEqual({
      [OWNER]: [...missed, "live"],
      [inTeam(old)]: ["an old thread", "in the old thread"],
      [inTeam(quiet)]: ["in a new one"],
    });
  });

  test("a mention in an old thread that the app has never seen is found, also if the first search breaks off", async () => {
    await using setup = await start();
    const { service: slack, rig, taken } = setup;
    const team = slack.chat(OWNER, TEAM);
    const old = team.write("Lunch?");
    for (let count = 0; count < 40; count++) team.write("chatter");
    await taken();

    await rig.restart(() => {
      for (const text of ["@tandem where?", "@tandem and when?"]) slack.chat(OWNER, TEAM, old.ts).write(text);
      // This moves the cursor past both.
      team.write("more chatter");
      const faults = [new Response("", { status: 503 })];
      slack.intercept = ({ args }) => (args.limit === "999" ? faults.shift() : undefined);
    });
    await poll(async () => byChat(await taken())).toEqual({ [inTeam(old)]: ["where?", "and when?"] });
  });

  test("a reply that the search finds does not hide what a dead socket has missed before it", async () => {
    await using setup = await start();
    const { service: slack, rig, taken } = setup;
    const team = slack.chat(OWNER, TEAM);
    const old = team.write("Lunch?");
    for (let count = 0; count < 20; count++) team.write("chatter");
    await taken();

    const texts = async () => (await taken()).map(({ text }) => text).sort();
    await rig.restart(() => {
      slack.intercept = ({ args }) => {
        if (args.limit !== "999") return;
        Object.assign(slack, { intercept: undefined, announce() {} });
        team.write("@tandem first");
        slack.chat(OWNER, TEAM, old.ts).write("@tandem second");
      };
    });
    await poll(texts).toEqual(["second"]);
    await rig.restart();
    expect(await texts()).toEqual(["first", "second"]);
  });

  test("a stranger gets a code, and what they wrote before they were let in is never read", async () => {
    await using setup = await start();
    const { service: slack, rig, taken } = setup;
    const stranger = slack.chat(STRANGER);
    stranger.write("too early", slack.withFile("a.txt", "a"));
    await poll(stranger.texts).toEqual([expect.stringContaining("pairing code")]);
    await rig.allow(STRANGER);
    slack.refresh();
    await poll(() => slack.calls.filter(({ method }) => method === "apps.connections.open")).toHaveLength(3);
    stranger.write("!status");
    expect(byChat(await taken())).toEqual({ [STRANGER]: ["/status"] });
  });

  test("a file is fetched with the token, and a sign-in page or another host's address is no file", async () => {
    await using setup = await start();
    const { service: slack, taken } = setup;
    const owner = slack.chat(OWNER);
    owner.write("one", slack.withFile("page.html", "<p>mine</p>", "text/html"));
    const elsewhere = slack.withFile("far.txt", "far");
    elsewhere.files[0].url_private_download = elsewhere.files[0].url_private_download.replace("127.0.0.1", "localhost");
    owner.write("two", elsewhere);
    await taken();
    slack.scopes.delete("files:read");
    owner.write("three", slack.withFile("plan.pdf", "%PDF", "application/pdf"));
    expect((await taken()).map(({ text, files }) => [text, ...files.map(({ bytes }) => String(bytes))])).toEqual([
      ["one", "<p>mine</p>"],
      [expect.stringMatching(/^two\n.*not stored at Slack/)],
      [expect.stringMatching(/^three\n.*sign-in page/)],
    ]);
    expect(owner.texts().at(-1)).toMatch(/plan\.pdf could not be taken.*files:read/);
  });

  test("an answer notifies nobody, and arrives whole although Slack refuses its many headings", async () => {
    await using setup = await start();
    const { service: slack, rig } = setup;
    const headings = Array.from({ length: 60 }, (_, at) => `# Part ${at}`).join("\n");
    await rig.post("<!channel> <!here|here> <@U0FRIEND> <!subteam^S1> @everyone");
    await rig.post(headings);
    await rig.settled();
    expect(slack.chat(OWNER).texts()).toEqual([expect.stringContaining("&lt;!channel>"), headings]);
  });

  test("a post whose answer is lost is found again, and is not doubled", async () => {
    await using setup = await start();
    const { service: slack, rig } = setup;
    const orders = ["disconnect", undefined, new Response("", { status: 503 })];
    slack.intercept = ({ method }) => (method === "chat.postMessage" ? orders.splice(0, 1)[0] : undefined);
    for (const text of ["one", "two", "three"]) await rig.post(text);
    await rig.settled();
    expect(slack.chat(OWNER).texts()).toEqual(["one", "two", "three"]);
  });

  test("each fault shows with its fix, and replies wait until it is mended", async () => {
    await using setup = await start();
    const { service: slack, rig } = setup;
    await expect(rig.save({ botToken: "xoxb-wrong" })).rejects.toThrow('does not accept "config.botToken"');
    await expect(rig.save({ appToken: "xapp-wrong" })).rejects.toThrow('does not accept "config.appToken"');
    await expect(rig.save({ appToken: slack.botToken })).rejects.toThrow("must begin with xapp-");

    slack.scopes.delete("channels:history");
    slack.refresh();
    await poll(rig.status).toContainEqual(
      expect.stringMatching(/^warn: .*history of channel-C0TEAM.*channels:history/),
    );

    slack.scopes.add("channels:history");
    [slack.botToken, slack.appToken] = [`${slack.botToken}new`, `${slack.appToken}new`];
    slack.refresh();
    await rig.post("kept");
    await poll(rig.status).toContainEqual(expect.stringMatching(/^fail: .*does not accept the app's tokens/));
    await rig.save(slack.config());
    await rig.settled();
    expect(slack.chat(OWNER).texts()).toEqual(["kept"]);
    await poll(rig.status).toEqual(["ok: @tandem is listening in Acme."]);
  });
});
