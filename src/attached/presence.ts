import { TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { AttachedSession } from "../core/ports/attached.ts";
import { oneLine } from "../core/text.ts";
import { type Db, transact } from "../db/database.ts";
import type { Basics } from "../queue/lanes.ts";

/** How often an open stream says that it is still there. A client that misses two renewals counts as gone. */
export const RENEW_MS = 60_000;
const MAX_CONNECTED = 100;
/** Clients that have left are remembered, so that they can come back. */
const MAX_REMEMBERED = 1000;

/** Who is calling. A caller of the plain HTTP routes need not give a `session` id. */
export interface Caller {
  channel: string;
  session?: string;
  principalId?: string;
}

export interface Newcomer extends Omit<AttachedSession, "connectedAt"> {
  principalId?: string;
}

const inMs = (ms: number) => new Date(Date.now() + ms).toISOString();

const connected = (db: Db, channel?: string) =>
  db
    .selectFrom("attached_sessions")
    .selectAll()
    .where((row) => row.and({ channel }))
    .where("live_until", ">", inMs(0));

export const answeringClients = (db: Db, channel?: string) => connected(db, channel).where("answers", "=", 1);

/** Whether anyone is there to answer a channel that Tandem does not answer itself. */
export async function checkClients(db: Db, channel: string): Promise<Finding> {
  const clients = (await answeringClients(db, channel).execute()).map(({ client }) => client);
  if (clients.length > 0) return { check: "session", status: "ok", detail: `Connected: ${clients.join(", ")}.` };
  const detail = `A message would wait for an attached session, and none is connected. \`tandem session connect ${channel}\` shows how to connect one. Or have an agent with the programmatic backend answer.`;
  return { check: "session", status: "fail", detail };
}

export type Presence = ReturnType<typeof createPresence>;

/** Knows which clients a channel has. They are rows, so every node sees them, and they outlive a restart. */
export function createPresence({ db, bus }: Basics<"db" | "bus">) {
  const update = ({ channel, session = "" }: Caller) =>
    db.updateTable("attached_sessions").where((row) => row.and({ channel, id: session }));

  async function end(where: { channel?: string; id?: string; principal_id?: string }): Promise<void> {
    const ended = await db
      .deleteFrom("attached_sessions")
      .where((row) => row.and(where))
      .returning(["channel", "id"])
      .execute();
    for (const { channel, id } of ended) bus.publish("attached", channel, { interrupt: id });
  }

  return {
    join: ({ channel, id, via, client, answers, principalId }: Newcomer): Promise<void> =>
      transact(db, async (tx) => {
        if ((await connected(tx, channel).where("id", "!=", id).execute()).length >= MAX_CONNECTED) {
          throw new TandemError(
            "limit_reached",
            `${channel} has ${MAX_CONNECTED} sessions connected. Close one first.`,
          );
        }
        const state = { answers: Number(answers), principal_id: principalId ?? null, live_until: inMs(2 * RENEW_MS) };
        await tx
          .insertInto("attached_sessions")
          .values({ ...state, channel, id, via, client: oneLine(client, 100) || "Unnamed", connected_at: inMs(0) })
          .onConflict((conflict) => conflict.columns(["channel", "id"]).doUpdateSet(state))
          .execute();
        const ofChannel = tx.selectFrom("attached_sessions").select("id").where("channel", "=", channel);
        await tx
          .deleteFrom("attached_sessions")
          .where("channel", "=", channel)
          .where("id", "not in", ofChannel.orderBy("live_until", "desc").limit(MAX_REMEMBERED))
          .execute();
      }),

    /** Has a client count as connected for a while longer. Says whether there is such a client. */
    async renew(caller: Caller): Promise<boolean> {
      const known = await db
        .selectFrom("attached_sessions")
        .select("live_until")
        .where((row) => row.and({ channel: caller.channel, id: caller.session ?? "" }))
        .executeTakeFirst();
      if (known && known.live_until < inMs(1.5 * RENEW_MS))
        await update(caller)
          .set({ live_until: inMs(2 * RENEW_MS) })
          .execute();
      return known !== undefined;
    },

    /** Its stream has closed. It may come back. */
    async leave(caller: Caller): Promise<void> {
      await update(caller)
        .set({ live_until: inMs(0) })
        .execute();
      // If it has reconnected already, this wakes its new stream, which marks it as connected again.
      bus.publish("attached", caller.channel, null);
    },

    /** Ends a client for good, or all of a channel's, with streams and waiting calls. Claims stand until they lapse. */
    end: (channel: string, id?: string) => end({ channel, id }),

    /** The principals of the clients that are connected. */
    holders: () => connected(db).clearSelect().select("principal_id").distinct().execute(),

    /** Ends the clients that came with a token or an OAuth grant that has been revoked. */
    revoke: (principalId: string) => end({ principal_id: principalId }),

    async list(channel?: string): Promise<AttachedSession[]> {
      const rows = await connected(db, channel).orderBy("connected_at").execute();
      return rows.map(({ id, channel, via, client, answers, connected_at }) => ({
        id,
        channel,
        via,
        client,
        answers: answers === 1,
        connectedAt: connected_at,
      }));
    },
  };
}
