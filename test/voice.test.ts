import { expect, test } from "vitest";
import { clockOf, FAKE_CLOCK } from "./support/clock.ts";
import { poll } from "./support/poll.ts";
import { reuseTandem } from "./support/reused-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { realRecording, recognise, SPEECH_KEY, startSpeechServer } from "./support/speech.ts";
import { startTandem } from "./support/tandem.ts";
import { addBot, arrival, shows } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

const fresh = reuseTandem();
const SPEECH = "/api/credentials/speech";
const spoken = (words, text = "") => ({ text, files: [{ name: "note.oga", base64: btoa(words) }] });

test("the sender is told once how to set up a server, whose words then come before the turn and are no command", async () => {
  using speech = await startSpeechServer();
  const tandem = await fresh();
  for (const words of ["one", "two"]) await tandem.ask("assistant", spoken(words, "listen"));
  expect(await tandem.notices("assistant")).toEqual([expect.stringContaining("tandem speech set")]);

  await tandem.api("POST", SPEECH, speech.config);
  const { message, replies } = await tandem.outcome(await tandem.send("assistant", spoken("/stop")));
  expect(message).toMatchObject({ text: "[Voice note] /stop", files: [{ name: "note.oga" }] });
  expect(replies).toMatchObject([{ text: "echo: [Voice note] /stop" }]);
  await tandem.idle();
  expect((await tandem.api("GET", `/vault/default/api/notes/${message.id}`)).content).toBe(message.text);
  expect(await tandem.api("GET", SPEECH)).toEqual({
    server: { url: speech.config.url, model: "whisper-1", hasKey: true },
  });
  expect(JSON.stringify([tandem.model.calls, tandem.output()])).not.toContain(SPEECH_KEY);
});

slowTest("`speech set` tries a server first, and names what is wrong", async () => {
  using speech = await startSpeechServer();
  const tandem = await fresh();
  const set = async (url, key, ...flags) => tandem.cli(["speech", "set", url, ...flags], key);
  expect((await set(speech.config.url, "wrong-key")).stderr).toMatch(/does not accept its key\..*Nothing was stored/);
  expect((await set(speech.url, SPEECH_KEY)).stderr).toContain("answers 404 (File Not Found)");
  expect((await set(speech.config.url, SPEECH_KEY, "--model", "big")).stderr).toContain("The model big does not exist");
  expect(await set(`${speech.config.url}/audio/transcriptions`, SPEECH_KEY)).toMatchObject({ code: 0 });
  expect(await tandem.cli(["speech", "status"])).toMatchObject({ code: 0 });
  expect((await tandem.cli(["speech", "rm"])).stdout).toBe("Removed.\n");
});

slowTest(
  "a message keeps its place while the server is down or Tandem is killed, and at last goes on with its file",
  async () => {
    using speech = await startSpeechServer();
    await using tandem = await startTandem(FAKE_CLOCK);
    await tandem.api("POST", SPEECH, speech.config);
    speech.intercept = () => tandem.stop("SIGKILL").then(() => undefined);
    await tandem.send("assistant", spoken("first"));
    await poll(tandem.hasEnded).toBe(true);
    speech.intercept = () => new Response("Busy", { status: 503 });
    await tandem.start();
    const typed = await tandem.send("assistant", "second");
    await poll(async () => (await tandem.messages("assistant"))[0].reason).toBe(
      "It waits for the speech server, which answers 503 (Busy).",
    );
    speech.intercept = undefined;
    await tandem.outcome(typed);
    expect(await tandem.replies("assistant")).toEqual(["echo: [Voice note] first", "echo: second"]);

    speech.unplug();
    const id = await tandem.send("assistant", spoken("third", "RUN cat /tandem/inbox/*/note.oga | grep -o third"));
    await poll(() =>
      clockOf(tandem)
        .pass(20_000)
        .then(() => tandem.state(id)),
    ).not.toBe("queued");
    expect((await tandem.outcome(id)).replies.at(-1).text).toBe("result: third");
    expect(await tandem.notices("assistant")).toEqual([expect.stringMatching(/cannot be reached.*as a file/)]);
  },
);

slowTest("a voice note answers a question", async () => {
  using speech = await startSpeechServer();
  using telegram = await startTelegram();
  await using tandem = await startTandem();
  await tandem.api("POST", SPEECH, speech.config);
  const { bot, owner } = await addBot({ tandem, telegram });
  const options = ["Tea", "Coffee"].map((label) => ({ label, description: label }));
  const ASK = `TOOL AskUserQuestion ${JSON.stringify({ questions: [{ question: "Which?", header: "Drink", options, multiSelect: false }] })}`;
  owner.write(ASK);
  await arrival(owner, /Which\?/);
  owner.write({ voice: bot.file("just water") });
  await shows(owner, expect.stringContaining("Which?"), expect.stringMatching(/^result: .*just water/));

  // With another file it is a message of its own, since an answer could not carry that.
  await tandem.send("assistant", ASK);
  await poll(async () => (await tandem.api("GET", "/api/approvals")).approvals).toHaveLength(1);
  const { files } = spoken("see the list");
  const id = await tandem.send("assistant", { text: "", files: [...files, { name: "list.txt", base64: btoa("tea") }] });
  await poll(async () => (await tandem.api("GET", `/api/messages/${id}`)).message.text).toContain("see the list");
  const [question] = (await tandem.api("GET", "/api/approvals")).approvals;
  await tandem.send("assistant", `/deny ${question.id}`);
  expect((await tandem.outcome(id)).replies[0].text).toContain("see the list");
  expect(tandem.model.calls.at(-1).json).toContain("list.txt");
});

slowTest("real speech recognition hears a recording from a chat", async () => {
  using speech = await startSpeechServer(recognise);
  using telegram = await startTelegram();
  await using tandem = await startTandem();
  await tandem.api("POST", SPEECH, speech.config);
  const { bot, owner } = await addBot({ tandem, telegram });
  owner.write({ voice: bot.file(await realRecording()) });
  await shows(owner, "echo: [Voice note] go forward ten meters");
});

slowTest("an attached session gets a message only after the voice note that came before it", async () => {
  using speech = await startSpeechServer();
  const tandem = await fresh({ agents: [{ name: "desk", backend: "attached" }] });
  await tandem.api("POST", SPEECH, speech.config);
  const hearing = Promise.withResolvers();
  speech.intercept = () => hearing.promise;
  await tandem.send("desk", spoken("book the room"));
  await tandem.send("desk", "do that now");
  const offers = () => tandem.sql("select text_json from offers join messages on id = message_id order by offers.seq");
  expect(offers()).toEqual([]);
  hearing.resolve();
  await poll(offers).toEqual([{ text_json: '"[Voice note] book the room"' }, { text_json: '"do that now"' }]);
});
