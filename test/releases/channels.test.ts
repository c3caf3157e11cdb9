import { createReadStream, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { expect, test } from "vitest";
import { seal } from "../../src/db/sealing.ts";
import { poll } from "../support/poll.ts";
import { startTandem } from "../support/tandem.ts";
import { OWNER, shows } from "../support/telegram/rig.ts";
import { startTelegram } from "../support/telegram/server.ts";

test("the channels of 0.1.0 keep their token and people, and what was under way goes on, once", async () => {
  using telegram = await startTelegram();
  await using tandem = await startTandem({ database: "sqlite", start: false });
  mkdirSync(tandem.dataDir, { recursive: true });
  await extract({ input: createReadStream(join(import.meta.dirname, "0.1.0/state.tar.gz")), cwd: tandem.dataDir });
  const bot = telegram.addBot();
  const [owner, group] = [bot.privately(OWNER), bot.group(-1005, OWNER)];
  const insert = (table, row) =>
    tandem.sql(`insert into ${table} (${Object.keys(row)}) values (${Object.keys(row).fill("?")})`, Object.values(row));
  const keep = (key, value) => insert("channel_state", { channel: "phone", key, value_json: JSON.stringify(value) });
  const queue = (lane, payload) =>
    insert("work", { lane, payload_json: JSON.stringify(payload), priority: 0, due_at: "1970-01-01" });

  const config_json = JSON.stringify({ apiRoot: telegram.url });
  insert("channels", { name: "phone", transport: "telegram", identity: `telegram:${bot.me.id}`, config_json });
  insert("channels", { name: "pad", transport: "http-ui", config_json: "{}" });
  const key = Buffer.from(readFileSync(join(tandem.dataDir, "secret.key"), "utf8").trim(), "hex");
  const sealed = seal(key, '["channel","","phone"]', bot.token);
  insert("secrets", { kind: "channel", scope: "", name: "phone", sealed });
  queue("listen:phone:", {});
  for (const id of [111, -1005]) keep(`allowed:${id}`, { since: "2026-01-01" });
  keep("moved:-5", -1005);

  const { message_id } = bot.methods.sendMessage({ chat_id: -1005, text: "a preview" });
  keep(`preview:-1005:${message_id}`, { chat_id: -1005, message_id });
  const progress = { steps: [{ text: "two", entities: [] }], sent: ["1"], isUncertain: true };
  queue("chat:phone:-5", { chat: "-5", text: "one two", progress });

  const message = (message_id, fields) => ({ message_id, date: 1, from: OWNER, chat: owner.known, ...fields });
  const part = (id, media_group_id) => message(id, { media_group_id, caption: "album", document: bot.file("x") });
  const [taken, ...album] = [part(900, "g1"), part(901, "g2"), part(902, "g2")];
  for (const one of album) keep(`album:111:g2:${one.message_id}`, { message: one, at: 1 });
  for (const one of [taken, ...album, message(903, { text: "plain" })])
    queue("inbox:phone:111", { chat: "111", item: { update_id: 1, message: one } });
  owner.write("new");
  // 0.1.0 counted every kill and every error against this work, and had no limit.
  tandem.sql("update work set strikes = 20 where lane like 'listen:%' or lane like 'chat:%'");

  await tandem.start();
  await shows(group, expect.stringMatching(/^two\n\n\(Sent again/));
  const inbound = async () => (await tandem.messages("phone")).filter(({ direction }) => direction === "inbound");
  await poll(inbound).toMatchObject([{ text: "album", files: [{}, {}] }, { text: "plain" }, { text: "new" }]);
  expect(tandem.sql("select key from channel_state where key like 'album:%'")).toEqual([]);
  expect(tandem.sql("select name from channels where is_scratch = 1")).toEqual([{ name: "pad" }]);
  const again = { name: "phone", transport: "telegram", config: { token: bot.token } };
  await tandem.api("POST", "/api/channels", again);
  expect((await tandem.api("GET", "/api/channels/phone/access")).people).toEqual([
    { id: "111", person: { name: "owner", role: "owner" } },
  ]);
});
