import { expect, test } from "vitest";
import { clockOf, DAY, FAKE_CLOCK, MINUTE } from "./support/clock.ts";
import { addMember } from "./support/people.ts";
import { poll } from "./support/poll.ts";
import { signIn, startPushService } from "./support/push.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import { addBot, arrival } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

const question = {
  question: "Which?",
  header: "Drink",
  multiSelect: false,
  options: ["Tea", "Coffee"].map((label) => ({ label, description: label })),
};
const ASK = `TOOL AskUserQuestion ${JSON.stringify({ questions: [question] })}`;

async function start(options = {}) {
  await using owned = new AsyncDisposableStack();
  const service = owned.use(await startPushService());
  const telegram = owned.use(await startTelegram());
  const tandem = owned.use(
    await startTandem({
      ...options,
      agents: [{ name: "careful", permissions: "ask" }],
      env: { TANDEM_PUSH_URL: service.url },
    }),
  );
  const app = await signIn(tandem);
  owned.defer(() => expect([service.violations, telegram.violations]).toEqual([[], []]));
  const resources = owned.move();
  return {
    ...{ tandem, telegram, app },
    write: (channel, text, more) => app("POST", `/api/channels/${channel}/send`, { text, ...more }),
    async subscribe() {
      const browser = service.subscribe((await app("GET", "/api/push")).publicKey);
      expect(await app("PUT", "/api/push", browser.subscription)).toEqual({ ok: true });
      return browser;
    },
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

test("an unread answer, request, failure or hold is pushed, and a program's answer is not", async () => {
  await using setup = await start();
  const { tandem, app, write, subscribe } = setup;
  const phone = await subscribe();
  await tandem.ask("assistant", "from a script");
  expect(await app("GET", "/api/unread")).toEqual({ unread: [] });

  const { threadId } = await write("assistant", "😀".repeat(2000), { newThread: true });
  await write("careful", "RUN touch made");
  await tandem.outcome((await write("assistant", "FAIL filter")).id);
  await poll(() => phone.pushes.map(({ title, path }) => [title.slice(0, 36), path]).sort()).toEqual([
    ["A message to assistant got no answer", "chat/assistant"],
    [expect.stringMatching(/^assistant: 😀/), `chat/assistant?thread=${threadId}`],
    ["careful asks to use Bash", "chat/careful"],
  ]);
  await tandem.settings({ dailyBudgetUsd: 0 });
  await write("assistant", "too dear");
  await poll(() => phone.pushes[3]).toMatchObject({ title: "Messages to assistant are held", unread: 3 });
  expect(JSON.stringify(phone.pushes)).not.toContain("`tandem");
});

slowTest(
  "only its reader can mark a thread as read, a busy service is tried again, and a sign-out ends the pushes",
  async () => {
    await using setup = await start();
    const { tandem, app, write, subscribe } = setup;
    const phone = await subscribe();
    await app("DELETE", "/api/push");
    await tandem.outcome((await write("assistant", "seen")).id);
    const { unread } = await app("GET", "/api/unread");
    const ada = await addMember(tandem, "ada");
    await ada.api("POST", "/api/unread/clear", { ids: [unread[0].id] });
    expect([await ada.api("GET", "/api/unread"), await app("GET", "/api/unread")]).toEqual([
      { unread: [] },
      { unread },
    ]);
    await app("POST", "/api/unread/clear", { ids: [unread[0].id] });
    expect(await app("GET", "/api/unread")).toEqual({ unread: [] });

    await app("PUT", "/api/push", phone.subscription);
    phone.statuses.push(503);
    await write("assistant", "missed");
    await poll(() => phone.pushes).toMatchObject([{ title: "assistant", body: "echo: missed" }]);

    const elsewhere = await app("PUT", "/api/push", { ...phone.subscription, endpoint: `${tandem.model.url}/push` });
    expect(elsewhere.error).toMatch(/does not know the push service/);
    expect((await ada.request("PUT", "/api/push", phone.subscription)).body.error).toMatch(/Only a signed-in browser/);
    await app("DELETE", "/api/session");
    expect(tandem.sql("select endpoint from push_subscriptions")).toEqual([]);
  },
);

slowTest("a question that was seen and left open is pushed two minutes later", async () => {
  // A cluster's work is woken by PostgreSQL's clock, which a test cannot move.
  await using setup = await start({ ...FAKE_CLOCK, database: "sqlite" });
  const { tandem, app, write, subscribe } = setup;
  const phone = await subscribe();
  await write("careful", ASK);
  await poll(async () => (await app("GET", "/api/unread")).unread).toHaveLength(1);
  await app("POST", "/api/unread/clear", {});
  await poll(() =>
    tandem.sql("select lane from work where lane like 'alert:%' and payload_json like '%isReminder%'"),
  ).toHaveLength(1);
  expect(phone.pushes).toEqual([]);
  await clockOf(tandem).pass(2 * MINUTE);
  await poll(() => phone.pushes).toMatchObject([{ body: expect.stringContaining("Which?"), path: "chat/careful" }]);
});

slowTest("a sign-in lasts while it is used, and ends 30 days after that", async () => {
  await using setup = await start(FAKE_CLOCK);
  const [clock, signedIn] = [clockOf(setup.tandem), []];
  for (const days of [20, 20, 20, 31]) {
    await clock.pass(days * DAY);
    signedIn.push((await setup.app("GET", "/api/session")).signedIn);
  }
  expect(signedIn).toEqual([true, true, true, false]);
});

slowTest(
  "without push, a request from the web chat is answered in the chat app, whose agent is told nothing",
  async () => {
    await using setup = await start();
    const { tandem, write, subscribe } = setup;
    const { owner } = await addBot(setup);
    owner.write("hello");
    await arrival(owner, /echo: hello/);
    (await subscribe()).statuses.push(410);

    const { id } = await write("careful", "RUN touch made && echo $((6 * 7))");
    owner.press(await arrival(owner, /careful wants to use Bash/), "Allow");
    expect((await tandem.outcome(id)).replies[0].text).toBe("result: 42");
    await arrival(owner, /^careful has answered you in the web chat\.$/);
    expect(owner.messages().flatMap((one) => one.reply_markup?.inline_keyboard ?? [])).toEqual([]);

    const asking = await write("careful", ASK);
    await arrival(owner, /Which\?/);
    await poll(() => tandem.sql("select lane from work where lane like 'chat:%'")).toEqual([]);
    owner.write("something else");
    await arrival(owner, /echo: something else/);
    owner.write("2");
    expect((await tandem.outcome(asking.id)).replies[0].text).toContain("Coffee");
    expect(await tandem.messages("careful")).toContainEqual(
      expect.objectContaining({ direction: "inbound", text: "2" }),
    );
    owner.write("again");
    await arrival(owner, /echo: again/);
    expect(tandem.model.calls.at(-1).json).not.toContain("touch made");
  },
);

slowTest(
  "a webhook's answer is pushed, and a message that has waited is no verdict and goes as nobody else's",
  async () => {
    await using setup = await start();
    const { tandem, app, write, subscribe } = setup;
    const phone = await subscribe();
    const secret = "a-made-up-secret-of-some-length";
    await tandem.api("POST", "/api/channels", {
      name: "ci",
      transport: "webhook",
      config: { agent: "assistant", secret },
    });
    await tandem.api("POST", "/hooks/ci/", { build: "red" }, secret);
    await poll(() => phone.pushes).toMatchObject([{ path: expect.stringMatching(/^chat\/ci/) }]);

    const waiting = async () => (await app("GET", "/api/approvals")).approvals;
    for (const [asking, late] of [
      ["RUN touch made", "/allow"],
      [ASK, "also check the weather"],
    ]) {
      const { threadId } = await write("careful", asking, { newThread: true });
      await poll(waiting).toContainEqual(expect.objectContaining({ threadId }));
      await write("careful", late, { threadId, ageMs: 600_000 });
    }
    expect(await waiting()).toHaveLength(2);
    expect(await write("assistant", "not mine", { writer: "ada-123456" })).toMatchObject({ code: "unauthorized" });
  },
);
