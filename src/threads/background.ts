import { randomUUID } from "node:crypto";
import { type Db, type Tx, transact } from "../db/database.ts";
import { type Cluster, isAlive } from "../model/cluster.ts";
import type { BackgroundState, TurnRunner } from "../model/turn.ts";
import type { Approvals } from "./approvals.ts";
import type { Journal } from "./journal.ts";
import { type Inbound, loadInbound, type Selection, turnLane, updateThread } from "./rows.ts";

const LOST =
  "The agent's background work ended before it was finished, because its process was restarted. Ask again if you still need it.";

export interface BackgroundDeps {
  db: Db;
  journal: Journal;
  approvals: Approvals;
  runner: TurnRunner;
  cluster?: Cluster;
}

export type Background = ReturnType<typeof createBackground>;

/** Keeps track of the tasks that go on after a turn, so that they can be stopped and never end in silence. */
export function createBackground({ db, journal, approvals, runner, cluster }: BackgroundDeps) {
  /** Gives the message that the work was for. */
  async function forget(tx: Tx, { id, background_for }: Busy): Promise<Inbound> {
    await updateThread(tx, id).set({ background_for: null }).execute();
    await approvals.withdrawAll(tx, id);
    return loadInbound(tx, background_for);
  }

  async function reportLost(tx: Tx, threads: Selection): Promise<void> {
    for (const thread of await busyThreads(tx, threads))
      await journal.notify(tx, await forget(tx, thread), randomUUID(), LOST);
  }

  return {
    reportLost,

    async track(tx: Tx, { id, thread_id }: Inbound, state: BackgroundState): Promise<void> {
      if (state === "lost") return reportLost(tx, { id: thread_id });
      await updateThread(tx, thread_id)
        .set({ background_for: state === "running" ? id : null })
        .execute();
    },

    /** Returns the ids of the messages whose background work this ends. */
    async stop(tx: Tx, threads: Selection): Promise<string[]> {
      const busy = await busyThreads(tx, threads);
      for (const thread of busy) {
        await forget(tx, thread);
        tx.afterCommit(() => void runner.retire({ threadId: thread.id }));
      }
      return busy.map((thread) => thread.background_for);
    },

    /** Reports the work that died with its node. At a start, that includes all of this one's. */
    sweep: ({ atStart = false } = {}) =>
      transact(db, async (tx) => {
        const spared = cluster?.members().filter((node) => isAlive(node) && !(atStart && node.id === cluster.self.id));
        for (const { id } of await busyThreads(tx, {})) {
          const home = await tx
            .selectFrom("homes")
            .select("node_id")
            .where("lane", "=", turnLane(id))
            .executeTakeFirst();
          if (!spared?.some((node) => node.id === home?.node_id)) await reportLost(tx, { id });
        }
      }),
  };
}

type Busy = { id: string; background_for: string };

export function busyThreads(db: Db, threads: Selection): Promise<Busy[]> {
  return db
    .selectFrom("threads")
    .select(["id", "background_for"])
    .where((row) => row.and(threads))
    .where("background_for", "is not", null)
    .$narrowType<{ background_for: string }>()
    .execute();
}
