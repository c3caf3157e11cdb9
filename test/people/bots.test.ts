import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { poll } from "../support/poll.ts";
import { startRemoteVault, VERSIONS } from "../support/remote-vault/server.ts";
import { WAIT } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";
import { startTandem } from "../support/tandem.ts";
import { person } from "../support/telegram/bot.ts";
import { addBot, arrival, OWNER, shareTelegram } from "../support/telegram/rig.ts";

const rig = shareTelegram({
  agents: [
    { name: "careful", permissions: "ask" },
    { name: "strict", permissions: "ask", approver: "owner" },
  ],
});
const tool = (name, input = {}) => `TOOL mcp__tandem__${name} ${JSON.stringify(input)}`;
const whose = async (route) => (await rig.tandem.api("GET", `${route}/access`)).people.map(({ person }) => person.name);

/** Writes, and gives the text of the agent's answer. */
async function ask(chat, text) {
  const answers = () => chat.texts().filter((one) => /^(echo|result)/.test(one));
  const before = answers().length;
  chat.write(text);
  await poll(answers).toHaveLength(before + 1);
  return answers().at(-1);
}

test("a second user's agent finds nothing of the first's, and a group nothing that was said in private", async () => {
  const { bot, owner } = await rig.addBot({ allow: [OWNER.id, 501, -501] });
  const [second, group] = [bot.privately(person(501, "Second")), bot.group(-501, OWNER)];
  await ask(owner, "RUN echo first-secret | tee diary ~/memo");
  await ask(owner, tool("create-note", { content: "first-secret" }));
  await ask(second, "second-secret");
  const pry = (chat, mention = "") =>
    Array.fromAsync(
      [tool("list-messages"), tool("query-notes", { search: "secret" }), "RUN cat diary ~/memo; true"],
      (text) => ask(chat, mention + text),
    );

  const seen = (await pry(second)).join();
  expect([seen.includes("second-secret"), seen.includes("first-secret")]).toEqual([true, false]);
  expect((await pry(group, `@${bot.me.username} `)).join()).not.toMatch(/(first|second)-secret/);
  expect((await pry(owner)).join()).not.toContain("second-secret");
});

test("an invitation pairs any number of accounts with its person, and takes nobody else's", async () => {
  const { tandem } = rig;
  const { bot, name, route, owner } = await rig.addBot();
  await tandem.api("POST", "/api/people", { name: "Bea", agents: ["assistant"] });
  const start = async () =>
    `/start ${(await tandem.cli(["person", "link", "Bea", "--channel", name])).stdout.trim().split("=")[1]}`;
  const [phone, tablet, link] = [
    bot.privately(person(511, "Phone")),
    bot.privately(person(512, "Tablet")),
    await start(),
  ];
  owner.write(link);
  await arrival(owner, /That link is for someone else/);
  phone.write(link);
  await arrival(phone, /the owner can read what their machine stores/);
  await tandem.api("PUT", `${route}/access/512`, { person: "Bea" });
  expect(await whose(route)).toEqual(["owner", "Bea", "Bea"]);

  await ask(phone, "RUN echo hers > list");
  expect(await ask(tablet, "RUN cat list")).toBe("result: hers");
  const { token } = await tandem.api("POST", "/api/tokens", { person: "Bea" });
  expect((await tandem.api("GET", "/api/threads", undefined, token)).threads).toHaveLength(2);
  await tandem.api(
    "POST",
    "/api/jobs",
    { id: "hello", channel: "assistant", message: "for Bea", schedule: { cron: "@daily" }, deliverTo: name },
    token,
  );
  await tandem.api("POST", "/api/jobs/hello/run", {}, token);
  await arrival(phone, /echo: for Bea/);
  expect(owner.texts().join()).not.toContain("for Bea");
});

test("a revoked user's waiting message and schedule do not run, and revoking the owner promotes nobody", async () => {
  const { tandem } = rig;
  const { bot, name, route, inbound } = await rig.addBot({ allow: [OWNER.id, 521, 522] });
  const leaver = bot.privately(person(521, "Leaver"));
  await ask(leaver, tool("schedule", { message: "remind me", cron: "@daily" }));
  for (const text of [`RUN ${WAIT}`, "queued words"]) leaver.write(text);
  await poll(inbound).toMatchObject([{}, { state: "running" }, { state: "queued" }]);
  await tandem.api("DELETE", `${route}/access/521`);
  await poll(inbound).toMatchObject([{}, { state: "stopped" }, { state: "stopped" }]);

  const job = (await tandem.api("GET", "/api/jobs")).jobs.find(({ message }) => message === "remind me");
  expect(job.enabled).toBe(false);
  const { messageId } = await tandem.api("POST", `/api/jobs/${job.id}/run`);
  expect((await tandem.outcome(messageId)).message.why.code).toBe("access-ended");
  expect([...tandem.model.callsFor("queued words"), ...tandem.model.callsFor("remind me")]).toEqual([]);

  await tandem.api("DELETE", `${route}/access/${OWNER.id}`);
  const id = await tandem.send(name, "for the owner alone");
  await poll(async () => JSON.stringify((await tandem.timeline(id)).timeline)).toContain("has no chat with the bot");
  expect(bot.privately(person(522, "Next")).texts()).toEqual([]);
  expect(await whose(route)).toEqual(["telegram 522"]);
});

slowTest("an access file is a source of members, and whoever is taken out of it has no more turns", async () => {
  const { tandem } = rig;
  const list = (allowFrom) => writeFileSync(join(tandem.home, "access.json"), JSON.stringify({ allowFrom }));
  list(["531", String(OWNER.id)]);
  const { bot, route } = await rig.addBot({ allow: [], stateDir: tandem.home });
  expect(await whose(route)).toEqual(["telegram 531", "owner"]);
  await ask(bot.privately(person(531, "Filed")), tool("schedule", { message: "from the file", cron: "@daily" }));
  const remove = () => tandem.request("DELETE", "/api/people/Filed?data=delete");
  expect((await remove()).body.error).toMatch(/Filed is listed as 531 in .*access.json, so nothing was changed/);

  list([String(OWNER.id)]);
  const job = (await tandem.api("GET", "/api/jobs")).jobs.find(({ message }) => message === "from the file");
  const { messageId } = await tandem.api("POST", `/api/jobs/${job.id}/run`);
  expect((await tandem.outcome(messageId)).message.why.code).toBe("access-ended");
  expect((await remove()).status).toBe(200);
});

slowTest(
  "an approval reaches the owner's phone from a member's web chat, and in a group it is the asker's",
  async () => {
    const { tandem } = rig;
    const { bot, name, owner } = await rig.addBot({ agent: "careful", allow: [OWNER.id, 541, 542, -541] });
    const group = bot.group(-541, person(541, "Asker"));
    group.write(`@${bot.me.username} RUN touch one`);
    const asked = await arrival(group, /wants to use Bash/);
    const bystander = group.as(person(542, "Bystander"));
    bystander.press(asked, "Allow");
    bystander.write(`/allow@${bot.me.username}`);
    await arrival(group, /Only the person who asked, or the owner/);
    group.press(asked, "Allow");
    await arrival(group, /^result/);

    await ask(owner, "I am here");
    await tandem.api("POST", "/api/people", { name: "Kid", agents: ["strict"] });
    const { token } = await tandem.api("POST", "/api/tokens", { person: "Kid" });
    const { id } = await tandem.api("POST", "/api/channels/strict/send", { text: "RUN touch two" }, token);
    const request = await arrival(owner, /strict wants to use Bash.*from Kid/s);
    expect((await tandem.api("GET", "/api/approvals")).approvals).toMatchObject([{ channel: name }]);
    owner.press(request, "Allow");
    await tandem.until(id, "answered");
    await ask(owner, "I am back");
    expect(tandem.model.callsFor("I am back").at(-1).json).not.toContain("touch two");
    const listed = await ask(owner, "TOOL mcp__tandem__list-messages {}");
    expect([
      JSON.stringify(listed),
      await tandem.notes("tag=agent/message&search=touch+two&meta[sender]=tandem"),
    ]).toEqual([expect.not.stringContaining("touch two"), []]);
    expect(JSON.stringify(listed)).toContain("I am back");

    const job = { id: "chore", channel: "strict", message: "RUN touch three", schedule: { cron: "@daily" } };
    await tandem.api("POST", "/api/jobs", job, token);
    await tandem.api("POST", "/api/jobs/chore/run", {}, token);
    owner.press(await arrival(owner, /touch three.*from runner:chore-\w+, for Kid, to strict/s), "Deny");
    await arrival(owner, /^Denied/);
  },
);

slowTest("someone whose data is deleted stays shut out of a group, until the owner lets them in again", async () => {
  const { tandem } = rig;
  const { bot, route, settled, inbound } = await rig.addBot({ allow: [OWNER.id, -551] });
  await tandem.api("PUT", `${route}/access/551`, { name: "Gone" });
  await tandem.api("DELETE", "/api/people/Gone?data=delete");
  const group = bot.group(-551, person(551, "Gone"));
  group.write(`/status@${bot.me.username}`);
  await settled();
  expect(await inbound()).toEqual([]);
  await tandem.api("PUT", `${route}/access/551`, {});
  group.write(`/status@${bot.me.username}`);
  await arrival(group, /Spent today/);
});

slowTest("a chat that is given to another person takes its delegated work along, and gets the answer", async () => {
  const { tandem } = rig;
  await tandem.define({ name: "clerk" });
  await tandem.define({ name: "boss", delegates: ["clerk"] });
  const { bot, route } = await rig.addBot({ agent: "boss" });
  await tandem.api("PUT", `${route}/access/561`, { person: "owner" });
  const { person: bob } = await tandem.api("POST", "/api/people", { name: "Bob", agents: ["boss", "clerk"] });
  const [chat, resume] = [bot.privately(person(561, "Bob")), tandem.model.pause("file this")];
  await ask(chat, tool("delegate", { agent: "clerk", text: "file this" }));
  await poll(() => tandem.model.callsFor("file this")).toHaveLength(1);
  const [{ threadId }] = await tandem.messages("clerk");
  const note = `/vault/default/api/notes/${threadId}`;
  await poll(async () => (await tandem.request("PATCH", note, { content: "Be brief", force: true })).status).toBe(200);
  await tandem.api("PUT", `${route}/access/561`, { person: "Bob" });
  expect(tandem.sql("select audience from note_edits where note_id = ?", threadId)).toEqual([{ audience: bob.id }]);
  resume();
  await arrival(chat, /clerk answered/);
  expect((await tandem.messages("clerk")).map(({ audience }) => audience)).toEqual([bob.id, bob.id]);
});

slowTest(
  "the owner is the first who may write in private, and nobody is taken for them while the access file is broken",
  async () => {
    await using tandem = await startTandem();
    const file = join(tandem.home, "access.json");
    writeFileSync(file, '{"allowFrom": [501, 111],}');
    const { route } = await addBot({ tandem, telegram: rig.telegram }, { allow: [], stateDir: tandem.home });
    expect((await tandem.request("PUT", `${route}/access/502`, {})).body.error).toContain(
      "cannot tell who its owner is",
    );
    writeFileSync(file, JSON.stringify({ allowFrom: [501, 111], allowInChats: [111, -5] }));
    expect((await tandem.api("GET", `${route}/access`)).people.map(({ id, person }) => `${id} ${person.role}`)).toEqual(
      ["501 member", "111 owner"],
    );
  },
);

slowTest(
  "a chat that becomes a member's leaves the owner's remote vault, and is whole in the embedded one",
  async () => {
    const { tandem } = rig;
    await using vault = await startRemoteVault({ version: VERSIONS.at(-1) });
    await tandem.api("POST", "/api/agent-vaults", vault.draft());
    await tandem.api("POST", `/api/agents?vault=${vault.name}`, { name: "faraway" });
    const { bot, name, route } = await rig.addBot({ agent: "faraway" });
    await tandem.api("PUT", `${route}/access/571`, { person: "owner" });
    await ask(bot.privately(person(571, "Mover")), "quince");
    await poll(() => JSON.stringify([...vault.store.notes.values()])).toContain("echo: quince");

    await tandem.api("POST", "/api/people", { name: "Mover" });
    await tandem.api("PUT", `${route}/access/571`, { person: "Mover" });
    await poll(() => JSON.stringify([...vault.store.notes.values()])).not.toContain("quince");
    const { token } = await tandem.api("POST", "/api/tokens", { person: "Mover" });
    await poll(
      async () => (await tandem.api("GET", `/api/channels/${name}/search?q=quince`, undefined, token)).hits,
    ).toHaveLength(2);
    await tandem.api("DELETE", `/api/agent-vaults/${vault.name}?force=true`);
  },
);
