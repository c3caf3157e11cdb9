import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { answer, bash, say } from "../../src/demo/moves.ts";
import * as discord from "../support/discord.ts";
import { startForge } from "../support/forge.ts";
import { ASK_TEST_DNS } from "../support/mail/dns.ts";
import { PASSWORD, startDovecot } from "../support/mail/dovecot.ts";
import * as mail from "../support/mail/mailbox.ts";
import { poll } from "../support/poll.ts";
import * as slack from "../support/slack.ts";
import { startSpeechServer } from "../support/speech.ts";
import { startTandem } from "../support/tandem.ts";

// Each transport with the whole daemon and a real agent behind it.

const CAREFUL = { name: "careful", permissions: "ask" };
const options = ["Tea", "Coffee"].map((label) => ({ label, description: label }));
const QUESTION = `TOOL AskUserQuestion ${JSON.stringify({ questions: [{ question: "Which?", header: "Drink", options, multiSelect: false }] })}`;

async function arrival(chat, pattern) {
  const find = () => chat.seen().findLast(({ text }) => pattern.test(text));
  await poll(find).toBeDefined();
  return find();
}

describe.each([
  {
    kind: "slack",
    ids: slack,
    start: slack.startSlack,
    secrets: ({ botToken, appToken }) => [botToken, appToken],
    threadOf: (service, user, { ts }) => service.chat(user, slack.TEAM, ts),
    isListening: (service) => service.isDrained(),
    stop: "!stop",
  },
  {
    kind: "discord",
    ids: discord,
    start: discord.startDiscord,
    secrets: ({ token }) => [token],
    threadOf: (service, user, { id }) => service.chat(user, id),
    isListening: (service) => service.isConnected(),
    stop: "/stop",
  },
])("on $kind", ({ kind, ids: { OWNER, FRIEND, TEAM }, start, secrets, threadOf, isListening, stop }) => {
  test("an owner adds the bot, pairs, and has approvals, questions, previews, commands, files and voice", async () => {
    using service = await start();
    using speech = await startSpeechServer();
    await using tandem = await startTandem({ agents: [CAREFUL] });
    const add = [
      "channel",
      "add",
      "bot",
      "--transport",
      kind,
      "--agent",
      "careful",
      "--api-url",
      service.config().apiUrl,
    ];
    const added = await tandem.cli(add, secrets(service).join("\n"));
    expect(added.stdout + added.stderr).toMatch(/https:\/\/(api\.slack\.com\/apps|discord\.com\/oauth2)/);
    await poll(() => isListening(service)).toBe(true);

    async function pair(chat, welcomedIn = chat) {
      const [, code] = /`(\w{6})`/.exec((await arrival(chat, /pairing code/)).text);
      expect(await tandem.cli(["channel", "pair", "bot", code])).toMatchObject({ code: 0 });
      await arrival(welcomedIn, /is paired|are paired/);
    }
    const owner = service.chat(OWNER);
    owner.write("hello");
    await pair(owner);
    expect(tandem.model.calls).toEqual([]);

    owner.write("DRIP 1000 200");
    await arrival(owner, /^w0 /);
    owner.write(stop);
    await arrival(owner, /Unfinished/);
    await poll(() => owner.texts().filter((text) => text.startsWith("w0"))).toHaveLength(1);

    owner.write(QUESTION);
    owner.press(await arrival(owner, /Which\?/), "Coffee");
    await arrival(owner, /^result: .*Coffee/);
    owner.write(QUESTION);
    await poll(() => owner.seen().at(-1).asks).toBe(true);
    owner.write("water");
    await arrival(owner, /^result: .*water/);
    await poll(() => owner.seen().filter(({ asks }) => asks)).toEqual([]);

    await tandem.api("POST", "/api/credentials/speech", speech.config);
    owner.write("", service.withFile("clip.webm", "good morning", "audio/webm"));
    await arrival(owner, /^echo: \[Voice note\] good morning$/);

    const team = service.chat(OWNER, TEAM);
    await pair(threadOf(service, OWNER, team.write("@tandem hello")), team);
    const first = team.write("@tandem RUN touch made && echo done");
    const thread = threadOf(service, OWNER, first);
    const asked = await arrival(thread, /wants to use Bash/);
    threadOf(service, FRIEND, first).press(asked, "Allow");
    await poll(() => service.asides).toHaveLength(1);
    thread.press(asked, "Allow");
    await arrival(thread, /^result: done$/);

    expect([...service.violations, ...service.pings]).toEqual([]);
    for (const secret of secrets(service)) expect(tandem.output()).not.toContain(secret);
  });
});

test("by mail, an owner is answered in the thread, allows a command, and answers a question", async () => {
  await using dovecot = await startDovecot();
  await using mailbox = await mail.startMailbox(dovecot);
  await using tandem = await startTandem({ agents: [CAREFUL], nodeArgs: ASK_TEST_DNS });
  const flags = ["address", "imap", "smtp"].flatMap((name) => [`--${name}`, mailbox.config[name]]);
  const added = await tandem.cli(
    ["channel", "add", "mail", "--transport", "email", "--agent", "careful", ...flags],
    PASSWORD,
  );
  expect(added.stderr).toContain("tandem channel allow mail YOUR_ADDRESS");
  await poll(async () => (await tandem.cli(["channel", "status", "mail"])).stdout).toContain("is listening");
  await mailbox.write({ text: "too early" });
  await poll(async () => (await tandem.cli(["channel", "deliveries", "mail"])).stdout).toMatch(
    /owner@home\.test +refused +Its sender has not been let in/,
  );
  await tandem.cli(["channel", "allow", "mail", mail.OWNER.toUpperCase()]);

  async function next(pattern) {
    await poll(() => mailbox.sent.at(-1)?.text).toMatch(pattern);
    return mailbox.sent.at(-1);
  }
  await mailbox.write({
    subject: "Grüße",
    messageId: "<first@home.test>",
    text: "RUN touch made && echo done",
    replyTo: mail.STRANGER,
    cc: mail.STRANGER,
  });
  const asked = await next(/wants to use Bash/);
  expect(asked.text).toMatch(/This lapses at \d+ \w+ \d{4}, \d\d:\d\d UTC/);
  await mailbox.reply(asked, `${/\/allow \w+/.exec(asked.text)}\n\nSent from my phone`);
  await poll(mailbox.texts).toContain("result: done");
  await mailbox.reply(mailbox.sent.at(-1), QUESTION);
  await mailbox.reply(await next(/Which\?/), "2");
  await next(/^result: .*Coffee/);

  for (const { subject, references, recipients, headers } of mailbox.sent) {
    expect([subject, references.split(" ")[0], recipients]).toEqual(["Re: Grüße", "<first@home.test>", [mail.OWNER]]);
    expect(headers).toContainEqual(expect.objectContaining({ key: "auto-submitted", value: "auto-replied" }));
  }
  expect((await tandem.api("GET", "/api/threads?channel=mail")).threads).toMatchObject([
    { title: "Grüße", audience: "owner" },
  ]);
  expect(tandem.output()).not.toContain(PASSWORD);
  // The agent has been through all that was quoted.
  expect(tandem.model.calls.at(-1).json).not.toContain("> result: done");
});

test("a webhook's body is no verdict, its answer follows `deliverTo`, and each hook has its own deliveries", async () => {
  await using tandem = await startTandem({ agents: [CAREFUL, { name: "reader" }] });
  const hooks = await Array.fromAsync(["one", "two"], async (name) => {
    const flags = ["--transport", "webhook", "--agent", "careful", "--prompt", "Sum it up.", "--deliver-to", "reader"];
    const [, url, secret] = /Address: (\S+)\n.*: (\w+)\n/.exec(
      (await tandem.cli(["channel", "add", name, ...flags])).stdout,
    );
    return async function deliver(body, id = randomUUID()) {
      // A tunnel passes on its own name.
      const headers = { authorization: `Bearer ${secret}`, "idempotency-key": id, host: "tunnel.example" };
      expect((await once(request(url, { method: "POST", headers }).end(body), "response"))[0].resume().statusCode).toBe(
        202,
      );
    };
  });
  const deliveriesOf = async (name) => (await tandem.api("GET", `/api/channels/${name}/deliveries`)).deliveries;

  tandem.model.play(answer([bash("touch made")]), say("Done."));
  await hooks[0]("first", "d1");
  const pending = async () => (await tandem.api("GET", "/api/approvals")).approvals;
  await poll(pending).toMatchObject([{ channel: "reader" }]);
  const [{ id }] = await pending();
  await hooks[0](`/allow ${id}`);
  await hooks[0]("first", "d1");
  await poll(() => deliveriesOf("one")).toMatchObject([
    { outcome: "repeat" },
    { outcome: "taken", message: { state: "queued" } },
    { outcome: "taken", message: { state: "running" } },
  ]);
  expect(await pending()).toHaveLength(1);
  await tandem.ask("reader", `/allow ${id}`);
  await tandem.idle();

  const { noteId } = (await tandem.api("GET", "/api/agent-defs")).defs.find(({ name }) => name === "reader");
  await tandem.api("PATCH", `/api/agent-defs/${noteId}`, { metadata: { name: "editor" } });
  await hooks[1]("first", "d1");
  await poll(() => tandem.replies("editor")).toEqual([
    "Done.",
    ...["/allow", "first"].map((data) => expect.stringMatching(`^echo: Sum it up[^]*${data}`)),
  ]);

  await tandem.cli(["channel", "add", "two", "--deliver-to", ""]);
  await hooks[1]("second");
  await poll(() => tandem.replies("two")).toHaveLength(1);
  await tandem.idle();
  expect((await tandem.cli(["channel", "add", "two", "--watch", "INBOX"])).stderr).toContain("takes no --watch");
  expect((await tandem.cli(["channel", "add", "two", "--agent", ""])).stdout).toContain("an attached session");
});

test("a real Gitea's hook starts a turn", async () => {
  await using forge = await startForge();
  await using tandem = await startTandem();
  const secret = randomUUID();
  await tandem.api("POST", "/api/channels", {
    name: "forge",
    transport: "webhook",
    config: { agent: "assistant", secret, events: ["issues.opened"] },
  });
  await forge.createRepository("site");
  for (const [content_type, its] of [
    ["form", secret],
    ["json", "not the secret"],
  ]) {
    const config = { url: `${tandem.url}/hooks/forge`, content_type, secret: its };
    await forge.post("site/hooks", { type: "gitea", active: true, events: ["issues"], config });
  }
  await forge.post("site/issues", { title: "The roof leaks" });
  await poll(() => tandem.replies("forge")).toEqual([
    expect.stringMatching(/Event: issues\.opened.*"title": "The roof leaks"/s),
  ]);
  const outcomes = async () =>
    (await tandem.api("GET", "/api/channels/forge/deliveries")).deliveries.map(({ outcome }) => outcome).sort();
  await poll(outcomes).toEqual(["refused", "taken"]);
});
