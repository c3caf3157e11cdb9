import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { dkimSign } from "mailauth/lib/dkim/sign.js";
import MailComposer from "nodemailer/lib/mail-composer";
import PostalMime from "postal-mime";
import { SMTPServer } from "smtp-server";
import { DKIM_KEY } from "./dns.ts";
import { PASSWORD } from "./dovecot.ts";

export const [OWNER, STRANGER] = ["owner@home.test", "stranger@elsewhere.test"];

/** A mail as its sender's provider would send it. `signing` changes its signature, and `false` leaves that out. */
export async function compose({ from = OWNER, signing = {}, ...fields }) {
  const source = await new MailComposer({ from, subject: "Plans", newline: "windows", ...fields }).compile().build();
  if (!signing) return source;
  const { headerList, ...data } = signing;
  const signatureData = [
    { signingDomain: from.replace(/.*@|>/g, ""), selector: "mail", privateKey: DKIM_KEY, ...data },
  ];
  const { signatures } = await dkimSign(source, { signatureData, headerList });
  return Buffer.concat([Buffer.from(signatures), source]);
}

/** A new mailbox in `dovecot`, and the SMTP server through which it sends. */
export async function startMailbox(dovecot) {
  const address = `agent-${randomUUID().slice(0, 8)}@example.test`;
  const smtp = new SMTPServer({
    ...{ disabledCommands: ["STARTTLS"], allowInsecureAuth: true, disableReverseLookup: true, closeTimeout: 1 },
    onAuth: ({ username, password }, _, done) =>
      username === address && password === mailbox.smtpPassword
        ? done(null, { user: username })
        : done(new Error("Bad credentials")),
    async onData(stream, { envelope }, done) {
      const source = await buffer(stream);
      const mail = {
        ...(await PostalMime.parse(source)),
        source,
        recipients: envelope.rcptTo.map((one) => one.address),
      };
      const refusal = await mailbox.intercept?.(mail);
      if (!refusal) mailbox.sent.push(mail);
      done(refusal && Object.assign(new Error(refusal.slice(4)), { responseCode: Number.parseInt(refusal, 10) }));
    },
  }).on("error", () => {});
  await once(smtp.listen(0, "127.0.0.1"), "listening");

  const mailbox = {
    ...{ address, sent: [], smtpPassword: PASSWORD, lastUid: 0 },
    config: { address, password: PASSWORD, imap: dovecot.url, smtp: `smtp://127.0.0.1:${smtp.server.address().port}` },
    /** Runs for each mail that is sent, and may give an answer such as "451 Try later". */
    intercept: undefined,
    asClient: (act) => dovecot.asClient(address, act),

    async deliver(source, { folder = "INBOX", flags = [], at = undefined } = {}) {
      mailbox.lastUid = (await mailbox.asClient((client) => client.append(folder, source, flags, at))).uid;
      return source;
    },
    write: async (fields) => mailbox.deliver(await compose({ to: address, ...fields })),

    /** Answers one of the mails that were sent, with that quoted below. */
    reply: ({ messageId, references = "", subject, text: earlier }, text, fields = {}) =>
      mailbox.write({
        ...{ subject, inReplyTo: messageId, references: `${references} ${messageId}`.trim() },
        text: `${text}\n\nOn 3 May 2027, Tandem <${address}> wrote:\n${earlier.trimEnd().replace(/^/gm, "> ")}\n`,
        ...fields,
      }),
    texts: () => mailbox.sent.map(({ text }) => text.trimEnd()),
    [Symbol.asyncDispose]: () => new Promise((resolve) => smtp.close(resolve)),
  };
  return mailbox;
}
