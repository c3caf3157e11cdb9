import { addAbortListener } from "node:events";
import { PassThrough } from "node:stream";
import type { WebClient } from "@slack/web-api";
import type { ChannelHost, Inbox } from "../../core/ports/channel.ts";
import { catchUp, type History, type ReadHistory } from "../common/catch-up.ts";
import { asBadToken, fail, type SlackApi } from "./api.ts";
import { arrivalIn, type Item, messageIn, positionOf, tsOf } from "./events.ts";
import type { KnownThread } from "./reading.ts";

const HELLO_MS = 30_000;
const PAGE = 200;
/** Each thread that history does not show takes a call of its own, so only the latest few are asked about. */
const OLD_THREADS = { most: 20, ms: 30 * 24 * 3600_000 };

type Envelope = { body: unknown; ack(): Promise<void> };
type Listed = { ts?: string; latest_reply?: string };
type Page = { messages?: Listed[]; response_metadata?: { next_cursor?: string } };

/** Keeps one socket until it closes. */
export async function listen(api: SlackApi, host: ChannelHost, inbox: Inbox<Item>, signal: AbortSignal): Promise<void> {
  const socket = api.openSocket(signal);
  const live = new PassThrough({ objectMode: true });
  socket.on("slack_event", (envelope: Envelope) => live.writable && live.write(envelope));
  socket.on("disconnected", () => live.end());
  const close = () => socket.disconnect();
  await using _closing = { [Symbol.asyncDispose]: close };
  using _aborting = addAbortListener(signal, close);
  const impatience = setTimeout(close, HELLO_MS);
  await socket
    .start()
    .finally(() => clearTimeout(impatience))
    .catch(fail)
    .catch(asBadToken);

  const keep = await catchUp(historyOf(api, host), inbox, host, signal);
  for await (const { body, ack } of live as AsyncIterable<Envelope>) {
    const arrival = arrivalIn(body);
    if (arrival) await keep(arrival);
    // If the socket has closed meanwhile, Slack sends it again, and it is then a repeat.
    await ack().catch(() => {});
  }
}

function historyOf(api: SlackApi, host: ChannelHost): History<Item> {
  /** Reads pages until one `isLast`, or there are no more. */
  async function readPages(
    read: ReadHistory,
    ask: (slack: WebClient, cursor?: string) => Promise<Page>,
    isLast = (_: Listed[]) => false,
  ): Promise<Listed[]> {
    const all: Listed[] = [];
    let cursor: string | undefined;
    do {
      const { messages = [], response_metadata } = (await read(() => api.call((slack) => ask(slack, cursor)))) ?? {};
      all.push(...messages);
      cursor = isLast(messages) ? undefined : response_metadata?.next_cursor;
    } while (cursor);
    return all;
  }

  async function latestThreads(party: string): Promise<string[]> {
    return [...(await host.state.list<KnownThread>(`thread:${party}:`))]
      .filter(([, { at }]) => at > Date.now() - OLD_THREADS.ms)
      .sort(([, one], [, other]) => other.at - one.at)
      .slice(0, OLD_THREADS.most)
      .map(([ts]) => ts);
  }

  return {
    positionAt: (time) => BigInt(time.getTime()) * 1000n,

    async missedIn(party, after, read) {
      const channel = await read(() => api.channelOf(party));
      if (!channel) return [];
      const isNew = (ts = "0") => positionOf(ts) > after;
      // History leaves out replies. So it is read to the end of a page, whose older messages show if they have new ones.
      const listed = await readPages(
        read,
        (slack, cursor) => slack.conversations.history({ channel, limit: PAGE, cursor }),
        (page) => !page.every(({ ts }) => isNew(ts)),
      );
      const threads = [
        ...listed.flatMap(({ ts = "", latest_reply }) => (isNew(latest_reply) ? ts : [])),
        ...(await latestThreads(party)).filter((root) => !listed.some(({ ts }) => ts === root)),
      ];
      const replies = await Array.fromAsync(threads, (ts) =>
        readPages(read, (slack, cursor) =>
          slack.conversations.replies({ channel, ts, oldest: tsOf(after), limit: PAGE, cursor }).catch(unlessDeleted),
        ),
      );
      // Replies come with their thread's first message, and one that was also sent to the channel is in both lists.
      const byTs = new Map([...listed, ...replies.flat()].map((message) => [message.ts, message]));
      return [...byTs].flatMap(([ts, message]) => (isNew(ts) && messageIn(channel, message)) || []);
    },
  };
}

function unlessDeleted(error: { data?: { error?: string } }): Page {
  if (error.data?.error === "thread_not_found") return {};
  throw error;
}
