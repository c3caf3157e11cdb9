import { setImmediate } from "node:timers/promises";
import { hasCode, isDiskFull, isVaultDown, RetryLater, TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { Bus } from "../core/ports/bus.ts";
import { type Db, type Row, type Tx, transact } from "../db/database.ts";
import { leaveScope, requireLock, type Scope } from "../db/scope.ts";
import { writeUnsynced } from "../db/scoped-writes.ts";
import { type Engine, kindOf } from "./engine.ts";
import { createPlaces, type Line, type Place } from "./places.ts";

/** Work that has begun stays at the front of its lane until it ends. */
const BEGUN = -1;
/** Other nodes cannot write while one wakes its lanes. */
const WAKES_AT_ONCE = 100;
/** How long work that keeps failing stays out of the way. */
const SET_ASIDE_MS = 10 * 60_000;
const STORAGE_PAUSE_MS = 5000;

/** A lane's name, which also tells the compiler what the lane holds. */
export type Lane<Payload> = string & { readonly holds?: (payload: Payload) => void };

export interface LaneKind<Payload> {
  (owner: string): Lane<Payload>;
  prefix: string;
}

/** Declares a kind of lane. There is one lane for each owner, such as a thread or a vault, named `prefix:owner`. */
export function defineLane<Payload>(prefix: string): LaneKind<Payload> {
  return Object.assign((owner: string) => `${prefix}:${owner}`, { prefix });
}

/** A row that a worker has taken. */
export interface Work<Payload = unknown> {
  id: number;
  lane: string;
  /** The thread, the vault or whatever else the lane is for. */
  owner: string;
  payload: Payload;
  /** Rises with every taking. Only the latest taker can write. */
  attempt: number;
  /** Aborts when this node can no longer be sure that the lane is its own. Whatever runs for long must then stop. */
  lost: AbortSignal;
  place: Place;
}

export interface Worker<Payload = unknown> {
  lane: Pick<LaneKind<Payload>, "prefix">;
  /** How many lanes of this kind may have work in hand at once. By default, all. */
  concurrency?: number;
  /** Orders the lanes that wait meanwhile. By default, the first to come goes first. */
  line?: Line;
  /** How often in a row `run` may throw, or die with the daemon. An outage does not count. */
  maxAttempts: number;
  /** Ends by calling `finish` or `defer`. If it throws instead, the work comes back after a pause. */
  run(work: Work<Payload>): Promise<void>;
  /** Gets the work out of the lane's way after `maxAttempts`, with `finish` or `setAside`. */
  giveUp(tx: Tx, work: Work<Payload>, cause: string): Promise<void>;
}

/** Ties a worker to the kind of lane that it serves, which types its payload. */
export function workerOf<Payload>(lane: LaneKind<Payload>, worker: Omit<Worker<Payload>, "lane">): Worker<Payload> {
  return { ...worker, lane };
}

interface Position {
  dueAt?: Date;
  /** Lower goes first; equals keep their order. */
  priority?: number;
  key?: string;
  /** Nobody is woken for it until this long after it is due. A drain that comes earlier takes it along. */
  gatherMs?: number;
}

/** For the transactions that only move work along. */
export const WORK_SCOPE: Scope = { tables: ["work"] };

/** Thrown at a worker whose work has been cancelled or taken again. Its transaction rolls back. */
class StaleWork extends Error {}

/** 1 s, 2 s, 4 s and so on, up to five minutes. */
export function backoffMs(failures: number): number {
  return Math.min(1000 * 2 ** failures, 300_000);
}

/** When to try again, if `error` is an outage and so no fault of the work. */
function afterOutage(error: unknown, { attempt }: Work): Date | undefined {
  if (error instanceof RetryLater) return error.until;
  if (isDiskFull(error) || hasCode(error, "database_unavailable")) return new Date(Date.now() + STORAGE_PAUSE_MS);
  return isVaultDown(error) ? new Date(Date.now() + backoffMs(attempt - 1)) : undefined;
}

export type Lanes = ReturnType<typeof createLanes>;

/** What nearly every part of the daemon runs on. A factory names those that it needs. */
export type Basics<Name extends "db" | "lanes" | "bus" | "log"> = Pick<
  { db: Db; lanes: Lanes; bus: Bus; log: Log },
  Name
>;

/** Named first-in, first-out lists of durable work. */
export function createLanes({ db, engine, log }: { db: Db; engine: Engine; log: Log }) {
  const workers = new Map<string, Worker>();
  const wakes = new WeakMap<Tx, Map<string, number>>();
  let stopping = false;

  const headOf = (from: Db, lane: string) =>
    from.selectFrom("work").where("lane", "=", lane).orderBy("priority").orderBy("id").limit(1);

  const ownRow = (to: Db, { id, attempt }: Work) => to.updateTable("work").where((row) => row.and({ id, attempt }));

  /** A drain says itself when its lane is next due, so a transaction need only ask for the earliest. */
  async function wake(tx: Tx, lane: string, at: Date): Promise<void> {
    const asked = wakes.get(tx) ?? new Map<string, number>();
    if (at.getTime() >= (asked.get(lane) ?? Infinity)) return;
    wakes.set(tx, asked.set(lane, at.getTime()));
    await engine.wake(tx, lane, at);
  }

  /** Taking a row counts as a failure until the worker ends the attempt, so a crash is counted too. */
  function take(tx: Db, lane: string) {
    return tx
      .updateTable("work")
      .set((old) => ({ attempt: old("attempt", "+", 1), failures: old("failures", "+", 1), priority: BEGUN }))
      .where("id", "=", headOf(tx, lane).select("id"))
      .where("due_at", "<=", new Date().toISOString())
      .returningAll()
      .executeTakeFirst();
  }

  async function workOnce(lane: string, worker: Worker, lost: AbortSignal, place: Place): Promise<void> {
    // A power cut may undo the count, but not once the worker has committed anything.
    const row = await writeUnsynced(db, (tx) => take(tx, lane), WORK_SCOPE);
    if (!row) return;
    const { id, attempt, failures } = row;
    const owner = lane.slice(worker.lane.prefix.length + 1);
    const work = { id, lane, owner, attempt, lost, place, payload: JSON.parse(row.payload_json) };
    const giveUp = (cause: string) => transact(db, (tx) => worker.giveUp(tx, work, cause));

    async function runOrGiveUp(): Promise<void> {
      if (failures > worker.maxAttempts) return giveUp("Tandem crashed while it worked on it.");
      await worker.run(work).catch((err) => {
        if (failures < worker.maxAttempts || err instanceof StaleWork || afterOutage(err, work)) throw err;
        log.error({ err, lane, attempt }, "work failed too often, and makes way");
        return giveUp(err instanceof TandemError ? err.message : "Tandem failed. Its log has the cause.");
      });
    }

    await runOrGiveUp().catch(async (err) => {
      if (err instanceof StaleWork) return;
      const until = afterOutage(err, work);
      log[until ? "warn" : "error"]({ err, lane, attempt }, "work failed and will be tried again");
      const dueAt = until ?? new Date(Date.now() + backoffMs(failures - 1));
      await ownRow(db, work)
        .set({ due_at: dueAt.toISOString(), failures: until ? failures - 1 : failures })
        .execute();
    });
  }

  async function drain(lane: string, lost: AbortSignal, place: Place): Promise<Date | undefined> {
    const worker = workers.get(kindOf(lane));
    if (!worker) throw new Error(`No worker serves lane ${lane}`);
    // Where places are few, a lane gives up its place after each piece of work, so that the lanes take turns.
    const takesTurns = worker.concurrency !== undefined;
    while (true) {
      // SQLite answers at once, so without this a long lane would keep requests from being served.
      await setImmediate();
      if (!stopping && !lost.aborted) await workOnce(lane, worker, lost, place);
      const head = await headOf(db, lane).select("due_at").executeTakeFirst();
      const dueAt = head && new Date(head.due_at);
      if (!dueAt || dueAt > new Date() || takesTurns || stopping || lost.aborted) return dueAt;
    }
  }

  async function change(tx: Tx, work: Work, columns: Partial<Row<"work">>): Promise<void> {
    const { numUpdatedRows } = await ownRow(tx, work).set(columns).executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) throw new StaleWork();
  }

  return {
    /** Throws unless this worker still has the work. So do `finish`, `defer` and `revise`. */
    confirm: (tx: Tx, work: Work) => change(tx, work, { attempt: work.attempt }),

    async add<Payload>(tx: Tx, lane: Lane<Payload>, payload: NoInfer<Payload>, position: Position = {}) {
      const { dueAt = new Date(0), priority = 0, key, gatherMs } = position;
      const row = { lane, key, priority, payload_json: JSON.stringify(payload), due_at: dueAt.toISOString() };
      await tx.insertInto("work").values(row).execute();
      await wake(tx, lane, gatherMs ? new Date(Math.max(Date.now(), dueAt.getTime()) + gatherMs) : dueAt);
    },

    /** The work that is due behind `work`, in order. Its worker may finish that too. */
    async behind<Payload>(from: Db, work: Work<Payload>, limit: number): Promise<Work<Payload>[]> {
      const rows = await headOf(from, work.lane).limit(limit).selectAll().where("id", "!=", work.id).execute();
      const now = new Date().toISOString();
      const end = rows.findIndex(({ due_at }) => due_at > now);
      return (end < 0 ? rows : rows.slice(0, end)).map(({ id, attempt, payload_json }) => ({
        ...work,
        id,
        attempt,
        payload: JSON.parse(payload_json),
      }));
    },

    async finish(tx: Tx, ...done: Work[]): Promise<void> {
      const own = tx.deleteFrom("work").where((row) => row.or(done.map(({ id, attempt }) => row.and({ id, attempt }))));
      if (Number((await own.executeTakeFirstOrThrow()).numDeletedRows) < done.length) throw new StaleWork();
    },

    /** Puts work back until later, with all that is behind it. With a `priority`, it counts as not begun. */
    async defer(tx: Tx, work: Work, until: Date, priority = BEGUN): Promise<void> {
      await change(tx, work, { due_at: until.toISOString(), failures: 0, priority });
    },

    /** Lets the rest of the lane pass, and has this work tried again later, in turn with any other that was set aside. */
    async setAside(tx: Tx, work: Work): Promise<void> {
      const until = Date.now() + SET_ASIDE_MS;
      await change(tx, work, {
        due_at: new Date(until).toISOString(),
        failures: 0,
        priority: Math.floor(until / 60_000),
      });
    },

    /** Replaces the payload, so that the next attempt knows how far this one came. */
    async revise<Payload>(tx: Tx, work: Work<Payload>, payload: NoInfer<Payload>): Promise<void> {
      await change(tx, work, { payload_json: JSON.stringify(payload) });
    },

    /** Makes all the work in a lane due now. */
    async makeDue(tx: Tx, lane: string): Promise<void> {
      requireLock(tx, lane);
      const longAgo = new Date(0);
      await tx.updateTable("work").set({ due_at: longAgo.toISOString() }).where("lane", "=", lane).execute();
      await wake(tx, lane, longAgo);
    },

    /** Gives all work the due time that `change` makes of its present one, and has every lane look again. */
    async reschedule(tx: Tx, change: (lane: string, dueAt: string) => string): Promise<void> {
      leaveScope(tx);
      const rows = await tx.selectFrom("work").select(["id", "lane", "due_at"]).execute();
      for (const { id, lane, due_at } of rows) {
        const changed = change(lane, due_at);
        if (changed !== due_at) await tx.updateTable("work").set({ due_at: changed }).where("id", "=", id).execute();
      }
      for (const lane of new Set(rows.map((row) => row.lane))) await wake(tx, lane, new Date(0));
    },

    /** Drops the work that has this key, or without one all of the lane. A worker that has it can no longer write. */
    async cancel(tx: Tx, lane: string, key?: string): Promise<void> {
      requireLock(tx, lane);
      await tx
        .deleteFrom("work")
        .where((row) => row.and({ lane, key }))
        .execute();
      await wake(tx, lane, new Date());
    },

    async start(...served: Worker[]): Promise<void> {
      for (const worker of served.filter(({ concurrency }) => concurrency !== 0))
        workers.set(kindOf(worker.lane.prefix), worker);
      const placesOf = ({ concurrency: count = Infinity, line }: Worker) => createPlaces({ count, line, log });
      await engine.start(drain, Object.fromEntries([...workers].map(([kind, worker]) => [kind, placesOf(worker)])));
      const waiting = await db.selectFrom("work").select("lane").distinct().execute();
      while (waiting.length > 0) {
        await transact(db, async (tx) => {
          for (const { lane } of waiting.splice(0, WAKES_AT_ONCE)) await wake(tx, lane, new Date());
        });
      }
    },

    /** Takes no more work, and resolves when the work in hand has ended. */
    stop(): Promise<void> {
      stopping = true;
      return engine.stop();
    },
  };
}

/** Whether a lane still has work from before the row `id`, apart from what has been set aside. */
export async function hasWorkBefore(db: Db, lane: string, id: number): Promise<boolean> {
  const earlier = db.selectFrom("work").select("id").where("lane", "=", lane).where("id", "<", id);
  return (await earlier.where("priority", "<=", 0).limit(1).executeTakeFirst()) !== undefined;
}
