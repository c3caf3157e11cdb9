import { hasCode, isRefusal, messageOf, TandemError } from "../../core/errors.ts";
import { TAGS } from "../../core/ports/vault.ts";
import type { ChangeReader } from "../../core/ports/vaults.ts";
import { type Row, type Tx, transact } from "../../db/database.ts";
import { readMark, saveMark } from "../../db/settings.ts";
import { type Basics, type Work, workerOf } from "../../queue/lanes.ts";
import { namesLane, sendLane } from "../../queue/vault-lanes.ts";
import { takeIn } from "../sync/follower.ts";
import type { Connections } from "./connections.ts";
import { provision, type Webhook } from "./provision.ts";
import { type Health, healthOf, LAST, pollLane, remarkLane, type SyncQueue, type SyncTask } from "./sync-queue.ts";
import type { RemoteVault } from "./vault.ts";

const BATCH = 50;
const POLL_MS = { withTriggers: 30_000, without: 5000 };
/** How often everything since the vault was added is looked through, for a note with an earlier date or a later tag. */
const THOROUGH_MS = 3_600_000;
/** A note can appear a while after the time that it is stamped with. */
const OVERLAP_MS = 60_000;

export interface CatchUpDeps extends Basics<"db" | "lanes" | "bus" | "log"> {
  connections: Connections;
  syncQueue: SyncQueue;
  open(name: string): RemoteVault;
  webhookFor(row: Row<"remote_vaults">): Promise<Webhook | undefined>;
  /** In place of the usual time between two polls. */
  pollMs?: number;
}

/** What this node knows of its own past polls. Without it, the next one is thorough. */
interface PollState {
  since?: string;
  thoroughAt: number;
  isProvisioned: boolean;
}

/** The worker of the vault lanes: it looks at a vault in one place at a time, and hands what is new to the readers. */
export function createCatchUp(deps: CatchUpDeps, readers: ChangeReader[]) {
  const { db, lanes, bus, log, connections, syncQueue, open } = deps;
  const pollStates = new Map<string, PollState>();

  async function readFeed(vault: RemoteVault, row: Row<"remote_vaults"> | undefined): Promise<void> {
    const { name } = vault;
    const annotate = (id: string, metadata: Record<string, unknown>) => syncQueue.remark(name, id, metadata);
    const mark = `vault:${name}`;
    let cursor = await readMark(db, mark);
    for (
      let changes = await vault.changes(cursor, BATCH);
      changes.length > 0;
      changes = await vault.changes(cursor, BATCH)
    ) {
      try {
        for (const change of changes) {
          const isWanted = row?.defines || !change.note?.tags.includes(TAGS.definition);
          if (isWanted) await takeIn(change, { vault: name, readers, log, annotate });
          cursor = change.cursor;
        }
      } finally {
        if (cursor) await saveMark(db, mark, cursor);
      }
    }
  }

  async function visit(row: Row<"remote_vaults">, { look, hint, afresh }: SyncTask): Promise<Partial<Health>> {
    const vault = open(row.name);
    const last = pollStates.get(row.name);
    const polls =
      last && !afresh && performance.now() < last.thoroughAt
        ? last
        : { thoroughAt: performance.now() + THOROUGH_MS, isProvisioned: false };
    pollStates.set(row.name, polls);
    if (look) {
      const startedAt = performance.now();
      await vault.poll({ history: JSON.parse(row.history_json), since: polls.since, hint });
      polls.since = new Date(vault.wire.now() - (performance.now() - startedAt) - OVERLAP_MS).toISOString();
    }
    await readFeed(vault, row);
    if (!look) return {};
    const found = polls.isProvisioned
      ? {}
      : { warning: undefined, ...(await provision(vault, await deps.webhookFor(row))) };
    polls.isProvisioned = true;
    return { state: "up", problem: undefined, ...found };
  }

  async function report(tx: Tx, name: string, news: Partial<Health>): Promise<Row<"remote_vaults"> | undefined> {
    const row = await connections.find(name, tx);
    if (!row) return undefined;
    const old = healthOf(row);
    const hasTurned = news.state !== undefined && news.state !== old.state;
    const health_json = JSON.stringify({ ...old, ...news, ...(hasTurned && { since: new Date().toISOString() }) });
    if (health_json === row.health_json) return row;
    await tx.updateTable("remote_vaults").set({ health_json }).where("name", "=", name).execute();
    if (hasTurned && news.state === "down") {
      log.warn({ vault: name, problem: news.problem }, "a vault is down");
      // The poll that repeats then sets the pace of the retries.
      await lanes.makeDue(tx, pollLane(name));
    }
    if (hasTurned && news.state === "up") {
      log.info({ vault: name }, "a vault is up");
      for (const lane of [sendLane(name), remarkLane(name), namesLane(name)]) await lanes.makeDue(tx, lane);
    }
    return { ...row, health_json };
  }

  function nextPoll(row: Row<"remote_vaults">): Date {
    const { state, since, triggers } = healthOf(row);
    // Registered triggers count only once one has got through.
    const usual = deps.pollMs ?? (triggers === "registered" && row.heard_at ? POLL_MS.withTriggers : POLL_MS.without);
    const retry = Math.max(1000, (Date.now() - Date.parse(since)) / 2);
    return new Date(Date.now() + (state === "down" ? Math.min(usual, retry) : usual));
  }

  async function runTask(work: Work, task: SyncTask): Promise<void> {
    const { vault: name } = task;
    const row = await connections.find(name);
    // What a removed vault had in service is taken out like any deleted note.
    if (!row) await readFeed(open(name), row);
    const news =
      row &&
      (await visit(row, task).catch((error): Partial<Health> => {
        if (!(error instanceof TandemError) || hasCode(error, "database_unavailable")) throw error;
        return { state: "down", problem: error.message };
      }));
    await transact(db, (tx) => endTask(tx, work, task, news));
  }

  async function endTask(tx: Tx, work: Work, { vault, repeats }: SyncTask, news?: Partial<Health>): Promise<void> {
    const row = await report(tx, vault, syncQueue.isStopping() ? {} : (news ?? {}));
    await (repeats && news && row ? lanes.defer(tx, work, nextPoll(row), LAST) : lanes.finish(tx, work));
    tx.afterCommit(() => bus.publish("vault", vault, null));
  }

  return workerOf(pollLane, {
    maxAttempts: 5,
    giveUp: (tx, work, problem) =>
      "remarks" in work.payload
        ? lanes.setAside(tx, work)
        : endTask(tx, work, work.payload, { state: "down", problem }),
    async run(work) {
      const task = work.payload;
      if (!("remarks" in task)) return runTask(work, task);
      await open(task.vault)
        .annotate(task.id, task.remarks)
        .catch((error) => {
          if (!isRefusal(error)) throw error;
          log.warn({ vault: task.vault, note: task.id, problem: messageOf(error) }, "a remark was refused");
        });
      await transact(db, (tx) => lanes.finish(tx, work));
    },
  });
}
