import { hash } from "node:crypto";
import PostalMime, { type Address } from "postal-mime";
import { oneLine } from "../../core/text.ts";

/** Of two, a signature may cover one while a reader shows the other. */
const SINGLE = [
  "from",
  "to",
  "cc",
  "subject",
  "date",
  "message-id",
  "in-reply-to",
  "references",
  "content-type",
  "content-transfer-encoding",
];

/** The headers by which a program's mail is known, each with the values that say so. */
const OF_ROBOTS: Record<string, RegExp> = {
  "auto-submitted": /^(?!no\b)/i,
  "return-path": /^(<\s*>)?$/,
  "content-type": /^multipart\/report/i,
  precedence: /^(bulk|list|junk|auto_reply)/i,
  "list-id": /^/,
  "list-unsubscribe": /^/,
  "x-autoreply": /^/,
  "x-autorespond": /^/,
};

/** All that `readHead` needs. */
export const HEADERS = [...new Set([...SINGLE, ...Object.keys(OF_ROBOTS)])];
export const MAX_HEAD_KB = 64;
const MOST_REFERENCES = 20;
/** The id of a mail of ours holds its topic, so a reply finds its thread also if it names no other mail. */
const OUR_ID = /^<\w+\.([\da-f]{16})\.tandem@/;

export const ourMessageId = (key: string, topic: string, address: string) =>
  `<${key}.${topic}.tandem@${address.split("@")[1]}>`;
export const topicOf = (rootId: string) => hash("sha256", rootId).slice(0, 16);

const addressesIn = (list: Address[]) =>
  list.flatMap((one) => one.group ?? one).map((one) => one.address.toLowerCase());

export const chatOf = ({ address, topic }: Head) => `${address}:${topic}`;

export type Head = Awaited<ReturnType<typeof readHead>>;

/** What a mail's headers say, none of which is proven yet. */
export async function readHead(source: Buffer | string) {
  const start = Buffer.from(source).subarray(0, MAX_HEAD_KB * 1024);
  const end = start.toString("latin1").search(/\r?\n\r?\n/);
  const {
    headers,
    from,
    to = [],
    cc = [],
    subject = "",
    ...mail
  } = await PostalMime.parse(end < 0 ? start : start.subarray(0, end));
  const idsIn = (value = "") => value.match(/<[!-;=?-~]{1,250}>/g) ?? [];
  const [[id], [parent]] = [idsIn(mail.messageId), idsIn(mail.inReplyTo)];
  const earlier = [...new Set([...idsIn(mail.references), ...(parent ? [parent] : [])])];
  const address = from?.address?.toLowerCase() ?? "";
  const chain = [...earlier, ...(id ? [id] : [])];
  return {
    ...{ id, parent, address, name: oneLine(from?.name || address, 80), subject: oneLine(subject, 200) },
    summary: `A mail from ${address || "no address"}`,
    to: addressesIn(to),
    cc: addressesIn(cc),
    writtenAt: Date.parse(mail.date ?? "") || undefined,
    /** Threads go by ids, and never by subject. */
    topic:
      earlier.map((one) => OUR_ID.exec(one)?.[1]).findLast(Boolean) ?? topicOf(chain[0] ?? start.toString("latin1")),
    /** For a reply to it: the thread's first mail, and its latest. */
    references: [...new Set([...chain.slice(0, 1), ...chain.slice(-MOST_REFERENCES)])],
    /** Headers past the limit have not been read. */
    isCut: end < 0 && source.length > start.length,
    signatures: headers.filter(({ key }) => key === "dkim-signature").length,
    isOurs: OUR_ID.test(id ?? ""),
    repeated: SINGLE.find((name) => headers.filter(({ key }) => key === name).length > 1),
    robotsHeader: headers.find(({ key, value }) => Object.hasOwn(OF_ROBOTS, key) && OF_ROBOTS[key]?.test(value.trim()))
      ?.originalKey,
  };
}
