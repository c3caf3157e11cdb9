import { type Db, type Tx, transact } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";
import type { Log } from "../model/log.ts";
import { OPEN_STATES } from "../model/message.ts";
import type { Lanes, Work, Worker } from "../queue/lanes.ts";

const LANE = "retention:daily";
const DAY_MS = 24 * 3600_000;
/** Small enough that no transaction keeps a message waiting. */
const EVENTS_PER_STEP = 2000;
const SESSIONS_PER_STEP = 10;

/** Once a day, removes the timelines and the Claude sessions that are older than the owner keeps. Messages stay. */
export function createRetention({ db, lanes, log }: { db: Db; lanes: Lanes; log: Log }) {
  async function step(tx: Tx, work: Work): Promise<void> {
    const { keepEventsDays, keepSessionsDays } = await readSettings(tx);
    const events = keepEventsDays === null ? 0 : await removeEvents(tx, daysAgo(keepEventsDays));
    const sessions = keepSessionsDays === null ? 0 : await removeSessions(tx, daysAgo(keepSessionsDays));
    const hasMore = events === EVENTS_PER_STEP || sessions === SESSIONS_PER_STEP;
    await lanes.defer(tx, work, new Date(Date.now() + (hasMore ? 0 : DAY_MS)));
    if (events + sessions > 0) tx.afterCommit(() => log.info({ events, sessions }, "old records removed"));
  }

  return {
    worker: { concurrency: 1, run: (work) => transact(db, (tx) => step(tx, work)) } satisfies Worker,

    /** Has it run now, and daily from then on. */
    runSoon: (): Promise<void> =>
      transact(db, async (tx) => {
        await lanes.cancel(tx, LANE);
        await lanes.add(tx, LANE, null);
      }),
  };
}

const daysAgo = (days: number) => new Date(Date.now() - days * DAY_MS).toISOString();

async function removeEvents(tx: Tx, before: string): Promise<number> {
  const open = tx.selectFrom("messages").select("id").where("state", "in", OPEN_STATES);
  const old = tx.selectFrom("events").select("seq").where("at", "<", before).where("message_id", "not in", open);
  const { numDeletedRows } = await tx
    .deleteFrom("events")
    .where("seq", "in", old.limit(EVENTS_PER_STEP))
    .executeTakeFirstOrThrow();
  return Number(numDeletedRows);
}

/** A thread keeps its session's id, which is how its next turn knows to begin with a recap. */
async function removeSessions(tx: Tx, before: string): Promise<number> {
  const busy = tx.selectFrom("messages").select("thread_id").where("state", "in", OPEN_STATES);
  const idle = await tx
    .selectFrom("threads")
    .select("id")
    .where("session_bytes", ">", 0)
    .where("last_turn_at", "<", before)
    .where("background_for", "is", null)
    .where("id", "not in", busy)
    .limit(SESSIONS_PER_STEP)
    .execute();
  for (const { id } of idle) {
    await tx.deleteFrom("checkpoints").where("thread_id", "=", id).execute();
    await tx.updateTable("threads").set({ session_bytes: 0 }).where("id", "=", id).execute();
  }
  return idle.length;
}
