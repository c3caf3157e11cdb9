import type { PgBoss } from "pg-boss";
import type { Member } from "../core/ports/cluster.ts";
import type { Db } from "../db/database.ts";
import { explain } from "../db/postgres/driver.ts";
import { NODE_BEAT_SECONDS } from "./boss.ts";

const WAIT_MS = 2 * NODE_BEAT_SECONDS * 1000;

interface RosterDeps {
  db: Db;
  boss: PgBoss;
  selfId: string;
  onLoss(node: Member): void;
}

/** Who is in the cluster: what each node says of itself, and whether pg-boss still hears from it. */
export function createRoster({ db, boss, selfId, onLoss }: RosterDeps) {
  let members: Member[] = [];
  let readings = 0;
  let applied = 0;
  let graceUntil = 0;

  async function read() {
    const rows = await db.selectFrom("nodes").selectAll().orderBy("name").execute();
    const instances = await boss.getInstances({ limit: 10_000 }).catch(explain);
    return { rows, heard: new Set(instances.flatMap(({ live, name }) => (live ? name : []))) };
  }

  async function refresh(): Promise<void> {
    const reading = ++readings;
    const { rows, heard } = await read().catch((error) => {
      // After an outage nobody has been heard from, so each node gets time for a beat before it counts as lost.
      graceUntil = performance.now() + WAIT_MS;
      throw error;
    });
    if (reading < applied) return;
    // The same goes if this node has not been heard from itself, as after a sleep.
    if (!heard.has(selfId)) graceUntil = performance.now() + WAIT_MS;
    applied = reading;
    const before = new Map(members.map(({ id, state }) => [id, state]));
    const isLost = (id: string) => !heard.has(id) && (before.get(id) === "lost" || performance.now() > graceUntil);
    members = rows.map((row) => ({
      id: row.id,
      name: row.name,
      role: row.role,
      state: row.state !== "stopped" && isLost(row.id) ? "lost" : row.state,
      version: row.version,
      startedAt: row.started_at,
      maxTurns: row.max_turns,
      sharedRoot: row.shared_root,
    }));
    for (const node of members) if (node.state === "lost" && (before.get(node.id) ?? "lost") !== "lost") onLoss(node);
  }

  return { refresh, members: () => members };
}
