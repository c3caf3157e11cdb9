import { expect, test } from "vitest";
import { answer, bash, say } from "../../src/demo/moves.ts";
import { poll } from "../support/poll.ts";
import { slowTest } from "../support/slow-test.ts";
import { arrival, shareTelegram, shows } from "../support/telegram/rig.ts";
import { Refusal, tappableCommands } from "../support/telegram/strictness.ts";

const rig = shareTelegram();
const UNFINISHED = "\n\n(Unfinished: the turn ended here.)";
const foldOf = ({ text, entities }) =>
  entities.flatMap(({ type, offset, length }) =>
    type === "expandable_blockquote" ? text.slice(offset, offset + length) : [],
  )[0];

/** Has the model answer these words with each note and a tool call, and with its final text once `isReady`. */
function script(words, notes, final, isReady = () => true) {
  const before = rig.tandem.model.direct;
  const finish = () => (isReady() ? say(final) : { kind: "wait", ms: 100, next: finish });
  let calls = 0;
  rig.tandem.model.direct = (call) => {
    if (call.text !== words) return before?.(call);
    const blocks = [notes].flat().flatMap((text) => [{ text }, bash("true")]);
    return calls++ % 2 === 0 ? answer(blocks) : finish();
  };
}

slowTest.concurrent(
  "a draft and its stop button outlast a silent tool call, and a stop leaves what was said",
  async () => {
    const drafts = ["", "Looking.\n\nStill looking."];
    const steps = ["RUN sleep 300", "SAY Looking. | RUN true | SAY Still looking. | RUN sleep 300"];
    const outlasts = async (text, at) => {
      const { bot, owner } = await rig.addBot();
      owner.write(`STEPS ${steps[at]}`);
      await poll(() => owner.draft()?.text).toBe(text);
      const first = owner.draft();
      await poll(() => owner.draft().at).toBeGreaterThan(first.at);
      expect(owner.draft()).toMatchObject({ text, draft_id: first.draft_id });
      owner.pressStop();
      await poll(() => owner.texts().sort()).toEqual([...(text ? [text + UNFINISHED] : []), "Stopped."]);
      expect(bot.callsOf("sendMessageDraft").every(({ can_stop }) => can_stop)).toBe(true);
    };
    await Promise.all(drafts.map(outlasts));
  },
);

slowTest.concurrent("when a draft is told to wait, previews do and the answer does not", async () => {
  const { bot, owner } = await rig.addBot();
  bot.intercept = ({ method }) => {
    if (method === "sendMessageDraft") throw new Refusal(429, "Too Many Requests", { retry_after: 300 });
  };
  const isLongRefused = () =>
    bot.calls.some(({ method, at }) => method === "sendMessageDraft" && Date.now() - at > 2000);
  script("which train?", "Take the 07:42.", "Saved.", isLongRefused);
  owner.write("which train?");
  await shows(owner, "Take the 07:42.\n\nSaved.");
  expect(foldOf(owner.messages()[0])).toBeUndefined();
  expect(bot.callsOf("sendMessageDraft")).toHaveLength(1);
});

slowTest.concurrent(
  "long notes fold over several messages, and come as plain text if Telegram refuses the fold",
  async () => {
    const { bot, owner } = await rig.addBot();
    const notes = Array.from({ length: 30 }, (_, at) => `Note ${at}: ${"checking ".repeat(15)}now.`);
    const said = [notes.join("\n\n"), "> a quote with /allow", "```sh\nls\n```"];
    const final = "The early train is the better one, since it needs no change. ".repeat(3).trim();
    script("long notes", said, final);
    const folded = [...notes, "a quote with /allow", "ls"].join("\n\n");

    owner.write("long notes");
    await poll(() => owner.texts().join("\n\n")).toBe(`${folded}\n\n${final}`);
    expect(owner.messages().map(foldOf).join("\n\n")).toBe(folded);
    expect(owner.messages()).toHaveLength(2);

    bot.intercept = ({ args }) => {
      if (args.entities?.length > 0) throw new Refusal(400, "Bad Request: can't parse entities");
    };
    owner.write("long notes");
    await poll(() => owner.texts().slice(2).join("\n\n").replace("\u200A", "")).toBe(`${folded}\n\n${final}`);
    expect(owner.messages().flatMap(tappableCommands)).toEqual([]);
  },
);

test.concurrent("while a subagent works, another message is answered, and no preview repeats a reply", async () => {
  const { bot, owner } = await rig.addBot();
  const repeats = [];
  bot.intercept = ({ method, args }) => {
    if (method === "sendMessageDraft") repeats.push(...owner.texts().filter((text) => args.text.includes(text)));
  };
  owner.write("STEPS AGENT SLEEP 300000 | SAY I will report back.");
  await shows(owner, "I will report back.");
  script("and meanwhile?", "Meanwhile.", "Done.", () => owner.draft()?.text === "Meanwhile.");
  owner.write("and meanwhile?");
  await shows(owner, "I will report back.", "Meanwhile.\n\nDone.");
  await poll(() => owner.draft()?.text).toBe("");
  owner.pressStop();
  await arrival(owner, /Stopped/);
  expect(repeats).toEqual([]);
});

slowTest.concurrent("the model has seen a job's post when a person asks about it", async () => {
  const { tandem } = rig;
  const { bot, owner, name } = await rig.addBot();
  const flats = "Flats: Elm Road, Mill Lane, Quay Street";
  const job = { id: "flats", channel: "assistant", message: `SAY ${flats}`, schedule: { cron: "0 0 1 1 *" } };
  await tandem.api("POST", "/api/jobs", { ...job, deliverTo: name });
  await tandem.api("POST", "/api/jobs/flats/run");
  await shows(owner, flats);
  owner.write("More on the second one");
  await arrival(owner, /More on the second one/);
  expect(tandem.model.callsFor("More on the second one")[0].json).toContain(flats);

  owner.write({ text: "And these?", reply_to_message: owner.messages()[0] });
  await arrival(owner, /And these/);
  expect(tandem.model.callsFor("And these?")[0].json).toContain(`you (@${bot.me.username})`);
});

test.concurrent("a question comes after its explanation, and a reply to something else is not its answer", async () => {
  const { owner } = await rig.addBot();
  owner.write("SAY Three flats.");
  const flats = await arrival(owner, /Three flats/);
  const options = ["10", "50", "100"].map((label) => ({ label, description: "" }));
  const questions = [{ question: "How many?", header: "Count", multiSelect: false, options }];
  owner.write(`STEPS SAY Fifty fit in the hall. | TOOL AskUserQuestion ${JSON.stringify({ questions })} | SAY Booked.`);
  await arrival(owner, /How many\?/);
  expect(owner.texts()[1]).toBe("Fifty fit in the hall.");

  owner.write({ text: "More on the second flat", reply_to_message: flats });
  await arrival(owner, /has a question open/);
  owner.write("3");
  await arrival(owner, /echo: More on the second flat/);
  expect(owner.texts().slice(-2)).toEqual(["Booked.", "echo: More on the second flat"]);
  expect(rig.tandem.model.callsFor("More on the second flat")[0].json).toContain('How many?\\"=\\"3\\"');
});
