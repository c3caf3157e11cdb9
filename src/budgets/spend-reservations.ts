import { randomUUID } from "node:crypto";
import type { Bus } from "../core/ports/bus.ts";
import { type Db, type Tx, transact } from "../db/database.ts";
import { type Account, sumSpent } from "./spend.ts";

export interface Nodes {
  /** This node's id, which is empty on one machine. */
  nodeId: string;
  liveNodeIds(): string[];
}

/** The model calls that have been admitted and not yet paid for, on all nodes, each with the most that it can cost. */
export function createReservations({ db, bus, nodes }: { db: Db; bus: Bus; nodes: Nodes }) {
  const node_id = nodes.nodeId;
  const own = new Set<string>();
  const announce = () => bus.publish("booked", "", null);

  return {
    /**
     * What is spent on an account and what is reserved there, at one moment. The calls of a node that has gone do not
     * count.
     */
    balanceOf(tx: Tx, account: Account): Promise<{ spent: number | null; reserved: number | null }> {
      const reserved = tx
        .selectFrom("spend_reservations")
        .select(({ fn }) => fn.sum<number>("worst_usd").as("usd"))
        .where((row) => row.and(account))
        .where("node_id", "in", [node_id, ...nodes.liveNodeIds()]);
      return tx.selectNoFrom([sumSpent(tx, account).as("spent"), reserved.as("reserved")]).executeTakeFirstOrThrow();
    },

    async reserve(tx: Tx, account: Required<Account>, worst_usd: number): Promise<string> {
      const id = randomUUID();
      await tx
        .insertInto("spend_reservations")
        .values({ ...account, id, node_id, worst_usd })
        .execute();
      tx.afterCommit(() => own.add(id));
      return id;
    },

    /** Ends a reservation. False if it had ended already, so that a transaction that is repeated books nothing twice. */
    async release(tx: Tx, id: string): Promise<boolean> {
      const { numDeletedRows } = await tx
        .deleteFrom("spend_reservations")
        .where("id", "=", id)
        .executeTakeFirstOrThrow();
      tx.afterCommit(() => own.delete(id));
      tx.afterCommit(announce);
      return numDeletedRows > 0;
    },

    /** Leaves a reservation that could not be released to `sweep`. */
    abandon: (id: string) => void own.delete(id),

    /** Removes this node's reservations that nobody will release: an earlier run's, and those that an outage cut off. */
    sweep: (): Promise<void> =>
      transact(db, async (tx) => {
        await tx
          .deleteFrom("spend_reservations")
          .where((row) => row.and({ node_id }))
          .where("id", "not in", ["", ...own])
          .execute();
        tx.afterCommit(announce);
      }),
  };
}
