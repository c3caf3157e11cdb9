import { OPEN_STATES } from "../core/message.ts";
import { dropCheckpoints } from "../db/checkpoints.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { readMark, readSettings, saveMark } from "../db/settings.ts";
import { type Basics, defineLane, type Work, workerOf } from "../queue/lanes.ts";
import { trustedTime } from "./clock.ts";

const retentionLane = defineLane<null>("retention");
const LANE = retentionLane("daily");
const DAY_MS = 24 * 3600_000;
/** Small enough that no transaction keeps a message waiting. */
const EVENTS_PER_STEP = 2000;
const SESSIONS_PER_STEP = 10;
const VERSIONS_PER_STEP = 500;

export interface RetentionDeps extends Basics<"db" | "lanes" | "log"> {
  /** Purges the files that went to the trash before that time. */
  purgeFilesBefore(tx: Tx, before: string): Promise<void>;
}

/** Once a day, removes expired tokens, and the timelines, sessions and versions of notes that are older than the owner keeps. Messages stay. */
export function createRetention({ db, lanes, log, purgeFilesBefore }: RetentionDeps) {
  async function step(tx: Tx, work: Work): Promise<void> {
    const { keepEventsDays, keepSessionsDays, keepVersionsDays } = await readSettings(tx);
    const trusted = await trustedTime(tx);
    const daysAgo = (days: number) => new Date(Math.min(trusted, Date.now()) - days * DAY_MS).toISOString();
    await redate(tx, new Date(trusted).toISOString());
    for (const table of ["tokens", "oauth_records"] as const)
      await tx.deleteFrom(table).where("expires_at", "<", daysAgo(0)).execute();
    const events = keepEventsDays === null ? 0 : await removeEvents(tx, daysAgo(keepEventsDays));
    const sessions = keepSessionsDays === null ? 0 : await removeSessions(tx, daysAgo(keepSessionsDays));
    const versions = keepVersionsDays === null ? 0 : await removeVersions(tx, daysAgo(keepVersionsDays));

    const hasMore = events === EVENTS_PER_STEP || versions === VERSIONS_PER_STEP || sessions === SESSIONS_PER_STEP;
    if (!hasMore && keepVersionsDays !== null) await purgeFilesBefore(tx, daysAgo(keepVersionsDays));
    await lanes.defer(tx, work, new Date(Date.now() + (hasMore ? 0 : DAY_MS)));
    if (events + sessions + versions > 0)
      tx.afterCommit(() => log.info({ events, sessions, versions }, "old records removed"));
  }

  return {
    worker: workerOf(retentionLane, {
      concurrency: 1,
      maxAttempts: 5,
      run: (work) => transact(db, (tx) => step(tx, work)),
      giveUp: lanes.setAside,
    }),

    /** Has it run now, and daily from then on. */
    runSoon: (): Promise<void> =>
      transact(db, async (tx) => {
        await lanes.cancel(tx, LANE);
        await lanes.add(tx, LANE, null);
      }),
  };
}

/**
 * Gives the date `trusted` to events and threads that were written while the clock was behind, so that they are not
 * removed as old. They are the ones added since the last pass, yet dated before the time that it trusted.
 */
async function redate(tx: Tx, trusted: string): Promise<void> {
  const mark = await readMark(tx, "retention-pass");
  if (mark) {
    const last: { seq: number; trusted: string } = JSON.parse(mark);
    const misdated = tx.selectFrom("events").where("seq", ">", last.seq).where("at", "<", last.trusted);
    const threadIds = tx.selectFrom("messages").select("thread_id").where("id", "in", misdated.select("message_id"));
    await tx
      .updateTable("threads")
      .set({ last_turn_at: trusted })
      .where("id", "in", threadIds)
      .where("last_turn_at", "<", last.trusted)
      .execute();
    await tx.updateTable("events").set({ at: trusted }).where("seq", "in", misdated.select("seq")).execute();
  }
  const newest = await tx.selectFrom("events").select("seq").orderBy("seq", "desc").limit(1).executeTakeFirst();
  await saveMark(tx, "retention-pass", JSON.stringify({ seq: newest?.seq ?? 0, trusted }));
}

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
    await dropCheckpoints(tx, id);
    await tx.updateTable("threads").set({ session_bytes: 0 }).where("id", "=", id).execute();
  }
  return idle.length;
}

/** Each version is stored as a change to the next, so they go strictly in order, whatever a wrong clock has dated them. */
async function removeVersions(tx: Db, before: string): Promise<number> {
  const oldest = await tx
    .selectFrom("note_edits")
    .select(["seq", "at"])
    .orderBy("seq")
    .limit(VERSIONS_PER_STEP)
    .execute();
  const firstKept = oldest.findIndex(({ at }) => at >= before);
  const expired = firstKept < 0 ? oldest : oldest.slice(0, firstKept);
  await tx
    .deleteFrom("note_edits")
    .where("seq", "<=", expired.at(-1)?.seq ?? 0)
    .execute();
  await tx.deleteFrom("deleted_tags").where("at", "<", before).execute();
  return expired.length;
}
