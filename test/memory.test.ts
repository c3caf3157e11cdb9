import { globSync } from "node:fs";
import { expect, test } from "vitest";
import { FRONT, startCluster, WORKER } from "./support/cluster.ts";
import { addMember } from "./support/people.ts";
import { poll } from "./support/poll.ts";
import { slowTest } from "./support/slow-test.ts";
import { arrival, OWNER, shareTelegram } from "./support/telegram/rig.ts";

const rig = shareTelegram();
const remember = (files) =>
  `RUN cd ~/.claude-memory; ${Object.entries(files)
    .map(([name, text]) => `echo '${text}' > '${name}'`)
    .join("; ")}`;
const QUESTION = "When did we last have the boiler looked at?";

/** What `recall` gives an agent that is asked by the owner, or by a member. */
async function recall(asker, channel) {
  await rig.tandem.idle();
  return JSON.parse((await asker.tool(channel, "recall", { question: QUESTION, limit: 20 })).replace("result: ", ""));
}

test("recall finds an agent's own conversations with one audience, after /new, a rename and a bot's handover", async () => {
  const { tandem } = rig;
  const spec = { tools: ["Read"], permissions: "ask" };
  const { noteId } = await tandem.define({ name: "keeper", ...spec });
  const { name: channel, bot, owner, save } = await rig.addBot({ agent: "keeper", allow: [OWNER.id, -601] });
  const ada = await addMember(tandem, "Ada", { agents: ["keeper"] });
  const group = bot.group(-601, OWNER);
  owner.write("The boiler was looked at in May");
  group.write(`@${bot.me.username} the group's boiler`);
  await Promise.all([arrival(owner, /echo: The boiler/), arrival(group, /echo: /), ada.ask("keeper", "Ada's boiler")]);
  await tandem.ask("keeper", "SAY The boiler man is Otto");
  expect(await tandem.ask("keeper", "/new")).toMatch(/can search the earlier messages.*keeps its memory files/);

  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { name: "warden" } });
  await tandem.define({ name: "keeper", ...spec });
  await save({ agent: "keeper" });
  owner.write("The newcomer's boiler");
  await arrival(owner, /echo: The newcomer/);

  const { hits } = await recall(tandem, "warden");
  expect(hits.map(({ messages }) => messages.map(({ from, text }) => `${from}: ${text}`)).sort()).toEqual([
    ["owner: SAY The boiler man is Otto", "you: The boiler man is Otto"],
    ["owner: The boiler was looked at in May", "you: echo: The boiler was looked at in May"],
  ]);
  expect(hits.map((hit) => hit.channel)).toEqual([channel, "warden"]);
  expect(hits[0]).toMatchObject({
    thread: expect.any(String),
    messages: [{ at: expect.stringMatching(/T\d\d:/) }, {}],
  });
  expect(tandem.model.calls.at(-1).json).toContain("search them with recall");
  expect((await recall(tandem, "keeper")).hits).toMatchObject([{ messages: [{ text: "The newcomer's boiler" }, {}] }]);
  expect((await recall(ada, "warden")).hits).toMatchObject([{ messages: [{ from: "Ada", text: "Ada's boiler" }, {}] }]);
});

slowTest("recall gives the matching stretch of long messages, and no more than its limit in all", async () => {
  const { tandem } = rig;
  const filler = "Nothing much happened that day. ".repeat(100);
  for (let day = 0; day < 8; day++)
    await tandem.send("assistant", `${filler}Boilers were serviced on day ${day}. ${filler}`);

  const answer = await recall(tandem, "assistant");
  expect(answer.hits.length).toBeGreaterThan(4);
  expect(JSON.stringify(answer).length).toBeLessThan(16_100);
  for (const { messages } of answer.hits) expect(messages[0].text).toMatch(/^….*Boilers were serviced.*…$/);
});

slowTest(
  "an edit and an erasure hold from the next turn of a warm process, and only a new session drops the old text",
  async () => {
    const { tandem } = rig;
    const cli = async (words, input) => (await tandem.cli(["memory", ...words], input)).stdout;
    const seen = async (text) => {
      await tandem.ask("assistant", text);
      return tandem.model.callsFor(text)[0].json;
    };
    await tandem.ask("assistant", remember({ "MEMORY.md": "- [Tea](tea.md) likes tea", "tea.md": "green" }));
    expect(await tandem.ask("assistant", "/memory")).toMatch(/for you:\n\n- `MEMORY.md`.*\n- `tea.md`/);
    expect(await tandem.ask("assistant", "/help")).toContain("`/memory`");

    const index = "- [Tea](tea.md) likes oolong\n- has a cat\n";
    expect(await cli(["edit", "assistant", "MEMORY.md", "--from", "-"], index)).toContain("Saved.");
    expect(await seen("after the edit")).toContain("likes oolong");

    await cli(["rm", "assistant", "tea.md"]);
    expect(await cli(["show", "assistant", "MEMORY.md"])).toBe("- has a cat\n");
    expect((await tandem.cli(["memory", "rm", "assistant", "--all"])).stderr).toContain("--yes");
    await tandem.api("DELETE", "/api/channels/assistant/memory");
    expect(await seen("after the erasure")).toMatch(/likes oolong.*no longer present: \S+MEMORY.md/);
    await tandem.ask("assistant", "/new");
    expect(await seen("in a new session")).not.toMatch(/oolong|has a cat/);
  },
);

slowTest(
  "a memory is open to its person, a group's to the owner, and a shared agent's to be read by its users",
  async () => {
    const { tandem } = rig;
    const { noteId } = await tandem.define({ name: "diary" });
    const [bea, cy] = [await addMember(tandem, "Bea", { agents: ["diary"] }), await addMember(tandem, "Cy")];
    const { bot } = await rig.addBot({ agent: "diary", allow: [OWNER.id, -602] });
    const group = bot.group(-602, OWNER);
    const route = "/api/channels/diary/memory";
    const names = async (token, query = "") => {
      const { status, body } = await tandem.request("GET", route + query, undefined, token);
      return body.files?.map(({ name }) => name) ?? status;
    };
    group.write(`@${bot.me.username} ${remember({ "group.md": "ours" })}; echo stored`);
    await Promise.all([bea.ask("diary", remember({ "bea.md": "hers" })), arrival(group, /result: stored/)]);
    expect(bot.callsOf("setMyCommands")[0].commands.map(({ command }) => command)).toContain("memory");
    group.write(`/memory@${bot.me.username}`);
    await arrival(group, /for this group:\s+\S+ group.md[^\n]*\n\nTo read/);

    const { threads } = await tandem.api("GET", "/api/threads");
    const ofGroup = `?person=${threads.find(({ agent, audience }) => agent === "diary" && audience !== bea.id).audience}`;
    const { token: owner } = await tandem.api("POST", "/api/tokens", { person: "owner", scope: "agent:admin" });
    expect(await names(bea.token)).toEqual(["bea.md"]);
    expect([await names(owner), await names(owner, ofGroup)]).toEqual([[], ["group.md"]]);
    expect((await tandem.cli(["memory", "list", "diary", "--person", "Bea"])).stdout).toMatch(/bea.md +5 /);
    const limited = await tandem.mint("agent:read", { channel: "diary" });
    for (const asked of [
      [owner, "?person=Bea"],
      [bea.token, ofGroup],
      [bea.token, "?person=owner"],
      [cy.token],
      [limited],
    ])
      expect(await names(...asked)).toBe(403);

    const file = `${route}/file?name=bea.md`;
    const { version } = await bea.api("GET", file);
    const edits = await Promise.all(["one", "two"].map((text) => bea.request("PUT", file, { text, version })));
    expect(edits.map(({ status }) => status).sort()).toEqual([200, 409]);
    await bea.api("DELETE", route);
    expect([await names(bea.token), await names(owner, ofGroup)]).toEqual([[], ["group.md"]]);

    await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { shared: true } });
    await bea.ask("diary", remember({ "common.md": "all" }));
    expect([await names(bea.token), await names(owner)]).toEqual([["common.md"], ["common.md"]]);
    expect((await bea.request("DELETE", route)).body.error).toContain("only an owner");
    await tandem.api("PATCH", "/api/people/Bea", { agents: [] });
    expect(await names(bea.token)).toBe(403);
  },
);

slowTest("in a cluster, any node shows and changes it, and one that was down erases it when it starts", async () => {
  await using cluster = await startCluster({ front: FRONT, back: WORKER });
  const { front, back } = cluster;
  const [route, file] = ["/api/channels/assistant/memory", "/api/channels/assistant/memory/file?name=MEMORY.md"];
  await front.ask("assistant", remember({ "MEMORY.md": "likes tea" }));
  expect(await front.ask("assistant", "/memory")).toMatch(/`MEMORY.md`/);
  await front.api("PUT", file, { ...(await front.api("GET", file)), text: "likes oolong" });
  await front.ask("assistant", "next");
  expect(cluster.model.callsFor("next")[0].json).toContain("likes oolong");

  await back.stop();
  await poll(() => front.api("DELETE", route)).toMatchObject({ warnings: [expect.stringContaining("back is down")] });
  const left = () => globSync("agents/*/home/.claude-memory/*", { cwd: back.dataDir });
  expect(left()).toHaveLength(1);
  await back.start();
  await poll(left).toEqual([]);
});
