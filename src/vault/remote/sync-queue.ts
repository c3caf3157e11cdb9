import { randomUUID } from "node:crypto";
import type { Bus } from "../../core/events.ts";
import type { VaultStatus } from "../../core/ports/vaults.ts";
import { type Db, type Tx, transact } from "../../db/database.ts";
import type { RemoteVaultRow } from "../../db/tables/remote-vaults.ts";
import type { Lanes } from "../../queue/lanes.ts";

/** The priority of the look that repeats, so that a hint need not wait for its time. */
export const LAST = 1;
/** Past this, a hint is dropped: the looks that are waiting will find its note. */
const MAX_HINTS = 100;
const PATIENCE_MS = 10_000;

export const lookLane = (vault: string) => `vault:${vault}`;
export const remarkLane = (vault: string) => `vault:${vault}:remarks`;

/** A reason to read a vault's feed. */
export interface Errand {
  vault: string;
  /** First look at the vault, for what others have written. */
  look?: boolean;
  /** A note that a webhook has named. */
  hint?: string;
  /** The vault's settings have changed, so nothing that was learnt of it holds. */
  afresh?: boolean;
  repeats?: boolean;
}

export type VaultWork = Errand | { vault: string; id: string; remarks: Record<string, unknown> };

export type Health = Pick<VaultStatus, "state" | "problem" | "triggers" | "warning"> & { since: string };
export const healthOf = (row: RemoteVaultRow): Health => JSON.parse(row.health_json);

export async function countWork(db: Db, lane: string): Promise<number> {
  const rows = db.selectFrom("work").where("lane", "=", lane);
  return Number((await rows.select(({ fn }) => fn.countAll().as("count")).executeTakeFirstOrThrow()).count);
}

export type Errands = ReturnType<typeof createErrands>;

/** Puts work into the lanes of remote vaults. */
export function createErrands({ db, lanes, bus, signal }: { db: Db; lanes: Lanes; bus: Bus; signal: AbortSignal }) {
  async function add(tx: Tx, errand: Errand): Promise<string> {
    const key = randomUUID();
    await lanes.add(tx, lookLane(errand.vault), errand, { key, priority: errand.repeats ? LAST : 0 });
    return key;
  }

  /** Says whether the errand ended in good time. If not, it goes on. */
  async function ended(vault: string, key: string): Promise<boolean> {
    using waiting = new DisposableStack();
    let wake = () => {};
    waiting.defer(bus.subscribe("vault", vault, () => wake()));
    const deadline = performance.now() + PATIENCE_MS;
    waiting.use(setTimeout(() => wake(), PATIENCE_MS + 1));
    const itsRow = db
      .selectFrom("work")
      .select("id")
      .where((row) => row.and({ lane: lookLane(vault), key }));
    for (;;) {
      const news = new Promise<void>((resolve) => {
        wake = resolve;
      });
      if (!(await itsRow.executeTakeFirst())) return true;
      if (performance.now() >= deadline) return false;
      await news;
    }
  }

  return {
    add,
    ended,
    isStopping: () => signal.aborted,
    run: async (errand: Errand) => ended(errand.vault, await transact(db, (tx) => add(tx, errand))),

    /** Gives the errand's key, unless so many are waiting that it was dropped. */
    hint: (errand: Errand) =>
      transact(db, async (tx) =>
        (await countWork(tx, lookLane(errand.vault))) < MAX_HINTS ? add(tx, errand) : undefined,
      ),

    /** While the vault is down, a remark replaces the one before it on the same fields. */
    remark: (vault: string, id: string, remarks: Record<string, unknown>): Promise<void> =>
      transact(db, async (tx) => {
        const key = JSON.stringify([id, ...Object.keys(remarks).sort()]);
        await lanes.cancel(tx, remarkLane(vault), key);
        await lanes.add(tx, remarkLane(vault), { vault, id, remarks }, { key });
      }),
  };
}
