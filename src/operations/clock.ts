import { uptime } from "node:os";
import type { SetBack } from "../core/job.ts";
import type { Log } from "../core/log.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { readMark, saveMark } from "../db/settings.ts";
import type { Lanes } from "../queue/lanes.ts";

const TICK_MS = 1000;
/** A smaller step is a time server's correction, or the difference between two nodes. */
const JUMP_MS = 10_000;
/** How long jobs wait after a jump, in case the clock comes back. */
const UNSTEADY_MS = 2 * 60_000;
const RECORD_MS = 10 * 60_000;
/** How long the daemon must have run by a clock before anything is deleted on its word. */
const TRUST_MS = 24 * 3600_000;

/** What is stored about the wall clock. Times are in milliseconds since the epoch. */
export interface ClockRecord {
  /** The latest reading. */
  seen: number;
  /** A reading that the clock has not gone back on for a day of running. It lags by a day or two. */
  trusted: number;
  /** The reading that will be trusted next, and for how long it has held. */
  candidate: number;
  heldMs: number;
}

/** The record after a reading that is taken when this node has run for another `ranMs`. */
export function withReading(record: ClockRecord | undefined, now: number, ranMs: number): ClockRecord {
  const restarted = { seen: now, candidate: now, heldMs: 0 };
  if (!record) return { ...restarted, trusted: now };
  if (now < record.seen - JUMP_MS) return { ...restarted, trusted: record.trusted };
  // Count only time that this node ran, which leaves out a jump ahead and the time that it was stopped.
  // Count no more than has passed since the last reading, or the nodes of a cluster would each add the same minutes.
  const heldMs = record.heldMs + Math.min(ranMs, Math.max(now - record.seen, 0));
  return heldMs < TRUST_MS ? { ...record, seen: now, heldMs } : { ...restarted, trusted: record.candidate };
}

async function readRecord(db: Db): Promise<ClockRecord | undefined> {
  const json = await readMark(db, "clock");
  return json === undefined ? undefined : JSON.parse(json);
}

/** A time that has passed even if the clock is ahead just now. Whatever is deleted for its age is judged by it. */
export async function trustedTime(db: Db): Promise<number> {
  return (await readRecord(db))?.trusted ?? Date.now();
}

/** `running` stands still while the machine sleeps and `up` does not. Neither moves when the clock is set. */
const read = () => ({ wall: Date.now(), running: performance.now(), up: uptime() * 1000 });

/** Watches the wall clock against the ones that cannot be set. `onSetBack` mends what was timed before a jump back. */
export function createClock({
  db,
  log,
  onSetBack,
}: {
  db: Db;
  log: Log;
  onSetBack(tx: Tx, setBack: SetBack): Promise<void>;
}) {
  const timers = new DisposableStack();
  const underWay = new Set<Promise<void>>();
  let last = read();
  let recordedAt = last.running;
  let jumpedAt = -Infinity;
  /** The sum of the recent jumps. It is zero again once the clock has come back. */
  let offsetMs = 0;
  /** The jumps that are not in the record yet. */
  const jumps: number[] = [];

  function detectJump(): void {
    const before = last;
    last = read();
    if (last.running - jumpedAt > UNSTEADY_MS) offsetMs = 0;
    const jumpMs = last.wall - before.wall - Math.max(last.running - before.running, last.up - before.up);
    if (Math.abs(jumpMs) >= JUMP_MS) noteJump(jumpMs);
  }

  function noteJump(jumpMs: number): void {
    log.warn({ seconds: Math.round(jumpMs / 1000) }, "the clock has jumped");
    jumps.push(jumpMs);
    offsetMs += jumpMs;
    jumpedAt = last.running;
  }

  const record = () =>
    transact(db, async (tx) => {
      const old = await readRecord(tx);
      detectJump();
      const [{ wall, running }, { length }] = [last, jumps];
      await saveMark(tx, "clock", JSON.stringify(withReading(old, wall, running - recordedAt)));
      const byMs = Math.max(0, ...jumps.map((jumpMs) => -jumpMs));
      if (old && byMs >= JUMP_MS) await onSetBack(tx, { byMs, isBehind: wall < old.trusted });
      tx.afterCommit(() => {
        recordedAt = running;
        jumps.splice(0, length);
      });
    });

  /** Runs `task` each time that the daemon has run for another `ms`, or sooner if `isDue`. It never runs twice at once. */
  function every(ms: number, task: () => Promise<void>, isDue = () => false): void {
    let startedAt = performance.now();
    function tick(): void {
      if (!isDue() && performance.now() - startedAt < ms) return void timer.refresh();
      startedAt = performance.now();
      const run = task()
        .catch((err) => log.warn({ err }, "upkeep failed and will be tried again"))
        .finally(() => {
          underWay.delete(run);
          if (!timers.disposed) timer.refresh();
        });
      underWay.add(run);
    }
    const timer = timers.use(setTimeout(tick, TICK_MS).unref());
  }

  return {
    every,

    /** False for two minutes after a jump, unless the clock comes back sooner. Waking from sleep is no jump. */
    isSteady(): boolean {
      detectJump();
      return Math.abs(offsetMs) < JUMP_MS;
    },

    async start(): Promise<void> {
      // A jump ahead while the daemon was stopped looks like any long stop. One back shows in the stored reading.
      const seen = (await readRecord(db))?.seen ?? 0;
      detectJump();
      const sinceSeenMs = last.wall - seen;
      if (sinceSeenMs <= -JUMP_MS) noteJump(sinceSeenMs);
      await record();
      every(RECORD_MS, record, () => {
        detectJump();
        return jumps.length > 0;
      });
    },

    async stop(): Promise<void> {
      timers.dispose();
      await Promise.all(underWay);
    },
  };
}

/**
 * Keeps each wait as long as it was meant to be after the clock has been set back: a retry, a hold, a claim, a look at
 * a vault. Jobs are left out, since they wait for a time of day, and are lined up anew.
 */
export async function shortenWaits(tx: Tx, lanes: Lanes, { byMs }: SetBack): Promise<void> {
  const now = new Date().toISOString();
  const earlier = (time: string) => (time > now ? new Date(Date.parse(time) - byMs).toISOString() : time);

  for (const { scope, since, until } of await tx.selectFrom("holds").selectAll().execute()) {
    const times = { since: earlier(since), until: earlier(until) };
    await tx.updateTable("holds").set(times).where("scope", "=", scope).execute();
  }
  const connected = tx.selectFrom("attached_sessions").selectAll().where("live_until", ">", now);
  for (const { channel, id, live_until } of await connected.execute()) {
    await tx
      .updateTable("attached_sessions")
      .set({ live_until: earlier(live_until) })
      .where((row) => row.and({ channel, id }))
      .execute();
  }
  await lanes.reschedule(tx, (lane, dueAt) => (lane.startsWith("job:note:") ? dueAt : earlier(dueAt)));
}

/** A token that was made while the clock was ahead would last that much longer. Its lifetime now counts from here. */
export async function shortenTokens(tx: Tx): Promise<void> {
  const now = new Date().toISOString();
  for (const table of ["tokens", "oauth_records"] as const) {
    const ahead = tx.selectFrom(table).select(["id", "created_at", "expires_at"]).where("created_at", ">", now);
    for (const { id, created_at, expires_at } of await ahead.execute()) {
      const aheadMs = Date.parse(created_at) - Date.parse(now);
      const times = {
        created_at: now,
        expires_at: expires_at && new Date(Date.parse(expires_at) - aheadMs).toISOString(),
      };
      await tx.updateTable(table).set(times).where("id", "=", id).execute();
    }
  }
}
