import { hash } from "node:crypto";
import { parseCommand } from "../../core/commands.ts";
import { type FileContent, MAX_FILES, MAX_TEXT_BYTES } from "../../core/message.ts";
import type { ChannelHost, OutsideEvent, Received } from "../../core/ports/channel.ts";
import { clip } from "../../core/text.ts";
import { metaFrom } from "../common/words.ts";
import type { MailConfig } from "./config.ts";
import { chatOf, readHead } from "./head.ts";
import { inWorker } from "./in-worker.ts";
import type { Item } from "./listen.ts";
import { prove } from "./proof.ts";
import { foldHistory, quotesTandem, withoutSignature } from "./quotes.ts";

const HOUR_MS = 3600_000;
/** The most mails from one sender. A robot that does not say so would be answered for ever, and one mail without an answer ends that. */
const MOST_MAILS = [
  { count: 30, ms: HOUR_MS, span: "an hour" },
  { count: 100, ms: 24 * HOUR_MS, span: "a day" },
];
/** However many bytes its characters take, this many fit in a message. */
const TEXT_LENGTH = MAX_TEXT_BYTES / 4;
const QUOTE_LENGTH = 30_000;
/** Plain text that is shorter than this may only say to read the HTML, as that of bills and newsletters does. */
const STUB_LENGTH = 500;
const FORWARD = /^\s*(fwd?|wg|tr|rv|enc|vb|i|doorst)\s*:/i;
/** How a question of an agent's ends. */
const ASKS = /or\s[>\s]*in\s[>\s]*your\s[>\s]*own\s[>\s]*words/;
const WATCH_PROMPT = "This mail has come for me. Say what in it needs my attention.";

const originalOf = (bytes: Buffer): FileContent => ({ name: "original.eml", mimeType: "message/rfc822", bytes });

/** A mail that someone who is let in seems to have written. Nothing, unless it is proven to be theirs. */
export async function readMail({ address }: MailConfig, host: ChannelHost, item: Item): Promise<Received | undefined> {
  const source = Buffer.from(item.source, "base64");
  const head = await readHead(source);
  const proof = await prove(source, head, address, item);
  if ("refusal" in proof) return void (await host.noteRefusal(head.summary, proof.refusal));

  const countKey = `mails:${head.address}`;
  const counted = Object.entries((await host.state.get<Record<string, number>>(countKey)) ?? {});
  const othersIn = (ms: number) => counted.filter(([id, at]) => id !== proof.id && at > item.arrivedAt - ms);
  const passed = MOST_MAILS.find(({ count, ms }) => othersIn(ms).length >= count);
  if (passed)
    return void (await host.noteRefusal(
      head.summary,
      `Its sender has written ${passed.count} mails within ${passed.span}, as a robot in a loop would.`,
    ));

  const { text, isConverted, files: parts } = await inWorker("readBody", source);
  const { own, history } = FORWARD.test(head.subject) ? { own: text.trim() } : foldHistory(text);
  const words = clip(
    withoutSignature(
      own,
      host.commands.map(({ name }) => name),
    ),
    TEXT_LENGTH,
  );
  // A message with files is neither a command nor an answer, and a logo under every mail must not rule those out.
  const isCommand = ![undefined, "plan"].includes(parseCommand(words)?.name);
  const isAnswer = history !== undefined && quotesTandem(history) && ASKS.test(history);
  const files = parts.filter(({ isInline }) => !isInline || !words || !(isCommand || isAnswer));
  if (!words && !head.subject && files.length === 0)
    return void (await host.noteRefusal(head.summary, "It has no subject, text or file."));
  // In a thread that it knows, the agent has its own mails and all that they quote.
  const isKnown = history && quotesTandem(history) && (await host.latestMeta(chatOf(head)));

  return {
    sourceId: `${head.address}:${proof.id}`,
    from: { id: head.address, name: head.name },
    title: head.subject.replace(/^(re: *)+/i, "") || undefined,
    text: words || (files.length > 0 ? "" : head.subject),
    files: files.map(({ name, mimeType, bytes }) => ({ name, mimeType, fetch: async () => bytes })),
    original:
      isConverted || files.length < parts.length || words !== text.replaceAll("\r\n", "\n").trim()
        ? originalOf(source)
        : undefined,
    meta: metaFrom({
      ...{ source: "email", message_id: head.id, user: head.name, user_id: head.address, quote_id: head.parent },
      ...{ mail_subject: head.subject, references: head.references.join(" ") },
      ts: new Date(item.arrivedAt).toISOString(),
      quote: history && !isKnown ? clip(history, QUOTE_LENGTH) : undefined,
    }),
    state: {
      [countKey]: { ...Object.fromEntries(othersIn(24 * HOUR_MS)), [proof.id]: item.arrivedAt },
    },
  };
}

/** A mail in a watched folder. Its sender is not checked, and nothing in it is trusted. */
export async function readWatched({ prompt = WATCH_PROMPT, deliverTo }: MailConfig, item: Item): Promise<OutsideEvent> {
  const source = Buffer.from(item.source, "base64");
  const { name, address, to, subject, writtenAt = item.arrivedAt } = await readHead(source);
  const { text, isConverted, files } = await inWorker("readBody", source, STUB_LENGTH);
  const lines = [
    `From (not verified): ${name} <${address}>`,
    `To: ${to.slice(0, 20).join(", ")}`,
    `Date: ${new Date(writtenAt).toISOString()}`,
    `Subject: ${subject}`,
  ];
  return {
    // Its own id will not do, since a sender could give it that of a mail to come.
    sourceId: hash("sha256", source),
    summary: `${address}: ${subject}`,
    ...{ prompt, deliverTo },
    // A message has room for only so many files, and the original holds them all.
    files: isConverted || files.length >= MAX_FILES ? [originalOf(source), ...files] : files,
    data: `${lines.join("\n")}\n\n${text}`,
  };
}
