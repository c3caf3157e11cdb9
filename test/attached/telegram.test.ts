import { readFileSync } from "node:fs";
import { join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, test } from "vitest";
import { REPO } from "../support/checkout.ts";
import { poll } from "../support/poll.ts";
import { attach, sdkSession } from "../support/session.ts";
import { arrival, FRIEND, OWNER, shareTelegram, shows } from "../support/telegram/rig.ts";

const rig = shareTelegram();

test("a bot whose agent is deleted says so, and its messages wait for the next that is assigned", async () => {
  const { tandem } = rig;
  await tandem.define({ name: "leaver" });
  const { owner, name, status, inbound } = await rig.addBot({ agent: "leaver" });
  await tandem.api("DELETE", "/api/agents/leaver");
  const fix = `tandem channel add ${name} --agent NAME`;
  expect(await status()).toMatch(new RegExp(`^fail: .* has been removed.*${fix}`));
  owner.write("anyone?");
  await shows(owner, "The agent that answered here has been removed. Messages wait until the owner assigns another.");
  expect((await inbound())[0].reason).toContain(fix);

  expect(await tandem.cli(["channel", "add", name, "--agent", "assistant"])).toMatchObject({ code: 0 });
  await arrival(owner, /echo: anyone\?/);
  expect(await status()).not.toContain("fail");
});

test("a chat hears once that no session is there, and a session's words and prompts find the right chat", async () => {
  const { bot, owner, name, settled } = await rig.addBot({ agent: undefined, allow: [OWNER.id, FRIEND.id] });
  const friend = bot.privately(FRIEND);
  for (const text of ["one", "two"]) friend.write(text);
  await settled();
  await shows(friend, "No session is connected to answer here. Messages wait until one is.");

  await using session = await attach(rig.tandem, name);
  await session.ask("abcde", "Idle");
  await arrival(owner, /Idle/);
  friend.write("yes abcde");
  await arrival(friend, /No such request/);
  owner.write("no abcde");
  await poll(() => session.verdicts).toEqual([{ request_id: "abcde", behavior: "deny" }]);

  const { id, meta } = await session.call("next-message");
  await session.call("reply", { text: "On it" });
  const answer = { text: "Done", reply_to: Number(meta.message_id), chat_id: meta.chat_id };
  await session.call("reply", answer);
  expect((await session.call("reply", answer)).note).toMatch(/already stored/);
  expect(friend.texts().slice(2)).toEqual(["On it", "Done"]);
  expect(await rig.tandem.state(id)).toBe("answered");
  expect((await session.refusal("react", { message_id: 1, emoji: "👍" })).error).toMatch(/several chats/);
  expect((await session.refusal("reply", { text: "More", inReplyTo: id })).error).toMatch(`chat_id ${FRIEND.id}`);

  owner.write("three");
  await session.call("next-message");
  await session.call("next-message", { wait: 60 });
  expect((await session.refusal("reply", { text: "For whom?" })).error).toMatch(/several chats/);
  await session.call("reply", { text: "Nearly there", chat_id: meta.chat_id });
  expect(friend.texts().at(-1)).toBe("Nearly there");
});

test("through the bridge a photo has an image_path, and an edit changes the copy of its own chat alone", async () => {
  const { bot, owner, name } = await rig.addBot({ agent: undefined, allow: [OWNER.id, FRIEND.id] });
  const args = [join(REPO, "bin/tandem.js"), "bridge", name];
  const env = { ...rig.tandem.env, TMPDIR: rig.tandem.home };
  await using session = await sdkSession(new StdioClientTransport({ command: process.execPath, args, env }));
  owner.write({ photo: [bot.file("small"), bot.file("large")] });
  await poll(() => session.pushes).toHaveLength(1);
  const { meta, inReplyTo } = await session.call("next-message");
  expect(readFileSync(meta.image_path, "utf8")).toBe("large");
  expect(session.pushes[0].meta.image_path).toBe(meta.image_path);

  const { sent } = await session.call("reply", { text: "A cat", inReplyTo });
  bot.privately(FRIEND);
  await session.refusal("edit_message", { message_id: sent[0], text: "A fox", chat_id: FRIEND.id });
  expect(await rig.tandem.replies(name)).toEqual(["A cat"]);
  await session.call("edit_message", { message_id: sent[0], text: "A dog", chat_id: OWNER.id });
  expect(await rig.tandem.replies(name)).toEqual(["A dog"]);
});
