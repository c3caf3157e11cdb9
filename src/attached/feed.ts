import { routeChannel } from "../agents/routing.ts";
import { findInbound } from "../conversations/rows.ts";
import type { AnswerOf, Push } from "../core/ports/attached.ts";
import { onEachNews } from "../core/ports/bus.ts";
import { transact } from "../db/database.ts";
import type { Basics } from "../queue/lanes.ts";
import type { Claims } from "./claims.ts";
import { describeClaimed, describePush } from "./describe.ts";
import { offered, requireAttached, takesClients } from "./offers.ts";
import { type Caller, type Presence, RENEW_MS } from "./presence.ts";
import { verdictsFor } from "./relay.ts";

const NONE_WAITING = "No message is waiting. Call again, with `wait` to wait for one.";
const STOPPING = "Tandem is stopping, perhaps to restart. Call again in some seconds, and keep trying if that fails.";

/** A request that stays open. */
export interface Watcher extends Caller {
  signal: AbortSignal;
}

interface FeedDeps extends Basics<"db" | "bus"> {
  claims: Claims;
  presence: Presence;
}

/** Hands messages to clients as they come: to a waiting `next-message` as a claim, and to a stream as a hint. */
export function createFeed({ db, bus, claims, presence }: FeedDeps) {
  const closing = new AbortController();

  /** Yields at once, at each piece of news, and each minute, since the bus may drop some. */
  function wakeUps({ channel: key, signal }: Watcher): AsyncGenerator<void> {
    return onEachNews(bus, {
      topic: "attached",
      key,
      signal: AbortSignal.any([signal, closing.signal]),
      everyMs: RENEW_MS,
    });
  }

  async function claim(watcher: Watcher): Promise<AnswerOf<"next-message"> | undefined> {
    const { channel, signal } = watcher;
    // Most wake-ups find no message, and a read can tell that without taking the write lock.
    if (!(await offered(db, channel, "pending").select("id").limit(1).executeTakeFirst())) return undefined;
    return transact(db, async (tx) => {
      const inbound = signal.aborted ? undefined : await claims.claim(tx, watcher);
      return inbound && describeClaimed(tx, inbound);
    });
  }

  return {
    async next(watcher: Watcher, waitSeconds: number): Promise<AnswerOf<"next-message">> {
      const { channel, session } = watcher;
      const ended = new AbortController();
      using waiting = new DisposableStack();
      const onNews = (news: { interrupt: string } | null) => news && news.interrupt === session && ended.abort();
      waiting.defer(bus.subscribe("attached", channel, onNews));
      if (waitSeconds > 0) waiting.use(setTimeout(() => ended.abort(), waitSeconds * 1000));
      for await (const _ of wakeUps({ ...watcher, signal: AbortSignal.any([watcher.signal, ended.signal]) })) {
        await requireAttached(db, channel);
        const claimed = await claim(watcher);
        if (claimed) return claimed;
        if (waitSeconds === 0) break;
        await presence.renew(watcher);
      }
      return { message: null, note: closing.signal.aborted ? STOPPING : NONE_WAITING };
    },

    /**
     * What waits for a client, then whatever comes, each with the id to resume after. A stream that is resumed
     * gets recent verdicts again, which does no harm.
     */
    async *follow(watcher: Watcher, after: number): AsyncGenerator<Push & { id: number }> {
      const latest = await db.selectFrom("offers").select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst();
      // An id from before a backup was restored may lie ahead.
      let id = Math.min(after, latest?.seq ?? 0);
      const told = new Set<string>();
      async function firstUntold() {
        const untold = offered(db, watcher.channel, "pending").where("offers.seq", ">", id);
        const first = await untold.select(["offers.seq", "id"]).orderBy("offers.seq").limit(1).executeTakeFirst();
        return first && (await takesClients(db, watcher.channel)) ? first : undefined;
      }
      try {
        for await (const _ of wakeUps(watcher)) {
          if (!(await presence.renew(watcher)) || !(await routeChannel(db, watcher.channel))) return;
          for (let offer = await firstUntold(); offer && !watcher.signal.aborted; offer = await firstUntold()) {
            id = offer.seq;
            const inbound = await findInbound(db, offer.id);
            if (inbound) yield { id, ...(await describePush(db, inbound)) };
          }
          for (const { approval_id, ...data } of await verdictsFor(db, watcher)) {
            if (!told.has(approval_id)) yield { id, event: "permission_verdict", data };
            told.add(approval_id);
          }
        }
      } finally {
        await presence.leave(watcher);
      }
    },

    /** Ends a client's waiting calls, on whichever node they are. They claim nothing. */
    interrupt: (channel: string, session: string) => bus.publish("attached", channel, { interrupt: session }),
    close: () => closing.abort(),
  };
}
