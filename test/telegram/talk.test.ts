import sharp from "sharp";
import { expect, test } from "vitest";
import { say } from "../../src/demo/moves.ts";
import { poll } from "../support/poll.ts";
import { attach } from "../support/session.ts";
import { slowTest } from "../support/slow-test.ts";
import { arrival, FRIEND, forwarded, OWNER, shareTelegram, shows } from "../support/telegram/rig.ts";
import { Refusal, tappableCommands } from "../support/telegram/strictness.ts";

const rig = shareTelegram();
const STOPPED_IN_MID_ANSWER = ["Stopped.", expect.stringMatching(/^w0 w1.*\n\n\(Unfinished/)];
const png = () =>
  sharp({ create: { width: 4, height: 4, channels: 3, background: "red" } })
    .png()
    .toBuffer();

/** Has the model answer these words with that text. */
function script(words, text) {
  const before = rig.tandem.model.direct;
  rig.tandem.model.direct = (call) => (call.text === words ? say(text) : before?.(call));
}

slowTest.concurrent("each chat and topic is a thread of its own, in the web chat and the vault too", async () => {
  const { bot, owner, name } = await rig.addBot({ allow: [OWNER.id, -100] });
  const [beans, peas] = [7, 8].map((topic) => bot.group(-100, FRIEND).topic(topic));
  owner.write("in private");
  await shows(owner, "echo: in private");
  const opening = { message_id: 7, from: bot.me, forum_topic_created: { name: "Beans" } };
  beans.write({ text: "not for the bot", reply_to_message: opening });
  const asked = beans.write({ text: `@${bot.me.username} about beans`, reply_to_message: opening });
  await shows(beans, "echo: about beans");
  peas.write(`@${bot.me.username} HISTORY`);
  await shows(peas, "history: []");

  expect(beans.messages()[0].reply_parameters.message_id).toBe(asked.message_id);
  expect(owner.messages()[0].reply_parameters).toBeUndefined();
  const { threads } = await rig.tandem.api("GET", `/api/threads?channel=${name}`);
  expect(threads.map(({ title }) => title)).toEqual(["Garden club: topic 8", "Garden club: Beans", "Owner"]);
  const note = async () =>
    (await rig.tandem.notes("tag=agent/message/inbound")).find((one) => one.content === "in private");
  await poll(note).toMatchObject({
    metadata: { channel: name, sender: "telegram:Owner", chat_id: "111", message_id: "1" },
  });
  expect(bot.callsOf("setMyCommands")[0].commands).toContainEqual({
    command: "stop",
    description: "stops the running turn",
  });

  await rig.tandem.send(name, { text: "from the browser", threadId: threads[1].id });
  await shows(beans, "echo: about beans", "echo: from the browser");
});

slowTest.concurrent("quotes, forwards, edits and places reach the agent, and none can be a command", async () => {
  const { owner, inbound, settled } = await rig.addBot();
  const first = owner.write("meet at 5");
  for (const hour of [5, 6, 6, 5, 5]) owner.edit(first, `meet at ${hour}`);
  owner.write({ text: "why?", reply_to_message: first, quote: { text: "at <5>", position: 5 } });
  owner.write({ ...forwarded("/stop"), date: first.date + 60 });
  owner.write({ location: { latitude: 1.5, longitude: 2.5 } });
  await arrival(owner, /Location/);
  await settled();
  expect((await inbound()).map(({ text }) => text)).toEqual([
    "meet at 5",
    "[An earlier message was edited. It now reads:]\nmeet at 6",
    "[An earlier message was edited. It now reads:]\nmeet at 5",
    "why?",
    expect.stringMatching(/^\[Forwarded from Someone, first written 1\d Sept? 2020, \d\d:\d\d .+:\]\n\/stop$/),
    "[Location: 1.5, 2.5]",
  ]);
  expect(rig.tandem.model.callsFor("why?")[0].json).toContain(
    String.raw`replies to one from \"Owner\" that says: \"at \\u003c5>\"`,
  );
  expect(owner.texts()).toHaveLength(6);
});

slowTest.concurrent(
  "G5: an album over two polls is one turn with three files; documents and voice notes are files too",
  async () => {
    const { bot, owner, inbound } = await rig.addBot();
    const bytes = await png();
    const photo = () => ({ media_group_id: "g1", photo: [bot.file("thumbnail"), bot.file(bytes)] });
    // The rest answers the very poll that confirms the first photo, since Tandem waits only so long for it.
    bot.intercept = ({ method, args }) => {
      if (method !== "getUpdates" || args.offset !== bot.updates.nextId) return;
      bot.intercept = undefined;
      const captioned = owner.write({ ...photo(), caption: "my plants" });
      owner.write(photo());
      bot.updates.push({ edited_message: { ...captioned, edit_date: captioned.date } });
      owner.write({
        caption: "and this",
        document: bot.file("a,b", { file_name: "../plan.csv", mime_type: "text/csv" }),
      });
      owner.write({ voice: bot.file("OggS", { duration: 1 }) });
    };
    owner.write(photo());
    // One of them says that there is no speech server.
    await poll(owner.texts).toHaveLength(4);

    const [album, document, voice] = await inbound();
    expect(album).toMatchObject({ text: "my plants", files: Array(3).fill({ size: bytes.length }) });
    expect(rig.tandem.model.callsFor("my plants")[0].json.match(/"type":"image"/g)).toHaveLength(3);
    expect((await rig.tandem.request("GET", `/api/files/${document.files[0].id}`)).body).toBe("a,b");
    expect(voice.files).toMatchObject([{ mimeType: "audio/ogg", size: 4 }]);
  },
);

test.concurrent("what cannot be taken blocks nothing behind it, and its sender is told why", async () => {
  const { bot, owner, inbound } = await rig.addBot();
  let failures = 0;
  bot.intercept = ({ method }) => {
    if (method === "download" && failures++ === 0) throw new Refusal(502, "Bad Gateway");
  };
  bot.updates.push({ future_kind: { chat: { id: 111 } } });
  bot.updates.push({ message: { text: "from nowhere" } });
  owner.write({ pinned_message: {} });
  owner.write({ dice: { emoji: "🎲", value: 3 } });
  owner.write({ document: bot.file(Buffer.alloc(21 * 2 ** 20), { file_name: "big.zip" }) });
  owner.write({ photo: "of no known shape", entities: 7 });
  owner.write({ caption: "late but whole", document: bot.file("text") });
  await shows(
    owner,
    expect.stringContaining("That kind of message cannot be read"),
    "The file big.zip could not be taken: Telegram gives a bot no file over 20 MB.",
    expect.stringContaining("That kind of message cannot be read"),
    "echo: late but whole",
  );
  expect(await inbound()).toMatchObject([{ files: [{ size: 4 }] }]);
});

test.concurrent("G1, G2: every character shows, long code splits into whole parts, and refused markup goes as plain text", async () => {
  const { bot, owner } = await rig.addBot();
  script("g1", "**From: <desk@example.com>** re: R&D, 1 < 2");
  owner.write("g1");
  await shows(owner, "From: <desk@example.com> re: R&D, 1 < 2");
  expect(owner.messages()[0].entities).toContainEqual({ type: "bold", offset: 0, length: 24 });

  const code = Array(600).fill("if (a < b) x++;").join("\n");
  script("g2", `\`\`\`js\n${code}\n\`\`\``);
  owner.write("g2");
  await poll(() => owner.texts().slice(1).join("\n")).toBe(code);
  for (const { text, entities } of owner.messages().slice(1))
    expect(entities).toEqual([{ type: "pre", language: "js", offset: 0, length: text.length }]);

  bot.intercept = ({ args }) => {
    if (args.entities?.length > 0) throw new Refusal(400, "Bad Request: can't parse entities");
  };
  script("refused", "**See** [this](https://example.com/a), or tap /always");
  owner.write("refused");
  await poll(() => owner.texts().slice(4)).toEqual(["See this, or tap /\u200Aalways", "https://example.com/a"]);
  expect(owner.messages().flatMap(tappableCommands)).toEqual([]);
  expect(bot.callsOf("sendMessage").every((args) => args.link_preview_options.is_disabled)).toBe(true);
});

test.concurrent("typing and a live preview give way to the answer, or to what a stopped turn had said", async () => {
  const { bot, owner } = await rig.addBot({ allow: [OWNER.id, -100] });
  const group = bot.group(-100, OWNER);
  owner.write("DRIP 40 100");
  group.write(`@${bot.me.username} DRIP 600 100`);
  const words = Array.from({ length: 40 }, (_, at) => `w${at}`).join(" ");
  await shows(owner, words);
  await poll(() => bot.callsOf("editMessageText")).not.toEqual([]);
  expect(group.messages()).toMatchObject([{ isSilent: true, text: expect.stringMatching(/^w0 w1 /) }]);
  group.write("/stop");
  await poll(() => group.texts().sort()).toEqual(STOPPED_IN_MID_ANSWER);
  const methodsIn = (chat) => [
    ...new Set(bot.calls.filter(({ args }) => args.chat_id === chat.id).map(({ method }) => method)),
  ];
  expect(methodsIn(owner)).toEqual(["sendChatAction", "sendMessageDraft", "sendMessage"]);
  expect(words.startsWith(bot.callsOf("sendMessageDraft")[0].text)).toBe(true);
  await poll(() => methodsIn(group)).toEqual(["sendChatAction", "sendMessage", "editMessageText", "deleteMessage"]);
});

test.concurrent("a draft's stop button and /stop end the turn of their own chat alone", async () => {
  const { bot, owner, inbound } = await rig.addBot({ allow: [OWNER.id, FRIEND.id] });
  const friend = bot.privately(FRIEND);
  owner.write("DRIP 600 100");
  await poll(() => owner.draft()?.text).toMatch(/^w0 w1/);
  friend.write(`/stop@${bot.me.username}`);
  await shows(friend, "Nothing is running.");
  owner.pressStop();
  await poll(() => owner.texts().sort()).toEqual(STOPPED_IN_MID_ANSWER);
  expect((await inbound())[0].state).toBe("stopped");
});

slowTest.concurrent("files go as photo, voice or document, by type and size", async () => {
  const { bot, owner } = await rig.addBot();
  bot.intercept = ({ method, args }) => {
    if (method === "sendPhoto" && args.photo.name === "odd.png")
      throw new Refusal(400, "Bad Request: IMAGE_PROCESS_FAILED");
  };
  owner.write(
    "RUN for f in a.png odd.png b.ogg 'c; d.pdf'; do echo x > \"$f\"; done; truncate -s 11M big.png; : > nil",
  );
  for (const name of ["a.png", "odd.png", "b.ogg", "c; d.pdf", "big.png", "nil"])
    owner.write(`TOOL mcp__tandem__send-file ${JSON.stringify({ path: name, caption: "**Here**" })}`);
  await arrival(owner, /nil could not be sent: it is empty/);
  expect(owner.messages().flatMap(({ kind, file, text }) => (file ? [[kind, file.name, text]] : []))).toEqual([
    ["photo", "a.png", "Here"],
    ["document", "odd.png", "Here"],
    ["voice", "b.ogg", "Here"],
    ["document", "c_ d.pdf", "Here"],
    ["document", "big.png", "Here"],
  ]);
});

test.concurrent("a job whose bot has nobody to write to fails, and its answer is unread in the web app", async () => {
  const { tandem } = rig;
  const { name } = await rig.addBot({ allow: [] });
  const job = { id: "lonely", channel: name, message: "SAY news", schedule: { cron: "0 0 1 1 *" } };
  await tandem.api("POST", "/api/jobs", { ...job, deliverTo: name });
  await tandem.api("POST", "/api/jobs/lonely/run");
  const failure = `The answer did not reach ${name}. Nobody is paired`;
  await expect
    .poll(async () => (await tandem.api("GET", "/api/jobs/lonely")).job.lastStatus)
    .toContain(`error: ${failure}`);
  const [run] = (await tandem.api("GET", "/api/jobs/lonely/runs")).runs;
  expect(run.undelivered).toContain(failure);
  expect((await tandem.api("GET", "/api/unread")).unread).toContainEqual(
    expect.objectContaining({ id: run.answer.id }),
  );
});

test.concurrent("job results, and notices of work that began in no chat, reach the owner", async () => {
  const { tandem } = rig;
  const { bot, owner, name } = await rig.addBot({ allow: [OWNER.id, FRIEND.id] });
  const friend = bot.privately(FRIEND);
  const job = { id: "daily", channel: "assistant", message: "SAY news", schedule: { cron: "0 0 1 1 *" } };
  await tandem.api("POST", "/api/jobs", { ...job, deliverTo: name });
  await tandem.api("POST", "/api/jobs/daily/run");
  await shows(owner, "news");

  await tandem.define({ name: "keyless", credentialRef: "later" });
  await tandem.settings({ noticeChannel: name });
  await tandem.api("POST", "/api/jobs", { ...job, id: "held", channel: "keyless" });
  await tandem.api("POST", "/api/jobs/held/run");
  await shows(owner, "news", expect.stringContaining("There is no model credential (later)"));
  expect(friend.texts()).toEqual([]);

  const held = await rig.addBot({ allow: [OWNER.id, FRIEND.id], agent: "keyless" });
  for (const chat of [held.owner, held.bot.privately(FRIEND)]) {
    for (const text of ["one", "two"]) chat.write(text);
    await held.settled();
    await shows(chat, expect.stringContaining("Messages wait"));
  }
});

test.concurrent("an attached session gets messages with their meta, and replies, edits, reacts, downloads and asks", async () => {
  const { bot, owner, name } = await rig.addBot({ agent: undefined });
  bot.privately(FRIEND);
  await using session = await attach(rig.tandem, name);
  const document = bot.file("a,b", { file_name: "plan.csv", mime_type: "text/csv" });
  const { message_id } = owner.write({ caption: "look", document });
  const { text, meta, inReplyTo } = await session.call("next-message", { wait: 50 });
  expect({ text, ...meta }).toMatchObject({
    ...{ text: "look", chat_id: "111", message_id: `${message_id}`, user: "Owner", user_id: "111" },
    ...{ attachment_kind: "document", attachment_file_id: document.file_id, attachment_mime: "text/csv" },
  });
  const { url } = await session.call("download_attachment", { file_id: meta.attachment_file_id });
  expect(await (await fetch(url)).text()).toBe("a,b");

  await session.call("react", { message_id, emoji: "✍️", chat_id: meta.chat_id });
  expect((await session.refusal("react", { message_id, emoji: "✅" })).error).toContain("no such reaction");
  await session.ask("abcde");
  const request = await arrival(owner, /Bash/);
  expect(request.reply_markup.inline_keyboard.flat().map(({ text }) => text)).toEqual(["Allow", "Deny"]);
  owner.press(request, "Deny");
  await poll(() => session.verdicts).toEqual([{ request_id: "abcde", behavior: "deny" }]);

  const { sent } = await session.call("reply", { text: "Working", inReplyTo });
  await session.call("edit_message", { message_id: sent[0], text: "**Done**", chat_id: meta.chat_id });
  expect(owner.texts().at(-1)).toBe("Done");
  const files = [{ name: "plan.txt", base64: btoa("plan") }];
  const post = await session.call("reply", { text: "A draft", files });
  await session.call("edit_message", { message_id: post.sent[0], text: "The plan" });
  expect(owner.texts().at(-1)).toBe("The plan");
  expect(await rig.tandem.replies(name)).toEqual(["**Done**", "The plan"]);
  const notes = async () => (await rig.tandem.notes(`meta[channel]=${name}`)).map(({ content }) => content);
  await poll(notes).toEqual(expect.arrayContaining(["**Done**", "The plan"]));
  expect((await session.refusal("reply", { text: "psst", chat_id: "222" })).error).toContain("Chat 222 is not allowed");
});
