import type { WebClient } from "@slack/web-api";
import type { ChannelHost, Inbox } from "../../core/ports/channel.ts";
import type { Arrival, History, ReadHistory } from "../common/catch-up.ts";
import type { SlackApi } from "./api.ts";
import { type Item, messageIn, positionOf, tsOf } from "./events.ts";
import type { KnownThread } from "./reading.ts";

const PAGE = 200;
const LARGEST_PAGE = 999;
/** This many threads are read before any live message is taken, so that a conversation under way keeps its order. */
const LATEST_THREADS = 20;
/** For each party whose old threads are yet to be searched: the position after which replies may have been missed. */
const UNSEARCHED = "unsearched:";

type Listed = { ts?: string; latest_reply?: string };
type Page = { messages?: Listed[]; response_metadata?: { next_cursor?: string } };

const isPast = (after: bigint, ts = "0") => positionOf(ts) > after;

/** History leaves out replies, but a thread's first message says when its latest came. */
const threadsWithNews = (listed: Listed[], after: bigint) =>
  listed.flatMap(({ ts = "", latest_reply }) => (isPast(after, latest_reply) ? ts : []));

/** Replies come with their thread's first message, and one that was also sent to the channel is listed twice. */
function newsIn(channel: string, listed: Listed[], after: bigint): Required<Arrival<Item>>[] {
  const byTs = new Map(listed.map((message) => [message.ts, message]));
  return [...byTs].flatMap(([ts, message]) => (isPast(after, ts) && messageIn(channel, message)) || []);
}

/** Finds what was written while nobody listened: first at the end of each conversation, and then in all of it. */
export function createHistory(api: SlackApi, host: ChannelHost, inbox: Inbox<Item>) {
  async function* pagesOf(read: ReadHistory, ask: (slack: WebClient, cursor?: string) => Promise<Page>) {
    let cursor: string | undefined;
    do {
      const { messages = [], response_metadata } = (await read(() => api.call((slack) => ask(slack, cursor)))) ?? {};
      cursor = response_metadata?.next_cursor;
      yield { messages, hasMore: Boolean(cursor) };
    } while (cursor);
  }

  const newestFirst = (read: ReadHistory, channel: string, limit: number) =>
    pagesOf(read, (slack, cursor) => slack.conversations.history({ channel, limit, cursor }));

  async function repliesIn(read: ReadHistory, channel: string, threads: string[], after: bigint): Promise<Listed[]> {
    const replies: Listed[] = [];
    for (const ts of threads) {
      const pages = pagesOf(read, (slack, cursor) =>
        slack.conversations.replies({ channel, ts, oldest: tsOf(after), limit: PAGE, cursor }).catch(unlessDeleted),
      );
      for await (const { messages } of pages) replies.push(...messages);
    }
    return replies;
  }

  async function latestThreads(party: string): Promise<string[]> {
    return [...(await host.state.list<KnownThread>(`thread:${party}:`))]
      .sort(([, one], [, other]) => other.at - one.at)
      .slice(0, LATEST_THREADS)
      .map(([ts]) => ts);
  }

  const recent: History<Item> = {
    positionAt: (time) => BigInt(time.getTime()) * 1000n,

    async missedIn(party, after, read) {
      const channel = await read(() => api.channelOf(party));
      if (!channel) return [];
      const listed: Listed[] = [];
      let hasOlder = false;
      for await (const { messages, hasMore } of newestFirst(read, channel, PAGE)) {
        listed.push(...messages);
        hasOlder = hasMore;
        if (!messages.every(({ ts }) => isPast(after, ts))) break;
      }
      // This is stored before the cursor moves, and an earlier search that broke off keeps its start.
      if (hasOlder && !(await host.state.get(UNSEARCHED + party)))
        await inbox.keep([], { [UNSEARCHED + party]: String(after) });
      const unlisted = hasOlder
        ? (await latestThreads(party)).filter((root) => !listed.some(({ ts }) => ts === root))
        : [];
      const replies = await repliesIn(read, channel, [...threadsWithNews(listed, after), ...unlisted], after);
      return newsIn(channel, [...listed, ...replies], after);
    },
  };

  /** Any thread may have a new reply, however old. A long history takes minutes to read, so this runs beside the socket. */
  async function searchOldThreads(
    read: ReadHistory,
    keep: (party: string, found: Required<Arrival<Item>>[]) => Promise<void>,
  ): Promise<void> {
    for (const [party, position] of await host.state.list<string>(UNSEARCHED)) {
      const since = (await host.admitted()).get(party);
      const channel = since && (await read(() => api.channelOf(party)));
      if (channel) {
        const after = BigInt(position);
        const isAdmitted = ({ position }: Required<Arrival<Item>>) => position > recent.positionAt(since);
        for await (const { messages } of newestFirst(read, channel, LARGEST_PAGE)) {
          const replies = await repliesIn(read, channel, threadsWithNews(messages, after), after);
          await keep(party, newsIn(channel, replies, after).filter(isAdmitted));
        }
      }
      await inbox.keep([], { [UNSEARCHED + party]: undefined });
    }
  }

  return { recent, searchOldThreads };
}

function unlessDeleted(error: { data?: { error?: string } }): Page {
  if (error.data?.error === "thread_not_found") return {};
  throw error;
}
