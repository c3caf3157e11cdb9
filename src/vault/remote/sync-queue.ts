import { randomUUID } from "node:crypto";
import { type Bus, waitUntil } from "../../core/ports/bus.ts";
import type { VaultStatus } from "../../core/ports/vaults.ts";
import { type Db, type Row, type Tx, transact } from "../../db/database.ts";
import { defineLane, type Lanes } from "../../queue/lanes.ts";

/** The priority of the poll that repeats, so that a hint need not wait for its time. */
export const LAST = 1;
/** Past this, a hint is dropped: the polls that are waiting will find its note. */
const MAX_HINTS = 100;
const WAIT_MS = 10_000;

export const pollLane = defineLane<VaultWork>("vault");
export const remarkLane = (vault: string) => pollLane(`${vault}:remarks`);

/** A reason to read a vault's feed. */
export interface SyncTask {
  vault: string;
  /** First look at the vault, for what others have written. */
  look?: boolean;
  /** A note that a webhook has named. */
  hint?: string;
  /** The vault's settings have changed, so nothing that was learnt of it holds. */
  afresh?: boolean;
  repeats?: boolean;
}

type VaultWork = SyncTask | { vault: string; id: string; remarks: Record<string, unknown> };

export type Health = Pick<VaultStatus, "state" | "problem" | "triggers" | "warning"> & { since: string };
export const healthOf = (row: Row<"remote_vaults">): Health => JSON.parse(row.health_json);

export async function isDown(db: Db, vault: string): Promise<boolean> {
  const row = await db.selectFrom("remote_vaults").selectAll().where("name", "=", vault).executeTakeFirst();
  return row !== undefined && healthOf(row).state === "down";
}

/** With `setAside`, only the work that keeps failing. */
export async function countWork(db: Db, lane: string, { setAside = false } = {}): Promise<number> {
  const rows = db
    .selectFrom("work")
    .where("lane", "=", lane)
    .$if(setAside, (all) => all.where("priority", ">", LAST));
  return Number((await rows.select(({ fn }) => fn.countAll().as("count")).executeTakeFirstOrThrow()).count);
}

export type SyncQueue = ReturnType<typeof createSyncQueue>;

/** Puts work into the lanes of remote vaults. */
export function createSyncQueue({ db, lanes, bus, signal }: { db: Db; lanes: Lanes; bus: Bus; signal: AbortSignal }) {
  async function add(tx: Tx, task: SyncTask): Promise<string> {
    const key = randomUUID();
    await lanes.add(tx, pollLane(task.vault), task, { key, priority: task.repeats ? LAST : 0 });
    return key;
  }

  /** Says whether the task ended in good time. If not, it goes on. */
  async function ended(vault: string, key: string): Promise<boolean> {
    const itsRow = db
      .selectFrom("work")
      .select("id")
      .where((row) => row.and({ lane: pollLane(vault), key }));
    const hasEnded = async () => !(await itsRow.executeTakeFirst());
    return (await waitUntil(bus, { topic: "vault", key: vault, timeoutMs: WAIT_MS }, hasEnded)) ?? false;
  }

  return {
    add,
    ended,
    isStopping: () => signal.aborted,
    run: async (task: SyncTask) => ended(task.vault, await transact(db, (tx) => add(tx, task))),

    /** Gives the task's key, unless so many are waiting that it was dropped. */
    hint: (task: SyncTask) =>
      transact(db, async (tx) => ((await countWork(tx, pollLane(task.vault))) < MAX_HINTS ? add(tx, task) : undefined)),

    /** While the vault is down, a remark replaces the one before it on the same fields. */
    remark: (vault: string, id: string, remarks: Record<string, unknown>): Promise<void> =>
      transact(db, async (tx) => {
        const key = JSON.stringify([id, ...Object.keys(remarks).sort()]);
        await lanes.cancel(tx, remarkLane(vault), key);
        await lanes.add(tx, remarkLane(vault), { vault, id, remarks }, { key });
      }),
  };
}
