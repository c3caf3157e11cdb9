import { expect, test } from "vitest";
import { poll } from "../support/poll.ts";
import { partsOfPaste } from "../support/telegram/bot.ts";
import { FRIEND, forwarded, OWNER, shareTelegram, shows } from "../support/telegram/rig.ts";

const rig = shareTelegram();
const PASTE = `SAY read\n${Array.from({ length: 700 }, (_, at) => `line number ${at}`).join("\n")}`;
const withoutDates = ({ text }) => text.replaceAll(/, first written .*?:\]/g, "]");

test.concurrent("a paste that comes over several polls is one turn, and only a real edit of a part starts another", async () => {
  const { bot, owner, inbound, settled } = await rig.addBot();
  const [first, ...rest] = partsOfPaste(PASTE);
  // Each part answers the very poll that confirms the one before, since Tandem waits only so long for the next.
  bot.intercept = ({ method, args }) => {
    if (method !== "getUpdates" || args.offset !== bot.updates.nextId || rest.length === 0) return;
    const part = owner.write(rest.shift());
    if (rest.length === 0) for (const text of [part.text, "SAY changed"]) owner.edit(part, text);
  };
  owner.write(first);
  await shows(owner, "read", "changed");
  await settled();
  expect((await inbound()).map(({ text }) => text)).toEqual([
    PASTE,
    expect.stringMatching(/was edited.*\nSAY changed$/),
  ]);
});

test.concurrent("forwards are one turn with their comment, and typed messages and commands are each their own", async () => {
  const { bot, owner, inbound, settled } = await rig.addBot();
  for (const text of ["/help", "SAY one", "SAY seen"]) owner.write(text);
  for (const text of ["yes", "yes", "/stop@another_bot"]) owner.write(forwarded(text));
  owner.write({ ...forwarded(), document: bot.file("heic", { file_name: "写真.HEIC", mime_type: "image/heic" }) });
  owner.write("/status");
  await settled();
  const messages = await inbound();
  const from = "[Forwarded from Someone]";
  expect(messages.map(withoutDates)).toEqual([
    "/help",
    "SAY one",
    `SAY seen\n\n${from}\nyes\n\n${from}\nyes\n\n${from}\n/stop@another_bot\n\n${from}`,
    "/status",
  ]);
  expect(messages[2].files).toMatchObject([{ name: "写真.HEIC", mimeType: "image/heic" }]);
});

test.concurrent("in a group, a mention in any part counts, and nobody else's words join", async () => {
  const { bot, inbound, settled } = await rig.addBot({ allow: [-100] });
  const group = bot.group(-100, OWNER);
  const text = `${PASTE}\n@${bot.me.username} please`;
  for (const part of partsOfPaste(text)) {
    group.write(part);
    group.as(FRIEND).write(forwarded("not for the bot"));
  }
  await settled();
  expect(await inbound()).toMatchObject([{ text, sender: "telegram:Owner" }]);
});

test.concurrent("a rich message is read with its files, also when it is forwarded or quoted", async () => {
  const { bot, owner, name, inbound, settled } = await rig.addBot();
  const long = "word ".repeat(400).trim();
  const blocks = [
    { type: "heading", size: 2, text: "Plan" },
    { type: "paragraph", text: [{ type: "bold", text: "Sow" }, ` ${long}`] },
    { type: "document", document: bot.file("a,b", { file_name: "plan.csv" }) },
  ];
  const markdown = `## Plan\n\n**Sow** ${long}\n\n[document]`;
  owner.write({ rich_message: { blocks } });
  const quoted = owner.write({ ...forwarded(), rich_message: { blocks } });
  owner.write({ text: "SAY because", reply_to_message: quoted });
  await settled();
  const messages = await inbound();
  expect(messages.map(withoutDates)).toEqual([markdown, `[Forwarded from Someone]\n${markdown}`, "SAY because"]);
  expect(messages.map(({ files }) => files[0].name)).toEqual(Array(3).fill("plan.csv"));
  const notes = () => rig.tandem.notes(`meta[channel]=${name}`);
  await poll(async () => (await notes()).find(({ content }) => content === "SAY because")).toMatchObject({
    metadata: { quote: markdown, quote_from: "Someone", quote_id: String(quoted.message_id) },
  });
});
