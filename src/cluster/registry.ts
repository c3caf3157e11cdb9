import { hostname } from "node:os";
import { TandemError } from "../core/errors.ts";
import { isAlive, type Member } from "../core/ports/cluster.ts";
import { localZone } from "../core/text.ts";
import type { Tx } from "../db/database.ts";

/** What a node says of itself. Without a name, it keeps the one that it had, or takes its machine's. */
export type NodeFacts = Omit<Member, "name" | "state" | "startedAt"> & { name?: string };

/** Enters a node in the list, and gives its name. `others` are the rest of the cluster. */
export async function register(tx: Tx, node: NodeFacts, others: Member[], state: "up" | "stopped"): Promise<string> {
  const name = node.name ?? (await defaultName(tx, node.id));
  const alive = new Set(others.filter(isAlive).map(({ id }) => id));
  const rows = await tx.selectFrom("nodes").selectAll().where("id", "!=", node.id).execute();
  for (const other of rows.filter(({ id }) => alive.has(id))) {
    if (other.name === name)
      throw refusal(`Another node is running as ${name}. Set TANDEM_NODE_NAME to a name of its own.`);
    if (other.time_zone !== localZone()) {
      throw refusal(
        `This node's time zone is ${localZone()}, and ${other.name}'s is ${other.time_zone}. Budgets and schedules need one: set TZ=${other.time_zone}.`,
      );
    }
  }
  await tx
    .deleteFrom("nodes")
    .where((row) => row.or({ id: node.id, name }))
    .execute();
  await tx
    .insertInto("nodes")
    .values({
      name,
      state,
      id: node.id,
      role: node.role,
      version: node.version,
      max_turns: node.maxTurns,
      shared_root: node.sharedRoot,
      time_zone: localZone(),
      started_at: new Date().toISOString(),
    })
    .execute();
  return name;
}

async function defaultName(tx: Tx, id: string): Promise<string> {
  const rows = await tx.selectFrom("nodes").select(["id", "name"]).execute();
  const machine = /^[\w-]{1,50}/.exec(hostname())?.[0] ?? "node";
  const isTaken = rows.some(({ name }) => name === machine);
  return rows.find((row) => row.id === id)?.name ?? (isTaken ? `${machine}-${id.slice(0, 6)}` : machine);
}

export const refusal = (message: string) => new TandemError("invalid_config", message);
