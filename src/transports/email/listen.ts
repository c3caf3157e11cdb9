import type { ImapFlow, MailboxObject } from "imapflow";
import type { ChannelHost, Inbox } from "../../core/ports/channel.ts";
import type { MailConfig } from "./config.ts";
import { HEADERS, type Head, readHead } from "./head.ts";
import { imapFailure, openFolder } from "./servers.ts";

/** Gmail's 25 MB of files come to about this much. */
const MAX_MAIL_MB = 36;
/** A server may fail to say that there is new mail. */
const POLL_MS = 60_000;
const DAY_MS = 24 * 3600_000;

/** A mail as it came, in base64, and when its server took it. */
export type Item = { source: string; arrivedAt: number };

/** How far the folder has been read. Whether a mail is marked as seen plays no part, since another client may read it. */
export interface Cursor {
  validity: string;
  uid: number;
  /** When the latest mail that has been read arrived. */
  arrivedAt: number;
  /** After the server has numbered the folder anew: the mails that it had then count only from this time on. */
  rescan?: { belowUid: number; since: number };
}

/** Gives the chat that a mail belongs to, or why it is left alone. */
export type Sort = (head: Head) => Promise<{ chat: string } | { refusal: string }>;

/** Keeps one connection until it drops, and stores each new mail that `sort` takes. */
export async function listen(
  config: MailConfig,
  host: ChannelHost,
  sort: Sort,
  inbox: Inbox<Item>,
  signal: AbortSignal,
) {
  using opened = await openFolder(config, signal);
  const { client, folder } = opened;
  const imap = <Result>(call: Promise<Result>) => call.catch((error) => Promise.reject(imapFailure(error, config)));
  let cursor = await imap(cursorIn(client, folder, await host.state.get<Cursor>("cursor")));
  await inbox.keep([], { cursor });

  async function take(uid: number): Promise<void> {
    const mail = await imap(
      client.fetchOne(String(uid), { size: true, internalDate: true, headers: HEADERS }, { uid: true }),
    );
    // Another client may just have removed it. Or the connection has dropped, and then the next one reads it.
    if (!mail) return;
    const arrivedAt = new Date(mail.internalDate ?? Date.now()).getTime();
    const isOld = cursor.rescan && uid < cursor.rescan.belowUid && arrivedAt < cursor.rescan.since;
    const chat = isOld ? undefined : await chatOrRefusal(await readHead(mail.headers ?? ""), mail.size ?? 0);
    const source = chat === undefined ? undefined : await sourceOf(uid);
    if (!client.usable) return;
    const items = chat !== undefined && source ? [{ chat, item: { source, arrivedAt } }] : [];
    cursor = { ...cursor, uid, arrivedAt: Math.max(cursor.arrivedAt, Math.min(arrivedAt, Date.now())) };
    await inbox.keep(items, { cursor });
  }

  async function sourceOf(uid: number): Promise<string | undefined> {
    const { source } = (await imap(client.fetchOne(String(uid), { source: true }, { uid: true }))) || {};
    return source?.toString("base64");
  }

  async function chatOrRefusal(head: Head, bytes: number): Promise<string | undefined> {
    const sorted = await sort(head);
    if ("chat" in sorted && bytes <= MAX_MAIL_MB * 2 ** 20) return sorted.chat;
    await host.noteRefusal(head.summary, "refusal" in sorted ? sorted.refusal : `It is over ${MAX_MAIL_MB} MB.`);
    return undefined;
  }

  let news = Promise.withResolvers<void>();
  const wake = () => news.resolve();
  client.on("exists", wake).on("close", wake);
  using _polling = setInterval(wake, POLL_MS);
  while (client.usable) {
    news = Promise.withResolvers();
    const uids = (await imap(client.search({ uid: `${cursor.uid + 1}:*` }, { uid: true }))) || [];
    // A range that begins past the last mail still gives that one.
    for (const uid of uids.sort((one, other) => one - other)) if (uid > cursor.uid && client.usable) await take(uid);
    // Where that fails, the next poll finds the mail.
    client.idle().catch(() => {});
    await news.promise;
  }
}

/** A new channel begins with the next mail. */
async function cursorIn(client: ImapFlow, { uidValidity, uidNext }: MailboxObject, stored?: Cursor): Promise<Cursor> {
  const validity = String(uidValidity);
  if (stored?.validity === validity) return stored;
  // A server's times have no fractions of a second.
  if (!stored) return { validity, uid: uidNext - 1, arrivedAt: Math.floor(Date.now() / 1000) * 1000 };
  // A search goes by days, in the server's own time zone.
  const recent = await client.search({ since: new Date(stored.arrivedAt - DAY_MS) }, { uid: true });
  if (!recent) throw new Error("The folder could not be searched");
  const first = recent.reduce((least, uid) => Math.min(least, uid), uidNext);
  return {
    validity,
    uid: first - 1,
    arrivedAt: stored.arrivedAt,
    rescan: { belowUid: uidNext, since: stored.arrivedAt },
  };
}
