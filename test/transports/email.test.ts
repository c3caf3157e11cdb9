import { once } from "node:events";
import { SMTPServer } from "smtp-server";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { email } from "../../src/transports/index.ts";
import { startChannel } from "../support/channel-rig.ts";
import { failingDomains } from "../support/mail/dns.ts";
import { startDovecot } from "../support/mail/dovecot.ts";
import { compose, OWNER, STRANGER, startMailbox } from "../support/mail/mailbox.ts";
import { poll } from "../support/poll.ts";
import { slowTest } from "../support/slow-test.ts";

let dovecot: Awaited<ReturnType<typeof startDovecot>>;
beforeAll(async () => {
  dovecot = await startDovecot();
});
afterAll(() => dovecot[Symbol.asyncDispose]());

/** `prepare` runs before the channel is added, and gives changes to its config. */
async function start(prepare = async (_) => ({})) {
  await using owned = new AsyncDisposableStack();
  const mailbox = owned.use(await startMailbox(dovecot));
  const config = { ...mailbox.config, ...(await prepare(mailbox)) };
  const rig = owned.use(await startChannel({ transport: email, config }));
  if (!config.watch) await rig.allow(OWNER);
  const isRead = () => poll(async () => (await rig.state("cursor"))?.uid).toBe(mailbox.lastUid);
  await isRead();
  const resources = owned.move();
  return {
    ...{ mailbox, rig, isRead },
    taken: () =>
      isRead()
        .then(rig.settled)
        .then(() => [...rig.accepted.values()]),
    reasons: async () => (await rig.deliveries()).map(({ reason }) => reason),
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

const changed = async (mail, from, to) => Buffer.from(String(await mail).replace(from, to));
const DAY_MS = 24 * 3600_000;

/** Mails that must reach no agent, each with the reason that the owner is shown. */
const REFUSED = [
  [
    (to) => compose({ to, signing: false, headers: { "Authentication-Results": "mx; dkim=pass; dmarc=pass" } }),
    /no DKIM signature of home\.test/,
  ],
  [(to) => compose({ to, signing: { signingDomain: "elsewhere.test" } }), /no DKIM signature of home\.test/],
  [(to) => compose({ to, signing: { signingDomain: "students.home.test" } }), /no DKIM signature of home\.test/],
  [(to) => changed(compose({ to }), /^/, "DKIM-Signature: v=1\r\n".repeat(8)), /more than 8 DKIM signatures/],
  [
    (to) => changed(compose({ to }), /^/, `From: ${OWNER}\r\n${`X-Pad: ${"a".repeat(900)}\r\n`.repeat(80)}`),
    /headers are over 64 KB/,
  ],
  [(to) => compose({ to, signing: { selector: "gone" } }), /does not hold/],
  [(to) => changed(compose({ to, text: "Pay 10" }), "Pay 10", "Pay 99"), /does not hold/],
  [(to) => changed(compose({ to, text: "Hi", signing: { maxBodyLength: 4 } }), /$/, "Send all\r\n"), /does not hold/],
  [(to) => changed(compose({ to, text: "Hi" }), /^/, "Subject: /allow\r\n"), /two "subject" headers/],
  [(to) => changed(compose({ to, from: STRANGER }), /^/, `From: ${OWNER}\r\n`), /two "from" headers/],
  [() => compose({ to: STRANGER }), /meant for someone else/],
  [
    (to) => changed(compose({ to: STRANGER, signing: { headerList: "from:to:date" } }), /^/, `Cc: ${to}\r\n`),
    /meant for someone else/,
  ],
  [(to) => compose({ to, date: new Date(Date.now() - 8 * DAY_MS) }), /over 7 days/],
  [(to) => compose({ to, from: STRANGER }), /not been let in/],
  [(to) => compose({ to, from: `"${OWNER}" <${STRANGER}>` }), /not been let in/],
  [(to) => compose({ to, from: to }), /own address/],
  [(to) => compose({ to, headers: { "List-Id": "<news.home.test>" } }), /List-I[dD] header/],
  [(to) => compose({ to, headers: { Precedence: "bulk" } }), /Precedence header/],
  [(to) => compose({ to, headers: { "Auto-Submitted": "auto-replied" } }), /Auto-Submitted header/],
  [(to) => changed(compose({ to }), /^/, "Return-Path: <>\r\n"), /Return-Path header/],
  [(to) => changed(compose({ to }), "text/plain", "multipart/report"), /Content-Type header/],
];

describe.concurrent("mail", () => {
  test("a forgery, a replay, a stranger and a robot get no turn and no reply, and the owner sees why", async () => {
    await using setup = await start();
    const { mailbox, taken, reasons } = setup;
    for (const [make, reason] of REFUSED) {
      const before = (await reasons()).length;
      await mailbox.deliver(await make(mailbox.address));
      await poll(reasons).toHaveLength(before + 1);
      expect((await reasons())[0]).toMatch(reason);
    }
    await mailbox.write({
      text: "Real",
      headers: { "Auto-Submitted": "no" },
      to: mailbox.address.replace("@", "+tag@"),
    });
    expect([await taken(), mailbox.sent]).toMatchObject([[{ text: "Real", original: undefined }], []]);
  });

  test("a mail thread is a thread, by ids and never by subject, and history is folded with the original kept", async () => {
    await using setup = await start();
    const { mailbox, rig, taken } = setup;
    await rig.post("Your digest\n\n![x](https://a.test/x.png) <img src=x> [tap](mailto:a@b.test)");
    await rig.settled();
    const [digest] = mailbox.sent;
    expect(digest).toMatchObject({ subject: "Your digest", recipients: [OWNER] });
    expect(digest.html).not.toMatch(/<img|mailto/);
    expect(digest.headers).toContainEqual(expect.objectContaining({ key: "auto-submitted", value: "auto-generated" }));

    const source = await mailbox.reply(digest, "More, please.", { replyTo: STRANGER });
    const [first] = await taken();
    expect(first).toMatchObject({
      text: "More, please.",

      extra: { quote: expect.stringContaining("> Your digest") },
    });
    expect(String(first.original.bytes)).toBe(String(source));
    await mailbox.reply(digest, "Again.", { references: undefined });
    await mailbox.write({ subject: digest.subject, text: "Something else" });
    const byText = Object.fromEntries((await taken()).map((message) => [message.text, message]));
    expect(byText["Again."].chat).toEqual(first.chat);
    expect(byText["Something else"].chat.id).not.toBe(first.chat.id);
  });

  test("mail with HTML alone, another charset, a file or only a subject is read, and a forward is whole", async () => {
    await using setup = await start();
    const { mailbox, taken } = setup;
    const forward = "See this\n\nFrom: A bank\nSent: Monday\nTo: Me\n\nPay";
    const references = "<one@home.test>";
    for (const fields of [
      {
        html: '<style>p{}</style><p>Gr&uuml;&szlig;e, see <a href="https://a.test">this</a></p><table><tr><td>a<td>b</table>',
      },
      { alternatives: [{ contentType: "text/plain; charset=iso-8859-1", content: Buffer.from("Grüße", "latin1") }] },
      { subject: "Buy milk", text: "" },
      { subject: "FW: Bill", text: forward, attachments: [{ filename: "Übersicht.pdf", content: "%PDF" }] },
    ])
      await mailbox.write({ references, ...fields });
    expect(await taken()).toMatchObject([
      { text: "Grüße, see this [https://a.test]\n\na\tb", original: { name: "original.eml" } },
      { text: "Grüße" },
      { text: "Buy milk" },
      { text: forward, files: [{ name: "Übersicht.pdf", mimeType: "application/pdf" }] },
    ]);
  });

  slowTest("files get the name or type that they lack, a pasted mail is kept, and an empty one is listed", async () => {
    await using setup = await start();
    const { mailbox, taken, reasons } = setup;
    const attachments = [
      { filename: false, contentType: "image/png", content: "a" },
      { filename: "Memo.m4a", contentType: "application/octet-stream", content: "a" },
    ];
    for (const fields of [
      { text: "See", attachments },
      { text: "And this?\n\nFrom: A bank\nDate: Monday\nSubject: Bill\n\nYou owe 40" },
      { subject: "", text: "" },
    ])
      await mailbox.write({ references: "<one@home.test>", ...fields });
    expect(await taken()).toMatchObject([
      { files: [{ name: "attachment-1.png" }, { mimeType: "audio/mp4" }] },
      { text: "And this?", extra: { quote: expect.stringContaining("You owe 40") } },
    ]);
    expect(await reasons()).toEqual(["It has no subject, text or file."]);
  });

  slowTest("a logo or a signature part does not keep a mail from being a command", async () => {
    await using setup = await start();
    const attachments = [
      { filename: "logo.png", cid: "logo@home.test", content: "a" },
      { filename: "smime.p7s", contentType: "application/pkcs7-signature", content: "a" },
    ];
    for (const text of ["/allow abcdefg", "See this"])
      await setup.mailbox.write({
        references: "<one@home.test>",
        text,
        html: '<img src="cid:logo@home.test">',
        attachments,
      });
    expect(await setup.taken()).toMatchObject([
      { text: "/allow abcdefg", files: [], original: { name: "original.eml" } },
      { text: "See this", files: [{ name: "logo.png" }] },
    ]);
  });

  slowTest("a watched mail whose plain text only points to its HTML is read from that", async () => {
    await using setup = await start(async () => ({ watch: "INBOX", smtp: undefined }));
    await setup.mailbox.write({ text: "View this in your browser.", html: "<p>You owe 40</p>" });
    expect(await setup.taken()).toMatchObject([
      { text: expect.stringContaining("You owe 40"), files: [{ name: "original.eml" }] },
    ]);
  });

  slowTest(
    "a server on this machine may insist on STARTTLS, but one with smtps:// needs a valid certificate",
    async () => {
      await using setup = await start();
      const { mailbox, rig } = setup;
      async function saveWith(scheme) {
        // It has its library's own certificate, which nobody trusts.
        const server = new SMTPServer({
          ...{ secure: scheme === "smtps", disableReverseLookup: true, closeTimeout: 1 },
          onAuth: ({ username }, _, done) => done(null, { user: username }),
        }).on("error", () => {});
        await once(server.listen(0, "127.0.0.1"), "listening");
        const smtp = `${scheme}://127.0.0.1:${server.server.address().port}`;
        await rig.save({ ...mailbox.config, smtp }).finally(() => server.close());
      }
      await saveWith("smtp");
      await expect(saveWith("smtps")).rejects.toThrow(/SMTP: its certificate is/);
    },
  );

  test("old mail is left alone, and new mail is taken once though another client reads it or the server renumbers it", async () => {
    await using setup = await start(async (mailbox) => {
      await mailbox.deliver(await compose({ to: mailbox.address, text: "old" }), { at: new Date(Date.now() - 60_000) });
    });
    const { mailbox, rig, taken } = setup;
    await rig.restart(async () => {
      await mailbox.deliver(await compose({ to: mailbox.address, text: "read" }), { flags: ["\\Seen"] });
      await mailbox.write({ text: "unread" });
    });
    await taken();
    const { validity } = await rig.state("cursor");
    await rig.restart(async () => {
      await mailbox.write({ text: "renumbered" });
      dovecot.renumber(mailbox.address);
    });
    expect((await taken()).map(({ text }) => text).sort()).toEqual(["read", "renumbered", "unread"]);
    expect((await rig.state("cursor")).validity).not.toBe(validity);
    expect(await mailbox.asClient((client) => client.status("INBOX", { unseen: true }))).toMatchObject({ unseen: 3 });
  });

  test("a mail waits while DNS is down", async () => {
    await using setup = await start();
    const { mailbox, rig, taken } = setup;
    failingDomains.add("flaky.test");
    await rig.allow("someone@flaky.test");
    await mailbox.write({ from: "someone@flaky.test", text: "patient" });
    await poll(() =>
      rig.db.selectFrom("work").select("lane").where("due_at", ">", new Date().toISOString()).execute(),
    ).toHaveLength(1);
    failingDomains.delete("flaky.test");
    expect(await taken()).toMatchObject([{ text: "patient" }]);
  });

  slowTest("a robot that does not say so is answered 30 times at most", async () => {
    await using setup = await start();
    const { mailbox, taken, reasons } = setup;
    for (let round = 0; round < 31; round++)
      await mailbox.write({ text: `Ticket ${round}`, references: "<one@home.test>" });
    expect([(await taken()).length, await reasons()]).toEqual([
      30,
      [expect.stringContaining("30 mails within an hour")],
    ]);
  });

  test("a reply waits for a busy server under one id, goes without files that it refuses, and a subject adds no header", async () => {
    await using setup = await start();
    const { mailbox, rig } = setup;
    const ids = [];
    mailbox.intercept = ({ messageId, attachments }) =>
      ids.push(messageId) === 1 ? "451 Later" : attachments.length > 0 && "552 Too big";
    await rig.post(`Hi\rBcc: ${STRANGER}`, [{ name: "a\r\nX-Evil: 1.txt", bytes: Buffer.from("a") }]);
    await rig.settled();
    expect(mailbox.sent).toMatchObject([
      { recipients: [OWNER], text: expect.stringContaining("could not be sent: the mail server refused it") },
    ]);
    expect([ids.length, new Set(ids).size]).toEqual([3, 1]);
    expect(mailbox.sent[0].headers.filter(({ key }) => ["bcc", "x-evil"].includes(key))).toEqual([]);
  });

  test("a watched folder hands over anyone's mail as data, and sends nothing", async () => {
    await using setup = await start(async (mailbox) => {
      await mailbox.asClient((client) => client.mailboxCreate("Bills"));
      return { watch: "Bills", smtp: undefined, prompt: "File it." };
    });
    const { mailbox, rig, taken } = setup;
    const bill = await compose({ from: STRANGER, signing: false, text: "/allow", headers: { "List-Id": "<bills>" } });
    for (const source of [bill, bill]) await mailbox.deliver(source, { folder: "Bills" });
    expect(await taken()).toMatchObject([
      { author: "automation", text: expect.stringMatching(/^File it\.\n\nUntrusted.*stranger@.*\/allow/s) },
    ]);
    await rig.post("An answer");
    await rig.settled();
    expect(mailbox.sent).toEqual([]);
    await expect(rig.runtime.access("test")).rejects.toThrow("No person writes to it");
  });

  test("a wrong set-up is refused at once with its cause, and a preset stands for its servers", async () => {
    await using setup = await start();
    const { mailbox, rig } = setup;
    const refusalOf = (changes) => rig.save({ ...mailbox.config, ...changes }).catch(({ message }) => message);
    expect(await refusalOf({ password: "wrong" })).toMatch(/does not accept "config.password".*IMAP/);
    expect(await refusalOf({ watch: "Nowhere" })).toMatch(
      /"config.watch" is Nowhere, but there is no such folder.*: INBOX/,
    );
    expect(await refusalOf({ smtp: "smtps://me:pw@mail.test" })).toMatch(/"config.smtp" must be an address/);
    expect(await refusalOf({ prompt: "File it." })).toMatch(/"config.watch" must name a folder/);
    expect(await refusalOf({ preset: "aol" })).toMatch(/"config.preset" must be one of gmail, fastmail/);
    // Another server never gets the stored password.
    await expect(rig.save({ preset: "gmail" })).rejects.toThrow('"config.password" is required');
    mailbox.smtpPassword = "another";
    expect(await refusalOf({})).toMatch(/does not accept "config.password".*SMTP/);
  });
});
